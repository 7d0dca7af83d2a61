"""3-D convolution and pooling are decomposed to run on the 2-D kernels."""

import pytest
from nets import Net

SHAPE = (2, 4, 7, 6, 5)
parametrize_free_axes = pytest.mark.parametrize("free", [(), (0, 2, 3)])


def assert_runs_on_cpu_backend(net, y):
    net.check(y)
    nodes = net.load(y).describe().nodes
    assert {node.backend for node in nodes if "Conv" in node.op or "Pool" in node.op} == {"cpu"}


@parametrize_free_axes
@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((3, 3, 3), {"pads": [1] * 6}),
        ((1, 3, 2), {"strides": [2, 1, 2]}),
        ((3, 1, 1), {"pads": [2, 0, 0, 1, 0, 0], "strides": [2, 1, 1]}),
        ((2, 2, 3), {"dilations": [3, 1, 2], "strides": [2, 2, 1], "pads": [0, 1, 0, 3, 0, 1], "group": 2}),
        ((3, 3, 3), {"group": 4}),
    ],
)
def test_conv3d(kernel, attributes, free):
    net = Net()
    weights = net.normal(8, 4 // attributes.get("group", 1), *kernel)
    assert_runs_on_cpu_backend(
        net, net.Relu(net.Conv(net.input(*SHAPE, free=free), weights, net.normal(8), **attributes))
    )


def test_conv3d_with_same_padding_and_residual():
    net = Net()
    x = net.input(*SHAPE)
    assert_runs_on_cpu_backend(net, net.Relu(net.Add(net.Conv(x, net.normal(4, 4, 2, 3, 2), auto_pad="SAME_LOWER"), x)))


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((2, 2, 2), {"strides": [2, 2, 2]}),
        ((3, 3, 3), {"strides": [2, 2, 1], "pads": [1] * 6, "output_padding": [1, 1, 0]}),
        ((4, 1, 2), {"strides": [3, 1, 1], "auto_pad": "SAME_UPPER"}),
        ((2, 2, 2), {"strides": [2, 2, 2], "output_shape": [15, 12, 10]}),
    ],
)
def test_conv_transpose3d(kernel, attributes):
    net = Net()
    assert_runs_on_cpu_backend(
        net, net.ConvTranspose(net.input(*SHAPE), net.normal(4, 3, *kernel), net.normal(3), **attributes)
    )


@parametrize_free_axes
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [1, 2, 2], "strides": [1, 2, 2]},
        {"kernel_shape": [3, 3, 2], "strides": [3, 2, 2], "pads": [1, 1, 0, 0, 1, 1], "ceil_mode": 1},
        {"kernel_shape": [2, 3, 3], "strides": [2, 1, 2], "auto_pad": "SAME_UPPER"},
    ],
)
def test_pool3d(op, attributes, free):
    net = Net()
    assert_runs_on_cpu_backend(net, getattr(net, op)(net.input(*SHAPE, free=free), **attributes))
