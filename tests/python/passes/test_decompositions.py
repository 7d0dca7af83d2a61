"""Rewrites of nodes that have no optimized kernel, or an undefined result, in their imported form."""

import numpy as np
import pytest
from nets import Net, assert_agrees


@pytest.mark.parametrize(
    ("x", "weights", "attributes"),
    [
        ((2, 4, 9, 8), (6, 4, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
        ((2, 4, 9, 8), (6, 2, 3, 3), {"group": 2, "dilations": [1, 2]}),
        ((1, 20, 9, 8), (20, 1, 4, 4), {"group": 20}),
        ((1, 3, 40), (6, 1, 5), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [3]}),
        ((1, 2, 4, 5, 6), (3, 2, 2, 3, 3), {}),
    ],
)
def test_conv_with_dynamic_weights_is_decomposed(x, weights, attributes):
    net = Net()
    y = net.Relu(net.Conv(net.input(*x, free=[0]), net.input(*weights), net.input(weights[0]), **attributes))
    assert "Conv" not in net.check(y)


def test_conv_with_dynamic_bias_runs_on_cpu():
    net = Net()
    y = net.Conv(net.input(1, 4, 6, 6), net.normal(5, 4, 3, 3), net.input(5))
    net.check(y)
    assert {node.backend for node in net.load(y).describe().nodes} == {"cpu"}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_8bit_interpolating_resize_runs_on_cpu(mode, dtype):
    net = Net()
    x = net.input(value=net.random.choice([0, 3, 127, 128, 255], (1, 3, 5, 6)).astype(dtype))
    y = net.Resize(x, None, [1.0, 1.0, 2.0, 1.0], mode=mode)
    net.check(y)
    assert {node.backend for node in net.load(y).describe().nodes} == {"cpu"}


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("width", [0, 5])
def test_int8_reduce_min_max_runs_on_cpu(op, width):
    net = Net()
    y = getattr(net, op)(net.input(value=net.random.integers(-128, 128, (7, width), np.int8)), [1])
    net.check(y)
    assert {node.backend for node in net.load(y).describe().nodes} == {"cpu"}


def test_decomposed_atan2_is_zero_at_origin():
    net = Net()
    points = np.float32([[0, 1, 0, -1, 2, np.nan], [0, 0, 1, -1, -1, 0]])
    y, x = (net.input(value=row) for row in points)
    angle = net.Atan(net.Div(y, x))
    shifted_angle = net.Where(net.Greater(y, 0.0), net.Add(angle, np.pi), net.Sub(angle, np.pi))
    assert_agrees(net.run(net.Where(net.Less(x, 0.0), shifted_angle, angle))[0], np.arctan2(*points), 1e-6)
