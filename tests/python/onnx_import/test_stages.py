"""Programs whose shapes, branches and trip counts depend on data."""

import numpy as np
import pytest
from onnx_models import PATHS, assert_raises_error, assert_same, check_model, load, parse

import intarsia

X = np.float32([[1, 0, -2], [0, 3, 0]])


@pytest.fixture(params=PATHS.values(), ids=PATHS.keys())
def options(request):
    return request.param


def test_reshape_with_shape_input(options):
    model = load(parse("g (float[2,3] x, int64[2] s) => (y) { n = Neg(x) y = Reshape(n, s) }"), **options)
    for shape in [(3, 2), (1, 6), (3, 2)]:
        assert_same(model.run({"x": X, "s": np.int64(shape)})["y"], -X.reshape(shape))
        assert_raises_error("Reshape", model.run, {"x": X, "s": np.int64([4, 2])})
    assert not model.describe_program().is_complete


def test_tensors_stay_live_across_stages(options):
    model = load(
        parse("""g (float[N] x) => (early, picked, late, count) <float zero = {0}> {
            early = Neg(x)
            square = Mul(x, x)
            positive = Greater(x, zero)
            picked = Compress(square, positive)
            count = NonZero(early)
            total = ReduceSum(picked)
            both = Add(square, early)
            late = Add(both, total)
        }"""),
        **options,
    )
    random = np.random.default_rng(0)
    for length in [5, 0, 2000, 1, 5, 5, 300]:
        x = random.integers(-2, 3, length).astype(np.float32)
        out = model.run({"x": x})
        assert_same(out["early"], -x)
        assert_same(out["picked"], x[x > 0] ** 2)
        assert_same(out["count"], np.array(np.nonzero(x)))
        assert_same(out["late"], x * x - x + (x[x > 0] ** 2).sum())


def test_bound_output_must_match_data_dependent_shape(options):
    model = load(parse("g (float[2,3] x) => (y) { y = NonZero(x) }"), **options)
    y = np.zeros((2, 3), np.int64)
    assert_raises_error(r"expected int64\[2,6\], got int64\[2,3\]", model.run, {"x": X + 5}, outputs={"y": y})
    model.run({"x": X}, outputs={"y": y})
    assert_same(y, np.array(np.nonzero(X)))


def test_shape_dependent_if_is_folded(options):
    model = load(
        parse("""g (float[N] x) => (y) <int64 two = {2}> {
            n = Size(x)
            long = Greater(n, two)
            y = If(long) <then_branch = t () => (r) { r = Neg(x) }, else_branch = e () => (r) { r = Abs(x) }>
        }"""),
        **options,
    )
    assert model.describe_program({"x": [3]}).is_complete
    assert_same(model.run({"x": np.float32([1, -2, 3])})["y"], np.float32([-1, 2, -3]))
    assert_same(model.run({"x": np.float32([1, -2])})["y"], np.float32([1, 2]))


@pytest.mark.parametrize("taken", [True, False])
def test_stage_boundary_inside_branch(taken):
    model = parse("""g (float[2,3] x, bool c) => (y) {
        kept = ReduceMax<keepdims = 0>(x)
        z = If(c) <
            then_branch = t () => (r) { where = NonZero(x) r = Cast<to = 1>(where) },
            else_branch = e () => (r) { r = Neg(x) }>
        y = Add(z, kept)
    }""")
    check_model(model, {"x": X, "c": np.bool_(taken)}, (np.float32(np.nonzero(X)) if taken else -X) + 3)


@pytest.mark.parametrize(("start", "expected"), [(1, [2, 4, 8, 16]), (12, [])])
def test_loop_terminates_on_condition(start, expected):
    model = parse("""g (float x) => (y, all) <float limit = {10}> {
        go = Less(x, limit)
        y, all = Loop("", go, x) <body = b (int64 i, bool c, float v) => (bool more, float twice, float twice) {
            twice = Add(v, v)
            more = Less(twice, limit)
        }>
    }""")
    check_model(model, {"x": np.float32(start)}, np.float32([start, *expected][-1]), np.float32(expected))


def test_loop_carried_tensors_can_be_swapped():
    model = parse("""g (int64 n, int64 a, int64 b) => (p, q) {
        p, q = Loop(n, "", a, b) <body = b (int64 i, bool c, int64 u, int64 v) => (c, v, sum) { sum = Add(u, v) }>
    }""")
    check_model(model, {"n": np.int64(10), "a": np.int64(0), "b": np.int64(1)}, np.int64(55), np.int64(89))


def test_nested_loops_exceeding_program_cache_capacity(options):
    model = load(
        parse("""g (int64 n) => (y) <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
            y = Loop(n, "") <body = outer (int64 i, bool c) => (c, int64 total) {
                total = Loop(two, "", i) <body = inner (int64 j, bool d, int64 sum) => (d, int64 more) {
                    below = Range(zero, i, one)
                    part = ReduceSum<keepdims = 0>(below)
                    more = Add(sum, part)
                }>
            }>
        }"""),
        **options,
    )
    for trip_count in [300, 3, 300]:
        assert_same(model.run({"n": np.array(trip_count)})["y"], np.arange(trip_count) ** 2)


def test_rejects_scan_output_shape_change(options):
    model = load(
        parse("""g (int64 n) => (y) <int64 zero = {0}, int64 one = {1}> {
            y = Loop(n, "") <body = b (int64 i, bool c) => (c, row) { row = Range(zero, i, one) }>
        }"""),
        **options,
    )
    assert_raises_error("shape changes", model.run, {"n": np.array(2)})
    assert model.run({"n": np.array(1)})["y"].shape == (1, 0)


def test_growing_kv_cache_reuses_arena():
    model = load(
        parse("""g (float[N,8] past, float[1,8] x) => (present, y) {
            present = Concat<axis = 0>(past, x)
            keys = Transpose(present)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, present)
        }""")
    )
    memory = model.working_memory()
    tokens = np.random.default_rng(0).normal(size=(300, 1, 8)).astype(np.float32)
    past, sizes = np.zeros((0, 8), np.float32), set()
    for x in tokens:
        out = model.run({"past": past, "x": x}, memory=memory)
        past = out["present"]
        weights = np.exp(x @ past.T)
        assert_same(out["y"], weights / weights.sum() @ past, rtol=1e-4, atol=1e-5)
        sizes.add(memory.nbytes)
    assert len(sizes) < 25


def test_extra_outputs_accepts_any_tensor(options):
    model = parse("g (float[2,3] x) => (y) <float k = {2}> { a = Mul(x, k) b = Relu(a) unused = Neg(b) y = Add(b, x) }")
    out = load(model, extra_outputs=["a", "unused", "k", "x", "y"], **options).run({"x": X})
    expected = {"a": 2 * X, "unused": -np.maximum(2 * X, 0), "k": np.float32(2), "x": X, "y": np.maximum(2 * X, 0) + X}
    assert out.keys() == expected.keys()
    for name, value in expected.items():
        assert_same(out[name], value)
    with pytest.raises(intarsia.Error, match="no tensor of that name"):
        load(model, extra_outputs=["c"])
