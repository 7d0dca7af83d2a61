"""Valid edge-case graphs, for which the cpu backend must match the reference backend or raise an error."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import PATHS, assert_raises_error, assert_same, load, one_node, parse, run, with_constants

RNG = np.random.default_rng(0)
HUGE = 1 << 30


def random_normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def random_uint8(*shape):
    return RNG.integers(0, 256, shape, np.uint8)


def assert_matches_reference(op, x, *constants, outputs=1, has_rank=True, **attributes):
    model, inputs = one_node(op, [x, *constants], outputs, **attributes)
    model = with_constants(model, {name: value for name, value in inputs.items() if name != "x0"})
    expected_outputs = run(model, {"x0": x}, **PATHS["reference"])
    if not has_rank:
        model.graph.input[0].type.tensor_type.ClearField("shape")
    for actual, expected in zip(run(model, {"x0": x}), expected_outputs, strict=True):
        assert_same(actual, expected, atol=1e-5)


HUGE_WINDOWS = [
    {"strides": [HUGE, HUGE]},
    {"strides": [HUGE, HUGE], "pads": [HUGE] * 4},
    {"dilations": [HUGE, HUGE], "auto_pad": "SAME_UPPER"},
]


@pytest.mark.parametrize("window", HUGE_WINDOWS)
@pytest.mark.parametrize("groups", [1, 4])
def test_conv_with_huge_windows(window, groups):
    assert_matches_reference(
        "Conv", random_normal(1, 4, 5, 6), random_normal(4, 4 // groups, 3, 3), group=groups, **window
    )
    assert_matches_reference(
        "ConvInteger", random_uint8(1, 4, 5, 6), random_uint8(4, 4 // groups, 3, 3), group=groups, **window
    )


def test_conv_transpose_with_huge_dilation():
    assert_matches_reference(
        "ConvTranspose", random_normal(1, 4, 5, 6), random_normal(4, 2, 3, 3), dilations=[HUGE, HUGE], pads=[HUGE] * 4
    )


def test_conv_transpose_rejects_huge_batch():
    model, inputs = one_node(
        "ConvTranspose", [random_normal(70_000, 1, 2, 1), random_normal(1, 1, 3, 1)], strides=[2, 1]
    )
    assert_raises_error("split the batch", load, with_constants(model, {"x1": inputs["x1"]}))


def test_pool_visits_only_valid_taps():
    window = {"kernel_shape": [HUGE, HUGE], "auto_pad": "SAME_UPPER"}
    assert_matches_reference("MaxPool", random_normal(1, 4, 5, 6), outputs=2, **window)
    assert_matches_reference("AveragePool", random_normal(1, 4, 5, 6), **window)


@pytest.mark.parametrize("shape", [(1, 4, 0, 6), (1, 4, 5, 0)])
def test_windows_entirely_in_padding(shape):
    for groups in (1, 2, 4):
        assert_matches_reference(
            "Conv",
            random_normal(*shape),
            random_normal(8, 4 // groups, 3, 3),
            random_normal(8),
            group=groups,
            pads=[2] * 4,
        )
        assert_matches_reference(
            "ConvInteger", random_uint8(*shape), random_uint8(8, 4 // groups, 3, 3), group=groups, pads=[2] * 4
        )
    assert_matches_reference("AveragePool", random_normal(*shape), kernel_shape=[7, 7], pads=[4] * 4)


def test_matmul_with_unknown_input_rank():
    assert_matches_reference("MatMul", random_normal(3, 5), random_normal(5, 7), has_rank=False)
    assert_matches_reference("MatMulInteger", random_uint8(3, 5), random_uint8(5, 7), has_rank=False)


def test_weights_are_validated_before_packing():
    model = parse("g (float[] x) => (float[] y) <float w = {2}> { y = MatMul(x, w) }")
    assert_raises_error("must have rank >= 1", run, model, {"x": random_normal(3)})


def make_model(nodes, **constants):
    """Build a model whose input is x and whose output is that of the last node."""
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2])],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph)


def test_long_view_chain_does_not_overflow_stack():
    views = [helper.make_node("Transpose", [f"t{i}"], [f"t{i + 1}"]) for i in range(50_000)]
    model = load(make_model([helper.make_node("Neg", ["x"], ["t0"]), *views]), optimize=False)
    assert_same(*model.run({"x": np.float32([[1, 2]])}).values(), np.float32([[-1, -2]]))


def test_growing_concat_with_consumer_at_each_step():
    nodes = [helper.make_node("Neg", ["x"], ["all0"])]
    for i in range(1500):
        nodes += [
            helper.make_node("ReduceMax", [f"all{i}", "axes"], [f"part{i}"]),
            helper.make_node("Concat", [f"all{i}", f"part{i}"], [f"all{i + 1}"], axis=1),
        ]
    (y,) = run(make_model(nodes, axes=np.int64([1])), {"x": np.float32([[2, 1]])})
    assert_same(y, np.float32([[-2] + [-1] * 1501]))
