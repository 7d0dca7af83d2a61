"""Quantized ONNX graphs lower to the integer kernels and match onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from nets import Net, assert_agrees
from onnx import TensorProto

MICROSOFT_DOMAIN = {"domain": "com.microsoft"}


def make_random_integers(net, dtype, *shape):
    limits = np.iinfo(dtype)
    return net.random.integers(limits.min, limits.max + 1, shape).astype(dtype)


def insert_qdq(net, x, scale=0.05, zero_point=3, dtype=np.int8):
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, dtype(zero_point)), scale, dtype(zero_point))


def check_against_onnxruntime(net, output, tolerance=1e-5):
    """Allows 1 LSB of error if `output` is quantized. Returns the op types of the optimized graph."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    (expected,) = onnxruntime.InferenceSession(net.serialized(output), options).run(None, net.feeds)
    model = net.load(output)
    actual = model.run(net.feeds)[output]
    if expected.itemsize == 1:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert np.abs(actual.astype(int) - expected).max() <= 1
        assert len(np.unique(expected)) > 3
    else:
        assert_agrees(actual, expected, tolerance)
    assert "reference" not in [step.kernel for step in model.describe_program().steps]
    return [node.op for node in model.describe().nodes]


def test_qdq_network_fuses_to_integer_ops():
    net = Net()
    weights = net.DequantizeLinear(
        make_random_integers(net, np.int8, 4, 3, 3, 3), np.float32([1, 2, 3, 4]) / 1000, axis=0
    )
    x = insert_qdq(net, net.Pad(insert_qdq(net, net.input(1, 3, 8, 8)), [0, 0, 1, 1] * 2))
    x = insert_qdq(net, net.Relu(net.Conv(x, weights, net.normal(4))), 0.03, -128)
    x = insert_qdq(net, net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), 0.03, -128)
    x = insert_qdq(net, net.Mul(x, insert_qdq(net, net.Sigmoid(x), 1 / 256, -128)))
    y = net.QuantizeLinear(net.GlobalAveragePool(x), 0.02, np.int8(-128))
    ops = [op for op in check_against_onnxruntime(net, y) if op not in ("Transpose", "Reshape")]
    assert ops == ["Quantize", "QuantizedConv", "MaxPool", "Lookup", "QuantizedReduce"]


def test_qdq_matmul_fuses_when_dead_channel_bias_overflows():
    net = Net()
    weights = net.DequantizeLinear(make_random_integers(net, np.int8, 6, 2), np.float32([1e-2, 1e-12]), axis=1)
    y = net.QuantizeLinear(net.Add(net.MatMul(insert_qdq(net, net.input(5, 6)), weights), [0.5, 1.0]), 0.05, np.int8(0))
    assert check_against_onnxruntime(net, y) == ["Quantize", "QuantizedMatMul"]


def test_weight_only_quantization_uses_float_matmul():
    net = Net()
    y = net.MatMul(net.input(2, 30), net.DequantizeLinear(make_random_integers(net, np.int8, 30, 20), 0.01))
    assert check_against_onnxruntime(net, y) == ["MatMul"]


@pytest.mark.parametrize("depth", [32, 27])
def test_blockwise_quantized_weights(depth):
    net = Net()
    scales, zero_points = np.abs(net.normal(4, 20)) / 100, make_random_integers(net, np.uint8, 4, 20)
    weights = net.DequantizeLinear(
        make_random_integers(net, np.uint8, depth, 20), scales, zero_points, axis=0, block_size=8
    )
    assert check_against_onnxruntime(net, net.MatMul(net.input(2, depth), weights)) == ["MatMul"]


def test_qlinear_conv_with_many_per_channel_scales():
    net = Net()
    x = net.input(value=make_random_integers(net, np.uint8, 1, 4, 5, 5))
    # Small weights: on AVX2, onnxruntime's int16 sums of product pairs saturate.
    weights = (
        make_random_integers(net, np.int8, 300, 2, 3, 3) // 2,
        np.abs(net.normal(300)) / 100,
        np.zeros(300, np.int8),
    )
    bias = make_random_integers(net, np.int16, 300).astype(np.int32) // 8
    y = net.QLinearConv(x, 0.02, np.uint8(120), *weights, 0.1, np.uint8(99), bias, group=2, pads=[1] * 4)
    assert "QuantizedConv" in check_against_onnxruntime(net, y)


@pytest.mark.parametrize("op", ["MatMulInteger", "ConvInteger"])
def test_dynamic_quantization(op):
    net = Net()
    x, scale, zero_point = net.DynamicQuantizeLinear(net.input(2, 4, 5, 19), outputs=3)
    if op == "MatMulInteger":
        accumulators = net.MatMulInteger(x, make_random_integers(net, np.int8, 19, 7) // 2, zero_point, np.int8(2))
    else:
        accumulators = net.ConvInteger(
            x, make_random_integers(net, np.uint8, 6, 4, 3, 3), zero_point, np.uint8(125), pads=[1] * 4
        )
    check_against_onnxruntime(net, net.Mul(net.Cast(accumulators, to=1), net.Mul(scale, 0.01)))


def make_quantized_input(net, *shape):
    return net.input(value=make_random_integers(net, np.uint8, *shape)), 0.04, np.uint8(100)


OUTPUT_QUANTIZATION = 0.05, np.uint8(120)
CONTRIB_CASES = {
    "QLinearAdd": lambda n: ([*make_quantized_input(n, 3, 9), *make_quantized_input(n, 9), *OUTPUT_QUANTIZATION], {}),
    "QLinearMul": lambda n: (
        [*make_quantized_input(n, 3, 9), *make_quantized_input(n, 3, 1), *OUTPUT_QUANTIZATION],
        {},
    ),
    "QLinearSigmoid": lambda n: ([*make_quantized_input(n, 40), 1 / 256, np.uint8(0)], {}),
    "QLinearLeakyRelu": lambda n: ([*make_quantized_input(n, 40), *OUTPUT_QUANTIZATION], {"alpha": 0.2}),
    "QLinearSoftmax": lambda n: ([*make_quantized_input(n, 4, 3, 2), 1 / 256, np.uint8(0)], {"axis": 1, "opset": 11}),
    "QLinearAveragePool": lambda n: (
        [*make_quantized_input(n, 1, 6, 6, 3), *OUTPUT_QUANTIZATION],
        {"kernel_shape": [2, 3], "channels_last": 1},
    ),
    "QLinearGlobalAveragePool": lambda n: (
        [*make_quantized_input(n, 2, 9, 2, 2), *OUTPUT_QUANTIZATION],
        {"channels_last": 0},
    ),
    "QLinearConcat": lambda n: (
        [*OUTPUT_QUANTIZATION, *make_quantized_input(n, 2, 9), *make_quantized_input(n, 3, 9)],
        {"axis": 0},
    ),
    "QLinearWhere": lambda n: (
        [
            n.input(value=np.arange(9) % 2 == 0),
            *make_quantized_input(n, 9),
            *make_quantized_input(n, 9),
            *OUTPUT_QUANTIZATION,
        ],
        {},
    ),
    "QGemm": lambda n: (
        [
            *make_quantized_input(n, 3, 9),
            make_random_integers(n, np.int8, 5, 9) // 2,
            np.full(5, 0.002),
            np.zeros(5, np.int8),
            np.int32([99] * 5),
            *OUTPUT_QUANTIZATION,
        ],
        {"transB": 1, "alpha": 0.5},
    ),
    "MatMulNBits": lambda n: (
        [
            n.input(3, 40),
            make_random_integers(n, np.uint8, 5, 3, 8),
            n.normal(15),
            make_random_integers(n, np.uint8, 10),
        ],
        {"K": 40, "N": 5, "bits": 4, "block_size": 16},
    ),
}


@pytest.mark.parametrize("op", CONTRIB_CASES)
def test_contrib_ops_match_onnxruntime(op):
    net = Net()
    operands, attributes = CONTRIB_CASES[op](net)
    check_against_onnxruntime(net, getattr(net, op)(*operands, **attributes, **MICROSOFT_DOMAIN))


def test_dynamically_quantized_lstm():
    net = Net()
    weights = [make_random_integers(net, np.int8, 2, depth, 12) // 2 for depth in (5, 3)]
    quantization_params = [np.full((2, 12), 0.01), np.zeros((2, 12), np.int8), np.full(2, 0.02), np.zeros(2, np.int8)]
    y = net.DynamicQuantizeLSTM(
        net.input(4, 1, 5),
        *weights,
        *[None] * 5,
        *quantization_params,
        hidden_size=3,
        direction="bidirectional",
        **MICROSOFT_DOMAIN,
    )
    # onnxruntime also quantizes the activations to 8 bits.
    check_against_onnxruntime(net, y, tolerance=0.02)


def test_reflect_pad_ignores_constant_value():
    net = Net()
    assert "Pad" in check_against_onnxruntime(
        net, net.Pad(insert_qdq(net, net.input(2, 5)), [0, 1, 0, 2], 0.0, mode="reflect")
    )


def test_matmul_integer_with_unknown_rank():
    net = Net()
    x = net.Squeeze(net.input(value=make_random_integers(net, np.uint8, 1, 3, 8), free=[0]))
    y = net.Cast(net.MatMulInteger(x, make_random_integers(net, np.uint8, 8, 5)), to=TensorProto.UINT8)
    y, accumulators = net.run(y, net.nodes[-2].output[0])
    assert (y.dtype, accumulators.dtype) == (np.uint8, np.int32)
    np.testing.assert_array_equal(y, accumulators.astype(np.uint8))


def test_shared_weight_transpose_is_not_folded_over_memory_limit():
    net = Net()
    weights = net.DequantizeLinear(make_random_integers(net, np.int8, 40, 50), 0.01)
    outputs = net.MatMul(net.input(1, 50), net.Transpose(weights)), net.MatMul(net.input(1, 40, free=[0]), weights)
    assert "Transpose" in [node.op for node in net.load(*outputs, limits={"memory": 3000}).describe().nodes]
