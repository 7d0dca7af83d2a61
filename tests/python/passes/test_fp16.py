"""float16 models are promoted to float32."""

import numpy as np
from nets import FLOAT, Net, assert_agrees
from onnx import TensorProto

FP16 = TensorProto.FLOAT16


def test_only_graph_inputs_and_outputs_are_cast():
    net = Net()
    x = net.input(value=np.float16(net.normal(1, 4, 6, 6)))
    y = net.Relu(net.Conv(x, np.float16(net.normal(8, 4, 3, 3)), np.float16(net.normal(8))))
    y = net.Softmax(net.MatMul(net.Flatten(y), np.float16(net.normal(128, 5, scale=0.01))))
    assert net.check(y, tolerance=2e-3)["Cast"] == 2
    assert {node.backend for node in net.load(y).describe().nodes} == {"cpu"}


def test_inlined_branch_is_promoted_to_fp32():
    net = Net()
    x = net.input(value=np.float16(net.normal(3, 8)))
    branch = net.subgraph(lambda: [net.MatMul(x, np.float16(net.normal(8, 8)))])
    y = net.If(np.True_, then_branch=branch, else_branch=branch)
    net.check(y, tolerance=2e-3)
    assert {node.backend for node in net.load(y).describe().nodes} == {"cpu"}


def test_fp16_gather_table_is_not_promoted():
    net = Net()
    y = net.Tanh(net.Gather(np.float16(net.normal(50, 8)), net.input(value=np.int64([3, 49]))))
    assert net.check(y, tolerance=1e-3)["Cast"] == 2


def test_explicit_cast_to_fp16_rounds():
    net = Net()
    x = net.input(100)
    (y,) = net.run(net.Cast(net.Neg(net.Cast(x, to=FP16)), to=FLOAT))
    assert_agrees(y, -np.float32(np.float16(net.feeds[x])), 0)


def test_casts_are_exact():
    fp16_values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(np.float32(fp16_values[np.isfinite(fp16_values)]))
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32(65520))
    tie_neighbors = [np.nextafter(ties, np.float32(limit)) for limit in (-np.inf, np.inf)]
    floats = np.concatenate([np.float32(fp16_values), ties, *tie_neighbors, np.float32([1e-40, 1e30])])
    net = Net()
    as_fp32, as_fp16 = net.run(
        net.Cast(net.input(value=fp16_values), to=FLOAT), net.Cast(net.input(value=floats), to=FP16)
    )
    np.testing.assert_array_equal(as_fp32, np.float32(fp16_values))
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(as_fp16, np.float16(floats))
