"""Each rewrite matches the subgraphs that model exporters emit, and preserves the outputs."""

import numpy as np
import pytest
from nets import FLOAT, INT32, INT64, Net

parametrize_free_axes = pytest.mark.parametrize("free", [(), (0,), (0, 2, 3)])
FLOAT32_LOWEST = float(np.finfo(np.float32).min)
NCHW_TO_NHWC, NHWC_TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


def make_channels_last_input(net, *shape, free=()):
    """Returns an NCHW view of an NHWC input, whose Transpose cancels with that of a following Conv."""
    x = net.input(*(shape[axis] for axis in NCHW_TO_NHWC), free=[NHWC_TO_NCHW[axis] for axis in free])
    return net.Transpose(x, perm=NHWC_TO_NCHW)


def test_constant_folding_cse_and_dce():
    net = Net()
    x = net.input(300)
    table = net.Exp(net.normal(300))
    net.Sin(x)
    assert net.check(net.Sub(net.Mul(x, table), net.Cos(net.Mul(x, table)))) == {"Mul": 1, "Cos": 1, "Sub": 1}


def test_large_constant_is_not_folded():
    net = Net()
    model = net.load(net.Add(net.input(1), net.ConstantOfShape([1 << 14, 1 << 14])))
    assert model.describe().weight_bytes < 1000


def test_if_on_static_dimension_is_inlined():
    net = Net()
    x = net.input(2, 3, free=[0])
    branches = {"then_branch": net.subgraph(lambda: [net.Abs(x)]), "else_branch": net.subgraph(lambda: [net.Neg(x)])}
    assert net.check(net.If(net.Equal(net.Gather(net.Shape(x), 1), 3), **branches)) == {"Abs": 1}


def test_identity_ops_are_eliminated():
    net = Net()
    x = net.Mul(net.Add(net.Identity(net.input(2, 3, free=[0])), 0.0), np.ones(3))
    x = net.Pad(net.Slice(net.Cast(x, to=FLOAT), [0], [2**31 - 1], [0]), [0] * 4)
    x = net.Concat(net.Transpose(net.Transpose(x)), np.zeros((0, 3)), axis=0)
    assert net.check(net.Abs(net.Expand(x, [1, 3]))) == {"Abs": 1}


def test_dynamic_reshape_target_is_folded():
    net = Net()
    x = net.Abs(net.input(2, 5, 12, free=[0, 1]))
    batch, length = (net.Unsqueeze(net.Gather(net.Cast(net.Shape(x), to=INT32), axis), [0]) for axis in (0, 1))
    target = net.Cast(net.Concat(batch, length, np.int32([3, 4]), axis=0), to=INT64)
    assert net.check(net.Reshape(x, target)) == {"Abs": 1}


@parametrize_free_axes
def test_residual_block_fuses_into_convs(free):
    net = Net()
    x = make_channels_last_input(net, 2, 6, 7, 7, free=free)
    norm = [net.normal(6), net.normal(6), net.normal(6), np.full(6, 2.0)]
    y = net.Relu(net.BatchNormalization(net.conv(net.Pad(x, [0, 0, 1, 1] * 2), 6, 6), *norm))
    y = net.Relu(net.Add(x, net.BatchNormalization(net.conv(y, 6, 6, pads=[1] * 4), *norm)))
    assert net.check(net.Transpose(y, perm=NCHW_TO_NHWC)) == {"Conv": 2}


@pytest.mark.parametrize("group", [1, 2])
def test_scale_folds_into_conv_transpose(group):
    net = Net()
    y = net.ConvTranspose(net.input(1, 4, 3, 3), net.normal(4, 3, 2, 2), strides=[2, 2], group=group)
    y = net.Sub(net.Div(y, net.normal(3 * group, 1, 1) + 4), net.normal(3 * group, 1, 1))
    assert net.check(y) == {"ConvTranspose": 1, "Transpose": 2}


@pytest.mark.parametrize("transposed", [False, True])
def test_dense_layer_fuses_into_one_matmul(transposed):
    net = Net()
    x = net.input(2, 3, 40, free=[0, 1])
    weights = net.Transpose(net.normal(40, 40)) if transposed else net.normal(40, 40)
    y = net.Reshape(net.MatMul(net.Reshape(x, [-1, 40]), weights), net.Shape(x))
    assert net.check(net.Add(net.Mul(net.Add(y, net.normal(40)), net.normal(40)), x)) == {"MatMul": 1}


def test_zero_pad_after_relu_folds_into_max_pool():
    net = Net()
    y = net.MaxPool(net.Pad(net.Relu(net.input(1, 2, 6, 6)), [0, 0, 1, 1] * 2), kernel_shape=[3, 3], strides=[2, 2])
    assert "Pad" not in net.check(y)


OPS_BETWEEN_CONVS = {
    "concat": lambda net, x: net.Concat(*reversed(net.Split(x, [3, 5], axis=1, outputs=2)), axis=1),
    "slice": lambda net, x: net.Slice(x, [1], [9], [2], [2]),
    "pad": lambda net, x: net.Pad(x, [0, 0, 1, 2, 0, 0, 0, 1], mode="reflect"),
    "gate": lambda net, x: net.Mul(x, net.Sigmoid(net.GlobalAveragePool(x))),
    "softmax": lambda net, x: net.Softmax(x, axis=1),
    "resize": lambda net, x: net.Resize(x, None, [1.0, 1.0, 2.0, 1.5], mode="linear"),
    "prelu": lambda net, x: net.PRelu(x, net.normal(8, 1, 1)),
    "where": lambda net, x: net.Where(net.Less(x, 0.0), net.normal(8, 1, 1), x),
    "tile": lambda net, x: net.Tile(x, [1, 1, 2, 1]),
    "blocks": lambda net, x: net.SpaceToDepth(net.DepthToSpace(x, blocksize=2), blocksize=2),
}


@parametrize_free_axes
@pytest.mark.parametrize("kind", OPS_BETWEEN_CONVS)
def test_transposes_between_convs_cancel(kind, free):
    net = Net()
    x = net.conv(make_channels_last_input(net, 2, 3, 8, 8, free=free), 3, 8)
    y = net.conv(OPS_BETWEEN_CONVS[kind](net, x), 8, 4, kernel=1)
    assert "Transpose" not in net.check(net.Transpose(y, perm=NCHW_TO_NHWC))


@parametrize_free_axes
def test_channel_shuffle_permutes_only_channel_axis(free):
    net = Net()
    x = net.conv(make_channels_last_input(net, 2, 3, 6, 7, free=free), 3, 8)
    shape = net.Shape(x)
    pairs = net.Reshape(x, net.Concat(net.Slice(shape, [0], [1]), [2, 4], net.Slice(shape, [2], [4]), axis=0))
    y = net.Transpose(net.conv(net.Reshape(net.Transpose(pairs, perm=[0, 2, 1, 3, 4]), shape), 8, 4), perm=NCHW_TO_NHWC)
    net.check(y)
    transposes = [node for node in net.load(y).describe().nodes if node.op == "Transpose"]
    assert [list(node.attributes["permutation"]) for node in transposes] == [[0, 1, 2, 4, 3]]


def build_tanh_gate(n, x, cube):
    return n.Add(1.0, n.Tanh(n.Mul(0.7978845608, n.Add(x, cube))))


ACTIVATIONS = [
    ("Gelu", lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 1.4142135)), 1.0)), 0.5)),
    ("Gelu", lambda n, x: n.Mul(n.Mul(0.5, x), n.Add(1.0, n.Erf(n.Mul(x, 0.70710678))))),
    ("Gelu", lambda n, x: n.Mul(n.Mul(0.5, x), n.Sub(1.0, n.Erf(n.Mul(n.Neg(x), 0.70710678))))),
    ("GeluTanh", lambda n, x: n.Mul(n.Mul(x, 0.5), build_tanh_gate(n, x, n.Mul(n.Pow(x, 3.0), 0.044715)))),
    ("GeluTanh", lambda n, x: n.Mul(x, n.Mul(0.5, build_tanh_gate(n, x, n.Mul(x, n.Mul(x, n.Mul(0.044715, x))))))),
    ("Silu", lambda n, x: n.Mul(n.Sigmoid(x), x)),
    ("Silu", lambda n, x: n.Mul(x, n.Sigmoid(n.Mul(x, 1.702)))),
    ("Mish", lambda n, x: n.Mul(x, n.Tanh(n.Softplus(x)))),
    ("HardSwish", lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 3.0), 0.0, 6.0)), 6.0)),
    ("HardSwish", lambda n, x: n.Mul(x, n.HardSigmoid(x, alpha=1 / 6))),
    ("HardSwish", lambda n, x: n.Mul(x, n.Mul(n.Min(n.Relu(n.Add(x, 3.0)), 6.0), 0.16666667))),
    ("HardSigmoid", lambda n, x: n.Clip(n.Add(n.Mul(x, 0.2), 0.5), 0.0, 1.0)),
    ("LeakyRelu", lambda n, x: n.Max(x, n.Mul(x, 0.1))),
    ("Rsqrt", lambda n, x: n.Div(1.0, n.Pow(x, 0.5))),
]


@pytest.mark.parametrize(("op", "build_subgraph"), ACTIVATIONS)
def test_decomposed_activation_is_fused(op, build_subgraph):
    net = Net()
    assert net.check(build_subgraph(net, net.input(value=np.linspace(-7, 7, 100, dtype=np.float32)))) == {op: 1}


def build_pytorch_layer_norm(n, x, scale, bias):
    centered = n.Sub(x, n.ReduceMean(x, [-1]))
    return n.Add(n.Mul(n.Div(centered, n.Sqrt(n.Add(n.ReduceMean(n.Pow(centered, 2.0), [-1]), 1e-5))), scale), bias)


def build_tensorflow_layer_norm(n, x, scale, bias):
    mean = n.ReduceMean(x, [2])
    difference = n.Sub(x, mean)
    inverse = n.Mul(n.Reciprocal(n.Sqrt(n.Add(n.ReduceMean(n.Mul(difference, difference), [2]), 1e-3))), scale)
    return n.Add(n.Mul(x, inverse), n.Sub(bias, n.Mul(mean, inverse)))


def broadcast_row_statistic(n, statistic, x):
    shape = n.Concat(n.Slice(n.Shape(x), [0], [2]), [1], axis=0)
    return n.Expand(n.Reshape(statistic, shape), shape)


def build_jax_layer_norm(n, x, scale, bias):
    mean, squares = (n.Mul(n.ReduceSum(term, [2], keepdims=0), 1 / 12) for term in (x, n.Mul(x, x)))
    variance = broadcast_row_statistic(n, n.Max(0.0, n.Sub(squares, n.Mul(mean, mean))), x)
    inverse = n.Mul(n.Reciprocal(n.Sqrt(n.Add(variance, 1e-6))), scale.reshape(1, 1, -1))
    return n.Add(n.Mul(n.Sub(x, broadcast_row_statistic(n, mean, x)), inverse), bias.reshape(1, 1, -1))


def build_llama_rms_norm(n, x, scale, _):
    return n.Mul(scale, n.Mul(x, n.Div(1.0, n.Sqrt(n.Add(n.ReduceMean(n.Pow(x, 2.0), [-1]), 1e-6)))))


def build_jax_softmax(n, x, *_):
    exponentials = n.Exp(n.Sub(x, broadcast_row_statistic(n, n.Max(-np.inf, n.ReduceMax(x, [2], keepdims=0)), x)))
    return n.Div(exponentials, broadcast_row_statistic(n, n.ReduceSum(exponentials, [2], keepdims=0), x))


@pytest.mark.parametrize("free", [(), (0, 1)])
@pytest.mark.parametrize(
    ("op", "build_subgraph"),
    [
        ("LayerNorm", build_pytorch_layer_norm),
        ("LayerNorm", build_tensorflow_layer_norm),
        ("LayerNorm", build_jax_layer_norm),
        ("RMSNorm", build_llama_rms_norm),
        ("Softmax", build_jax_softmax),
    ],
)
def test_decomposed_normalization_is_fused(op, build_subgraph, free):
    net = Net()
    assert net.check(build_subgraph(net, net.input(2, 5, 12, free=free), net.normal(12), net.normal(12))) == {op: 1}


def transpose_last_two_axes(n, k):
    return n.Transpose(k, perm=[0, 1, 3, 2])


def build_eager_scores(n, q, k, mask):
    return n.Softmax(
        n.Add(n.Div(n.MatMul(q, transpose_last_two_axes(n, k)), 8**0.5), n.Where(mask, 0.0, FLOAT32_LOWEST))
    )


def build_masked_fill_scores(n, q, k, mask):
    return n.Softmax(n.Where(mask, n.MatMul(n.Mul(q, 0.3), transpose_last_two_axes(n, k)), FLOAT32_LOWEST), axis=3)


def build_sdpa_scores(n, q, k, mask):
    root = n.Sqrt(n.Div([1.0], n.Sqrt(n.Cast(n.Slice(n.Shape(q), [-1], [4]), to=FLOAT))))
    shape = n.Shape(k)
    flat = n.Transpose(n.Reshape(k, n.Concat([-1], n.Slice(shape, [2], [4]), axis=0)), perm=[0, 2, 1])
    keys = n.Reshape(flat, n.Gather(shape, [0, 1, 3, 2]))
    weights = n.Softmax(n.Add(n.MatMul(n.Mul(q, root), n.Mul(keys, root)), n.Where(mask, 0.0, -np.inf)))
    return n.Where(n.IsNaN(weights), 0.0, weights)


@pytest.mark.parametrize("free", [(), (0, 2)])
@pytest.mark.parametrize("build_subgraph", [build_eager_scores, build_masked_fill_scores, build_sdpa_scores])
def test_decomposed_attention_is_fused(build_subgraph, free):
    net = Net()
    q, k, v = (net.input(2, 3, length, 8, free=free) for length in (5, 6, 6))
    mask = net.random.random((5, 6)) < 0.7
    mask[2] = False
    y = net.MatMul(build_subgraph(net, q, k, net.input(value=mask)), v)
    assert net.check(y) == {"Where": 1, "Attention": 1}


def test_triangular_mask_makes_attention_causal():
    net = Net()
    q, k, v = (net.input(1, 2, 5, 8) for _ in range(3))
    y = net.MatMul(build_masked_fill_scores(net, q, k, np.tri(5, dtype=bool)), v)
    assert net.check(y) == {"Attention": 1}
    assert net.load(y).describe().nodes[-1].attributes["causal"]


@pytest.mark.parametrize("indices", [-1, [1, 3, 5], [4, 2, 0], [[2], [3]]])
def test_evenly_spaced_gather_becomes_slice(indices):
    net = Net()
    assert net.check(net.Gather(net.input(2, 6, 3, free=[0]), indices, axis=1)) == {"Slice": 1}


def test_chained_cache_updates_merge_into_one_concat():
    net = Net()
    cache = net.input(2, 9, 4)
    for start in (0, 3, 6):
        indices = np.stack(np.meshgrid([0, 1], range(start, start + 2), indexing="ij"), axis=-1)
        cache = net.ScatterND(cache, indices, net.input(2, 2, 4))
    assert net.check(cache) == {"Slice": 3, "Concat": 1}


@pytest.mark.parametrize("use_equal", [False, True])
def test_one_hot_matmul_becomes_gather(use_equal):
    net = Net()
    indices = net.input(value=np.array([[0, 4, 5, 99], [-1, -5, -6, 2]]))
    if use_equal:
        rows = net.Cast(net.Equal(net.Unsqueeze(indices, [2]), np.arange(5)), to=FLOAT)
    else:
        rows = net.OneHot(indices, 5, [0.0, 1.0])
    ops = net.check(net.Tanh(net.Add(net.MatMul(rows, net.normal(5, 3)), net.normal(3))))
    assert ops["Gather"] == 1
    assert not {"MatMul", "Tanh"} & set(ops)
