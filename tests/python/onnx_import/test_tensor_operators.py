"""Edge cases of tensor and elementwise operators that the ONNX conformance tests do not cover, compared with NumPy."""

import itertools

import numpy as np
import pytest
from onnx_models import PATHS, assert_raises_error, check_model, check_node, load, one_node, parse, run

INT64_MAX = 2**63 - 1


def make_arange(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def random_normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Add", np.add),
        ("Sub", np.subtract),
        ("Mul", np.multiply),
        ("Mod", np.mod),
        ("Min", np.minimum),
        ("Max", np.maximum),
        ("Less", np.less),
        ("Equal", np.equal),
        ("BitwiseXor", np.bitwise_xor),
    ],
)
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers_are_exact_and_wrap(op, function, dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.min + 1, 0, 7, limits.max - 1, limits.max], dtype)
    b = a[a != 0, None]
    check_node(op, [a, b], function(a, b))


def test_integer_division_and_powers():
    check_node("Div", [np.int64([-7, 7, -(2**63)]), np.int64([2, -2, -1])], np.int64([-3, -3, -(2**63)]))
    check_node("Div", [np.uint64([2**64 - 1]), np.uint64([3])], np.uint64([(2**64 - 1) // 3]))
    check_node("Pow", [np.int64([3, 2, -1]), np.int32([39, -1, -3])], np.int64([3**39, 0, -1]))
    check_node("BitShift", [np.uint8([255, 255]), np.uint8([1, 200])], np.uint8([254, 0]), direction="LEFT")


def test_large_integers_pass_through_unchanged():
    big = np.int64([INT64_MAX, -INT64_MAX, 2**53 + 1])
    check_node("Abs", [big], np.abs(big))
    check_node("Clip", [big, np.int64(0), np.int64(INT64_MAX - 1)], np.clip(big, 0, INT64_MAX - 1))
    check_node("ReduceSum", [big], np.int64([2**53 + 1]))
    check_node("ArgMax", [np.uint64([2**63, 2**63 + 1, 1])], np.int64([1]))
    check_node("Range", [np.int64(INT64_MAX - 3), np.int64(INT64_MAX), np.int64(2)], np.int64([-3, -1]) + INT64_MAX)


@pytest.mark.parametrize("op", ["Min", "Max"])
def test_min_and_max_propagate_nan(op):
    check_node(op, [np.float32([np.nan, 1]), np.float32([1, np.nan])], np.float32([np.nan, np.nan]))
    check_node(f"Reduce{op}", [np.float32([[1, np.nan, 2], [3, 3, 3]]), np.int64([1])], np.float32([[np.nan], [3]]))


def test_intermediate_results_do_not_overflow():
    check_node("Softplus", [np.float32([1000, -1000])], np.float32([1000, 0]))
    check_node("ReduceLogSumExp", [np.float32([1000, 1000])], np.float32([1000 + np.log(2)]))
    check_node("CumSum", [np.ones(3000, np.float16), np.int64(0)], np.arange(1, 3001).astype(np.float16))


@pytest.mark.parametrize("step", [1, 2, -1, -3, INT64_MAX, -(2**63)])
def test_slice_bounds(step):
    x = make_arange(2, 5)
    for start, end in itertools.product([-5, -2, 0, 3, 9, INT64_MAX], [-(2**63), -2, 0, 4, INT64_MAX]):
        check_node("Slice", [x, *np.int64([[start], [end], [-1], [step]])], x[:, start:end:step])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_with_oversized_and_negative_pads(mode):
    x = make_arange(3, 4)
    check_node("Pad", [x, np.int64([7, 0, 1, 9])], np.pad(x, [(7, 1), (0, 9)], mode), mode=mode)
    check_node("Pad", [x, np.int64([-1, 2, 1, -1])], np.pad(x[1:, :-1], [(0, 1), (2, 0)], mode), mode=mode)


def test_chained_strided_views():
    model = parse("""g (float[1,6,2,8] x) => (y) <int64[1] start = {-1}, int64[1] end = {0}, int64[1] axis = {2},
                                                 int64[1] step = {-2}, int64[4] repeats = {2, 1, 1, 2}> {
        a = Transpose<perm = [0, 3, 1, 2]>(x)
        b = Slice(a, start, end, axis, step)
        c = DepthToSpace<blocksize = 2, mode = "CRD">(b)
        d = Tile(c, repeats)
        y = SpaceToDepth<blocksize = 2>(d)
    }""")
    x = make_arange(1, 6, 2, 8)
    b = x.transpose(0, 3, 1, 2)[:, :, :0:-2]
    d = np.tile(b.reshape(1, 2, 2, 2, 3, 2).transpose(0, 1, 4, 2, 5, 3).reshape(1, 2, 6, 4), (2, 1, 1, 2))
    check_model(model, {"x": x}, d.reshape(2, 2, 3, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4).reshape(2, 8, 3, 4))


def test_empty_tensors():
    x = make_arange(2, 0, 3)
    check_node("Concat", [x, make_arange(2, 1, 3)], make_arange(2, 1, 3), axis=1)
    check_node("Gather", [make_arange(4, 3), np.zeros((0, 2), np.int64)], make_arange(0, 2, 3))
    check_node("Tile", [x, np.int64([2, 2, 2])], make_arange(4, 0, 6))
    check_node("Pad", [x, np.int64([0, 1, 0, 0, 0, 0])], np.zeros((2, 1, 3), np.float32))
    check_node("NonZero", [x], np.zeros((3, 0), np.int64))
    check_node("TopK", [make_arange(2, 3), np.int64([0])], make_arange(2, 0), make_arange(2, 0, dtype=np.int64))
    check_node("ReduceMax", [x.astype(np.int32), np.int64([1])], np.full((2, 1, 3), -(2**31), np.int32))


def test_legacy_opset_variants():
    x = make_arange(2, 3, 4)
    check_node("Add", [x, make_arange(3)], x + make_arange(3, 1), opset=6, broadcast=1, axis=1)
    check_node("Slice", [x], x[1:, :, :-1], opset=9, starts=[1, 0], ends=[9, -1], axes=[0, 2])
    check_node("Split", [x], x[:, :1], x[:, 1:], opset=11, axis=1, split=[1, 2])
    check_node(
        "Pad", [x], np.pad(x, [(0, 0), (1, 0), (0, 2)], constant_values=5), opset=10, pads=[0, 1, 0, 0, 0, 2], value=5.0
    )
    check_node("Unsqueeze", [x], x[None, ..., None], opset=11, axes=[-1, 0])
    check_node("ReduceSum", [x], x.sum((0, 2)), opset=11, axes=[0, -1], keepdims=0)
    check_node("TopK", [x], x[..., 3:], np.full((2, 3, 1), 3), opset=9, k=1)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("abcd,dceg->geba", [(2, 3, 4, 5), (5, 4, 2, 3)]),
        ("bhwc,hkc->bhwk", [(2, 3, 4, 5), (3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
        ("ij,jk,kl,l->i", [(2, 3), (3, 4), (4, 5), (5,)]),
        ("bi,bj,bk->bijk", [(2, 3), (2, 4), (1, 2)]),
        ("iji,jkk->i", [(3, 2, 3), (2, 4, 4)]),
        ("iii", [(3, 3, 3)]),
        ("aB", [(2, 3)]),
        (",ij->ji", [(), (2, 3)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [random_normal(*shape) for shape in shapes]
    check_model(*one_node("Einsum", operands, equation=equation), np.einsum(equation, *operands), atol=1e-5)


def test_einsum_broadcasts_contracted_dim_of_size_1():
    a, b = random_normal(2, 1), random_normal(3, 4)
    (y,) = run(*one_node("Einsum", [a, b], equation="ij,jk->ik"))
    np.testing.assert_allclose(y, a * b.sum(0), rtol=1e-5)


@pytest.mark.parametrize(("mode", "expected"), [("TF", [3, 2, 0, 1]), ("IDF", [2, 3, 0, 7]), ("TFIDF", [6, 6, 0, 7])])
def test_ngram_weighting(mode, expected):
    pool = {"pool_int64s": [1, 2, 1, 9, 9, 1, 2, 1], "ngram_counts": [0, 1, 5], "ngram_indexes": [0, 1, 2, 3]}
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 1}
    tokens = np.int32([1, 2, 1, 1])
    check_node(
        "TfIdfVectorizer", [tokens], np.float32(expected), mode=mode, weights=[2.0, 3.0, 5.0, 7.0], **pool, **lengths
    )


def test_determinants():
    x = random_normal(3, 5, 5).astype(np.float64)
    x[1, 0] = 0
    check_node("Det", [x], np.linalg.det(x))


def test_random_operators_follow_their_distributions():
    def sample(op, *arrays, **attributes):
        return run(*one_node(op, arrays, seed=1.0, **attributes))[0]

    uniform = sample("RandomUniform", shape=[10000], low=2.0, high=4.0)
    assert 2 <= uniform.min() < 2.01
    assert 3.99 < uniform.max() <= 4
    normal = sample("RandomNormalLike", np.zeros(10000), mean=1.0, scale=3.0)
    assert (normal.mean(), normal.std()) == pytest.approx((1, 3), abs=0.1)
    assert sample("Bernoulli", np.tile(np.float32([0, 0.3, 1]), (10000, 1))).mean(0) == pytest.approx(
        [0, 0.3, 1], abs=0.02
    )
    classes = sample("Multinomial", np.log(np.float32([[1, 2, 7]])), sample_size=10000)
    assert np.bincount(classes[0]) / 10000 == pytest.approx([0.1, 0.2, 0.7], abs=0.02)


def test_random_is_deterministic_only_with_seed():
    seeded = load(one_node("RandomNormal", [], shape=[8], seed=5.0)[0])
    assert (seeded.run({})["y0"] == seeded.run({})["y0"]).all()
    unseeded = load(one_node("RandomNormal", [], shape=[8])[0])
    assert (unseeded.run({})["y0"] != unseeded.run({})["y0"]).any()


def test_shape_inference_preserves_static_dims():
    model = parse("""g (float[N,4,6] x, int64[1] n) => (a, b, c) <int64[3] s = {0, -1, 3}, int64[1] last = {2}> {
        a = Reshape(x, s)
        b = Slice(x, n, n, last)
        dims = Shape(x)
        c = ConstantOfShape(dims)
    }""")
    shapes = [
        [dim if isinstance(dim, int) else None for dim in info.shape] for info in load(model, optimize=False).outputs
    ]
    assert shapes == [[None, 8, 3], [None, 4, None], [None, None, None]]


MATRIX = make_arange(2, 3)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "message"),
    [
        ("Div", [np.int32([1]), np.int32([0])], {}, "division by zero"),
        ("Mod", [np.int64([1]), np.int64([0])], {}, "division by zero"),
        ("Add", [MATRIX, MATRIX.T], {}, "do not broadcast"),
        ("Add", [MATRIX, MATRIX.astype(np.float64)], {}, "must have the same dtype"),
        ("Gather", [MATRIX, np.int64([2])], {}, "index 2 is out of range"),
        ("GatherElements", [MATRIX, np.int64([[-3]])], {}, "index -3 is out of range"),
        ("GatherElements", [MATRIX, np.zeros((1, 4), np.int64)], {}, "is incompatible with data shape"),
        ("GatherND", [MATRIX, np.int64([[0, 3]])], {}, "index 3 is out of range"),
        ("GatherND", [MATRIX, np.int64([[0, 0, 0]])], {}, "is incompatible with data shape"),
        ("ScatterND", [MATRIX, np.int64([[2]]), MATRIX[:1]], {}, "index 2 is out of range"),
        ("ScatterND", [MATRIX, np.int64([[0]]), MATRIX], {}, "updates must have shape"),
        ("ScatterElements", [MATRIX, np.int64([[5]]), MATRIX[:1, :1]], {}, "index 5 is out of range"),
        ("Reshape", [MATRIX, np.int64([4, -1])], {}, r"cannot reshape float32\[2,3\] to \[4,-1\]"),
        ("Reshape", [MATRIX, np.int64([-1, -1])], {}, "at most one dimension"),
        ("Expand", [MATRIX, np.int64([2**40, 2**40, 1, 1])], {}, "int64 overflow"),
        ("ConstantOfShape", [np.int64([-2])], {}, "must be non-negative, got -2"),
        ("Slice", [MATRIX, *np.int64([[0], [1], [0], [0]])], {}, "step must not be zero"),
        ("Transpose", [MATRIX], {"perm": [0, 0]}, "not a permutation"),
        ("Pad", [MATRIX, np.int64([0, -4, 0, 0])], {}, "cannot pad"),
        ("Pad", [MATRIX[:0], np.int64([1, 0, 0, 0])], {"mode": "edge"}, "empty axis"),
        ("TopK", [MATRIX, np.int64([4])], {}, "k=4 is out of range"),
        ("Range", [*np.float32([0, np.inf, 1])], {}, "range length is too large"),
        ("ReverseSequence", [MATRIX, np.int64([1, 2, 3])], {}, "length 3 is out of range"),
        ("DepthToSpace", [make_arange(1, 3, 2, 2)], {"blocksize": 2}, "not a multiple of 4"),
        ("Einsum", [MATRIX], {"equation": "ij->ik"}, "must be unique and appear in an input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_operand_error_includes_node_name(op, arrays, attributes, message, path):
    error = assert_raises_error(message, run, *one_node(op, arrays, **attributes), **PATHS[path])
    assert "y0" in str(error) or "63 bits" in str(error)


def test_reduce_accepts_duplicate_runtime_axes():
    model, inputs = one_node("ReduceSum", [MATRIX, np.int64([0, 0])], keepdims=0)
    assert load(model).outputs[0].shape is None
    check_model(model, inputs, MATRIX.sum(0))
