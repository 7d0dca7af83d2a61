"""The kernels against the reference backend, at partial tiles and odd sizes."""

import os

import numpy as np
import onnx
import pytest
import test_conformance as onnx_cases
from nets import Net, assert_agrees
from onnx_models import assert_same, with_constants
from random_graphs import RandomGraph

SEEDS = range(int(os.environ.get("INTARSIA_RANDOM_GRAPHS", "150")))


def assert_matches_reference(runtime, net, outputs, tolerance=1e-4, backends=("opencl",), **options):
    """Returns the nodes' backends."""
    model = runtime.load(net.serialized(*outputs), backends=backends, **options)
    results = model.run(net.feeds)
    for name, expected in zip(outputs, net.run_reference(*outputs), strict=True):
        assert_agrees(results[name], expected, tolerance)
    return {node.backend for node in model.describe().nodes}


@pytest.mark.parametrize("scales", [None, "binary"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs(runtime, seed, scales):
    graph = RandomGraph(seed, scales)
    used_backends = assert_matches_reference(runtime, graph.net, graph.outputs, backends=["opencl", "cpu"])
    assert scales or used_backends <= {"opencl"}


def has_opencl_node(runtime, model):
    nodes = runtime.load(model.SerializeToString(), backends=["opencl"]).describe().nodes
    return any(node.backend == "opencl" for node in nodes)


def test_onnx_conformance_cases_with_an_opencl_node(runtime):
    excluded = onnx_cases.UNSUPPORTED | onnx_cases.RANDOM | onnx_cases.NOISY
    count = 0
    for case in onnx_cases.CASES:
        model = onnx.load(case / "model.onnx")
        if (
            not onnx_cases.uses_supported_types(model.graph)
            or onnx_cases.find_reason(case, excluded)
            or not has_opencl_node(runtime, model)
        ):
            continue
        count += 1
        for inputs, expected in onnx_cases.load_data_sets(case, model):
            for feed_count in (len(inputs), 1):
                feeds, weights = dict(list(inputs.items())[:feed_count]), dict(list(inputs.items())[feed_count:])
                loaded = runtime.load(with_constants(model, weights).SerializeToString(), backends=["opencl"])
                outputs = loaded.run(feeds)
                for info, expected_output in zip(loaded.outputs, expected, strict=True):
                    rtol = 2**-6 if expected_output.dtype.name == "bfloat16" else 1e-3
                    assert_same(outputs[info.name], expected_output, rtol, 1e-5, case.name)
    assert count > 500


def inverted_residual(net):
    x = net.input(2, 5, 9, 7)
    wide = net.Relu(net.conv(x, 5, 19, 1))
    narrow = net.conv(net.HardSwish(net.conv(wide, 19, 19, group=19, pads=[1] * 4)), 19, 5, 1)
    pooled = net.MaxPool(net.Add(narrow, x), kernel_shape=[2, 3], pads=[0, 1, 1, 1], strides=[2, 1])
    return net.Softmax(net.Gemm(net.Flatten(net.GlobalAveragePool(pooled)), net.normal(11, 5), transB=1))


def conv_3d(net):
    y = net.Conv(net.input(1, 6, 4, 5, 6), net.normal(4, 3, 2, 3, 2), group=2, strides=[1, 2, 1], pads=[1] * 6)
    return net.AveragePool(net.Tanh(y), kernel_shape=[2, 2, 3], pads=[1, 0, 1, 0, 1, 1], ceil_mode=1)


def non_constant_filters(net):
    y = net.Conv(net.input(1, 3, 8, 8), net.input(9, 3, 3, 3), net.input(9))
    return net.ConvTranspose(y, net.input(9, 1, 3, 2), group=9, strides=[2, 3], dilations=[2, 1], pads=[1, 0, 0, 1])


def broadcast_residual(net):
    return net.Relu(net.Add(net.MatMul(net.input(1, 5, 6), net.normal(6, 9)), net.input(3, 1, 9)))


def batches_and_vectors(net):
    return net.MatMul(net.MatMul(net.input(2, 1, 5, 7), net.input(3, 7, 9)), net.input(9))


def masked_encoder(net):
    tokens = net.input(value=np.array([[3, 0, -1, 7, 2]]))
    mask = net.Cast(net.input(value=np.array([[1, 1, 1, 0, 0]])), to=onnx.TensorProto.FLOAT)
    x = net.LayerNormalization(net.Gather(net.normal(9, 20), tokens), net.normal(20), net.normal(20))
    q, k, v = (net.MatMul(x, net.normal(20, 20, scale=0.2)) for _ in range(3))
    scores = net.Mul(net.MatMul(q, net.Transpose(k, perm=[0, 2, 1])), 0.2)
    mask_bias = net.Mul(net.Sub(1.0, mask), np.finfo(np.float32).min)
    return net.Gelu(net.MatMul(net.Softmax(net.Add(scores, mask_bias)), v))


def long_rows(net):
    return net.ReduceL2(net.LogSoftmax(net.input(3, 1031, 2), axis=1), [0, 1])


def data_movement(net):
    x = net.Resize(net.input(1, 3, 5, 4), None, [1.0, 2.0, 1.5, 2.0], mode="linear")
    x = net.Pad(x, [0, 0, 2, -1, 0, 0, 9, 3], mode="reflect")
    return net.Concat(net.Where(net.Less(x, 100.0), x, 0.0), net.Slice(x, [-1], [-99], [3], [-2]), axis=3)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-5), ("fp16", 1e-2)])
@pytest.mark.parametrize(
    "build",
    [
        inverted_residual,
        conv_3d,
        non_constant_filters,
        broadcast_residual,
        batches_and_vectors,
        masked_encoder,
        long_rows,
        data_movement,
    ],
)
def test_runs_wholly_on_the_device(runtime, build, precision, tolerance):
    net = Net()
    assert assert_matches_reference(runtime, net, [build(net)], tolerance, precision=precision) == {"opencl"}


def matmul_with_empty_k(net):
    return net.Add(net.MatMul(net.input(3, 0), net.input(0, 5)), net.normal(5))


def attention_with_no_keys(net):
    return net.MatMul(net.Softmax(net.MatMul(net.input(2, 3, 4), net.input(2, 4, 0))), net.input(2, 0, 4))


def sum_over_empty_axis(net):
    return net.ReduceSum(net.input(3, 0, 2), [1])


def pad_of_empty_tensor(net):
    return net.Pad(net.Relu(net.input(2, 0)), [0, 1, 1, 2], 3.0)


def empty_split_outputs(net):
    empty, full = net.Split(net.input(2, 3), [0, 3], axis=1, outputs=2)
    return net.Concat(net.Neg(empty), full, net.LayerNormalization(net.input(2, 0), net.input(0)), axis=1)


def empty_batch(net):
    rows = net.Gather(net.input(0, 4), net.input(value=np.array([1, 2])), axis=1)
    return net.Concat(net.Softmax(rows), net.input(1, 2), axis=0)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    "build",
    [
        matmul_with_empty_k,
        attention_with_no_keys,
        sum_over_empty_axis,
        pad_of_empty_tensor,
        empty_split_outputs,
        empty_batch,
    ],
)
def test_empty_operands(runtime, build, precision):
    net = Net()
    assert_matches_reference(runtime, net, [build(net)], 1e-2 if precision == "fp16" else 2e-5, precision=precision)


def test_fp16_intermediates_are_rounded_and_saturate(runtime):
    net = Net()
    stored = net.Relu(net.input(value=np.float32([1 + 2**-12, 1e9, np.inf, np.nan, -1])))
    y = net.Concat(stored, net.Abs(stored), axis=0)  # A tensor with two consumers is not fused.
    result = runtime.load(net.serialized(y), backends=["opencl"], precision="fp16").run(net.feeds)[y]
    np.testing.assert_array_equal(result, np.float32([1, 65504, np.inf, np.nan, 0] * 2), strict=True)
