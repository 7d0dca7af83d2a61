"""The CumSum, MaxPool indices and non-default recurrent cell kernels, compared with the reference kernels."""

import numpy as np
import pytest
from onnx_models import PATHS, check_model, load, one_node, run, with_constants

_random = np.random.default_rng(0)


def assert_matches_reference(model, inputs):
    check_model(model, inputs, *run(model, inputs, **PATHS["reference"]), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_cumsum(dtype, axis, exclusive, reverse):
    x = _random.uniform(-2e9, 2e9, (3, 1, 19)).astype(dtype)
    assert_matches_reference(*one_node("CumSum", [x, np.int64(axis)], exclusive=exclusive, reverse=reverse))


@pytest.mark.parametrize("window", [{"strides": [2, 2]}, {"pads": [1, 2, 0, 1], "dilations": [2, 1], "ceil_mode": 1}])
def test_max_pool_indices(window):
    x = _random.choice(np.float32([-np.inf, -1, 0, 2]), (2, 5, 7, 8))
    assert_matches_reference(*one_node("MaxPool", [x], outputs=2, kernel_shape=[2, 3], **window))


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {"activations": ["Relu"]}),
        ("GRU", 3, {"activations": ["HardSigmoid", "Relu"], "activation_alpha": [0.3], "activation_beta": [0.4]}),
        ("GRU", 3, {"clip": 0.5, "linear_before_reset": 1}),
        ("LSTM", 4, {"activations": ["HardSigmoid", "Tanh", "Sigmoid"], "clip": 0.7}),
    ],
)
def test_recurrent_cells_with_non_default_activations(op, gates, attributes, batch):
    shapes = (6, batch, 4), (1, gates * 19, 4), (1, gates * 19, 19), (1, gates * 38)
    model, inputs = one_node(op, [np.float32(_random.normal(0, 0.3, shape)) for shape in shapes], **attributes)
    check_model(model, inputs, *run(model, inputs, **PATHS["reference"]))
    del inputs["x0"]
    assert {node.backend for node in load(with_constants(model, inputs)).describe().nodes} == {"cpu"}
