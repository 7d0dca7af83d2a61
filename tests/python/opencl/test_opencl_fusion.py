"""Fused kernels and lazy views: their results, and the launches that they save."""

import numpy as np
import pytest
from nets import Net, assert_agrees

import intarsia

PRECISIONS = [("fp32", 2e-5), ("fp16", 1e-2)]


def run_checked(runtime, net, outputs, precision="fp32", tolerance=2e-5):
    """Compares the outputs with the reference backend's, and returns the names of the launched kernels."""
    model = runtime.load(net.serialized(*outputs), backends=["opencl"], precision=precision)
    assert {node.backend for node in model.describe().nodes} == {"opencl"}
    report = intarsia.RunReport()
    results = model.run(net.feeds, report=report)
    for name, expected in zip(outputs, net.run_reference(*outputs), strict=True):
        assert_agrees(results[name], expected, tolerance)
    kernels = [timed.step.kernel.partition(".") for timed in report.steps]
    return [name for backend, _, name in kernels if backend == "opencl"]


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("masking", ["none", "causal", "mask"])
@pytest.mark.parametrize(
    ("head_count", "query_count", "key_count", "key_depth", "value_depth"),
    [(2, 1, 131, 40, 24), (3, 19, 64, 7, 70), (48, 67, 70, 8, 36), (48, 70, 67, 4, 8)],
)
def test_attention_is_one_launch(
    runtime, head_count, query_count, key_count, key_depth, value_depth, masking, precision, tolerance
):
    net = Net(opset=23)
    shapes = [(query_count, key_depth), (key_count, key_depth), (key_count, value_depth)]
    operands = [net.input(1, head_count, *shape) for shape in shapes]
    if masking == "mask":
        mask = net.normal(query_count, key_count)
        mask[:, : key_count - 2 : 1 + query_count % 2] = -np.inf  # With a step of 1, whole blocks of keys are masked.
        operands.append(net.input(value=mask))
    y = net.Attention(*operands, is_causal=int(masking == "causal"))
    kernels = run_checked(runtime, net, [y], precision, tolerance)
    assert [name for name in kernels if name != "elementwise" or precision == "fp32"] == ["attention"]


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
def test_encoder_layer_merges_projections_and_copies_no_head(runtime, precision, tolerance):
    net = Net()
    x = net.LayerNormalization(net.Gather(net.normal(50, 32), net.input(value=np.arange(18).reshape(2, 9))), [1.0] * 32)

    def project(source):
        return net.Add(net.MatMul(source, net.normal(32, 32, scale=0.2)), net.normal(32))

    def split_heads(permutation):
        return net.Transpose(net.Reshape(project(x), [2, 9, 4, 8]), perm=permutation)

    weights = net.Softmax(net.MatMul(split_heads([0, 2, 1, 3]), split_heads([0, 2, 3, 1])))
    heads = net.Transpose(net.MatMul(weights, split_heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    y = net.Add(project(net.Reshape(heads, [2, 9, 32])), x)
    assert run_checked(runtime, net, [y], precision, tolerance) == ["gather", "layer_norm", "gemm", "attention", "gemm"]


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
def test_merged_matmuls_keep_their_own_outputs(runtime, precision, tolerance):
    net = Net()
    x = net.input(3, 5, 12)
    outputs = [net.MatMul(x, net.normal(12, n)) for n in (8, 24, 16)]
    assert run_checked(runtime, net, outputs, precision, tolerance).count("gemm") == 1


@pytest.mark.parametrize(("precision", "tolerance"), PRECISIONS)
def test_first_conv_reads_channels_first_float32_input(runtime, precision, tolerance):
    net = Net()
    y = net.GlobalAveragePool(net.Relu(net.conv(net.input(2, 3, 11, 9), 3, 8, pads=[1] * 4, strides=[2, 2])))
    assert run_checked(runtime, net, [y], precision, tolerance) == ["gemm", "reduce"]


@pytest.mark.parametrize("width", [7, 8])
def test_elementwise_tree_is_one_launch(runtime, width):
    net = Net()
    rotated = net.Mul(net.Transpose(net.input(3, 2, width), perm=[1, 0, 2]), net.Cos(net.input(3, 1)))
    y = net.Tanh(net.Sub(rotated, net.Div(net.Pow(net.input(2, 3, width), 2.0), 3.0)))
    assert run_checked(runtime, net, [y]) == ["elementwise"]


@pytest.mark.parametrize("seed", range(20))
def test_elementwise_trees_past_the_kernel_limits_are_split(runtime, seed):
    net = Net(seed)

    def build_tree(depth):
        if depth == 0 or net.random.random() < 0.1:
            return net.input(*net.random.choice([(2, 1), (1, 4), (2, 4)]))
        op = net.random.choice(["Add", "Sub", "Mul", "Max", "Softsign", "Neg"])
        return getattr(net, op)(*(build_tree(depth - 1) for _ in range(1 if op in ("Softsign", "Neg") else 2)))

    run_checked(runtime, net, [net.Abs(build_tree(6))])


@pytest.mark.parametrize("op", ["ReduceMean", "ReduceL2", "ReduceMax"])
@pytest.mark.parametrize(("shape", "axes"), [((1, 20011, 4), [1]), ((30011,), [0]), ((101, 2, 103), [0, 2])])
def test_long_reductions_are_split(runtime, op, shape, axes):
    net = Net()
    assert run_checked(runtime, net, [getattr(net, op)(net.input(*shape), axes)]) == ["reduce", "reduce"]


def test_layer_norm_of_a_constant_row_is_zero(runtime):
    net = Net()
    x = net.input(value=np.float32([[0.1], [1234.567], [-3e5 / 7]]).repeat(390, axis=1))
    y = net.LayerNormalization(x, np.ones(390, np.float32))
    result = runtime.load(net.serialized(y), backends=["opencl"]).run(net.feeds)[y]
    np.testing.assert_array_equal(result, np.zeros((3, 390), np.float32), strict=True)
