"""Rewrites that other runtimes have miscompiled, and similar graphs that no pattern may match."""

import numpy as np
import pytest
from nets import FLOAT, Net
from onnx import TensorProto, helper

SPATIAL_PADS = [0, 0, 1, 1, 0, 0, 1, 1]


def test_identity_transpose_does_not_transpose_matmul_operand():
    net = Net()
    w, b = net.normal(3, 3), net.normal(3)
    x = net.input(3, 3)
    y = net.Add(net.MatMul(net.Transpose(x, perm=[0, 1]), net.Transpose(w, perm=[0, 1])), b)
    np.testing.assert_allclose(net.run(y)[0], net.feeds[x] @ w + b, atol=1e-6)


def test_max_pool_includes_explicit_zero_padding():
    net = Net()
    x = net.input(value=np.full((1, 1, 2, 2), -1, np.float32))
    y = net.MaxPool(net.Pad(x, SPATIAL_PADS), kernel_shape=[2, 2], strides=[2, 2])
    np.testing.assert_array_equal(net.run(y)[0], np.zeros((1, 1, 2, 2)))


def test_average_pool_includes_explicit_zero_padding():
    net = Net()
    x = net.input(value=np.ones((1, 1, 2, 2), np.float32))
    y = net.AveragePool(net.Pad(x, SPATIAL_PADS), kernel_shape=[2, 2], strides=[2, 2], count_include_pad=0)
    np.testing.assert_array_equal(net.run(y)[0], np.full((1, 1, 2, 2), 0.25))


@pytest.mark.parametrize("attributes", [{"pads": [1] * 4}, {"ceil_mode": 1, "strides": [2, 2]}])
def test_pad_is_not_folded_into_average_pool_that_excludes_padding(attributes):
    net = Net()
    assert net.check(net.AveragePool(net.Pad(net.input(1, 2, 4, 4), SPATIAL_PADS), kernel_shape=[3, 3], **attributes))[
        "Pad"
    ]


@pytest.mark.parametrize("constant", [False, True])
def test_transpose_preserves_per_channel_scales(constant):
    net = Net()
    quantized = net.random.integers(-99, 99, (3, 3, 3)).astype(np.int8)
    scales = np.float32([1, 10, 100])
    x = quantized if constant else net.input(value=quantized)
    y = net.Transpose(net.DequantizeLinear(net.Transpose(x, perm=[1, 2, 0]), scales, axis=0), perm=[1, 2, 0])
    y = net.QuantizeLinear(y, scales, np.int8([1, 2, 3]), axis=2)
    np.testing.assert_array_equal(net.run(y)[0], quantized.transpose(2, 0, 1) + np.int8([1, 2, 3]))


@pytest.mark.parametrize("is_graph_output", [False, True])
@pytest.mark.parametrize("index", range(6))
def test_fusion_preserves_intermediate_with_multiple_uses(index, is_graph_output):
    net = Net()
    x = net.input(1, 4, 5, 5)
    intermediates = [net.Pad(x, SPATIAL_PADS)]
    intermediates.append(net.conv(intermediates[-1], 4, 4))
    intermediates.append(net.Mul(intermediates[-1], net.normal(4, 1, 1)))
    intermediates.append(net.Add(intermediates[-1], net.normal(4, 1, 1)))
    intermediates.append(net.Add(intermediates[-1], x))
    intermediates.append(net.Sigmoid(intermediates[-1]))
    net.check(
        net.Mul(intermediates[-2], intermediates[-1]),
        intermediates[index] if is_graph_output else net.Exp(intermediates[index]),
    )


def test_attention_is_not_fused_when_softmax_is_graph_output():
    net = Net()
    weights = net.Softmax(net.MatMul(net.input(2, 5, 4), net.input(2, 4, 6)))
    assert "Attention" not in net.check(net.MatMul(weights, net.input(2, 6, 3)), weights)


def test_attention_is_not_fused_when_mask_value_is_above_threshold():
    net = Net()
    mask = net.input(value=np.ones((5, 6), bool))
    scores = net.Where(mask, -10000.0, net.MatMul(net.input(5, 4), net.input(4, 6)))
    assert "Attention" not in net.check(net.MatMul(net.Softmax(scores), net.input(6, 3)))


def test_gelu_is_not_fused_with_wrong_coefficient():
    net = Net()
    x = net.input(9)
    assert "Gelu" not in net.check(net.Mul(net.Mul(x, 0.5), net.Add(net.Erf(net.Mul(x, 0.7)), 1.0)))


def test_rms_norm_is_not_fused_when_statistics_broadcast_on_wrong_axis():
    net = Net()
    x = net.input(4, 4)
    squares = net.ReduceMean(net.Mul(x, x), [1], keepdims=0)
    assert "RMSNorm" not in net.check(net.Div(x, net.Sqrt(squares)))


@pytest.mark.parametrize(("op", "identity"), [("Add", 0.0), ("Mul", 1.0)])
def test_identity_operand_is_kept_when_it_broadcasts(op, identity):
    net = Net()
    net.check(getattr(net, op)(net.input(1, 3, free=[0]), np.full((2, 3), identity)))


def test_narrowing_cast_is_kept():
    net = Net()
    assert net.check(net.Cast(net.Cast(net.input(9), to=TensorProto.FLOAT16), to=FLOAT), tolerance=0)["Cast"] == 2


def test_residual_may_broadcast_matmul_output_at_run_time():
    net = Net()
    net.check(net.Add(net.MatMul(net.input(1, 4, free=[0]), net.normal(4, 3)), net.input(5, 3, free=[0])))


def test_dynamic_reshape_handles_empty_batch():
    net = Net()
    x = net.input(0, 3, 2, 4, free=[0, 1, 2])
    shape = net.Shape(x)
    target = net.Concat(
        net.Slice(shape, [0], [1]), [4], net.Mul(net.Slice(shape, [1], [2]), net.Slice(shape, [2], [3])), axis=0
    )
    net.check(net.Reshape(x, target, allowzero=1))


def test_random_ops_are_excluded_from_constant_folding_and_cse():
    net = Net()
    model = net.load(net.RandomUniform(shape=[4]), net.RandomUniform(shape=[4]))
    assert len(model.describe().nodes) >= 2


def test_error_in_untaken_branch_is_not_raised():
    net = Net()
    x = net.input(3)
    branches = {
        "then_branch": net.subgraph(lambda: [net.Add(x, net.Gather([1.0, 2.0], 5))]),
        "else_branch": net.subgraph(lambda: [net.Neg(x)]),
    }
    net.check(net.If(net.input(value=np.array(False)), **branches))


def test_loop_body_is_specialized_for_captured_constants():
    net = Net()
    weights, bias = net.to_tensor_name(net.normal(4, 4)), net.to_tensor_name(net.normal(4))
    body_inputs = [
        helper.make_tensor_value_info("i", TensorProto.INT64, []),
        helper.make_tensor_value_info("condition", TensorProto.BOOL, []),
        helper.make_tensor_value_info("state", FLOAT, [1, 4]),
    ]
    body = net.subgraph(
        lambda: [net.Identity("condition"), net.Tanh(net.Add(net.MatMul("state", weights), bias))], *body_inputs
    )
    assert net.check(net.Loop(3, True, net.input(1, 4), body=body)) == {"Loop": 1, "MatMul": 1}
