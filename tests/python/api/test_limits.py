import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import intarsia
from tests.python.small_models import AFFINE, COUNTER, POWER, make_identity_model, parse_model


def make_sparse_table_model():
    model = onnx.load_from_string(parse_model("g (int64 i) => (y) { y = Gather(table, i) }"))
    values, indices = numpy_helper.from_array(np.float32([1]), "table"), numpy_helper.from_array(np.int64([3]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [1000]))
    return model.SerializeToString()


# By limit name: a model, and the minimum limit value at which it loads.
LOAD_TIME_LIMITS = {
    "nesting": (COUNTER, 1),
    "nodes": (POWER, 3),
    "rank": (make_identity_model("float[1,1,1]"), 3),
    "memory": (make_sparse_table_model(), 4000),
    "generated": (make_sparse_table_model(), 4000),
}


def raises_limit_error(name):
    return pytest.raises(
        intarsia.Error, match=f'exceeds the limit "{name}"', check=lambda e: e.code == "resource_exhausted"
    )


@pytest.mark.parametrize("name", LOAD_TIME_LIMITS)
def test_each_limit_is_exact_and_named(name):
    model, minimum = LOAD_TIME_LIMITS[name]
    intarsia.load(model, limits={name: minimum})
    with raises_limit_error(name):
        intarsia.load(model, limits={name: minimum - 1})


@pytest.mark.parametrize("name", LOAD_TIME_LIMITS)
def test_cli_accepts_each_limit(run_cli, tmp_path, name):
    model, minimum = LOAD_TIME_LIMITS[name]
    (tmp_path / "model.onnx").write_bytes(model)
    assert (
        f'limit "{name}" of {minimum - 1}'
        in run_cli("inspect", "model.onnx", f"--max-{name}", minimum - 1, status=1).stderr
    )


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"time": 1}, "unknown limit"),
        ({"nodes": -1}, "non-negative integer"),
        (5, "a dict"),
        ({"rank": 65}, "cannot exceed"),
    ],
)
def test_invalid_limit_is_rejected(limits, message):
    with pytest.raises(intarsia.Error, match=message):
        intarsia.load(AFFINE, limits=limits)


def test_default_memory_limit_rejects_terabyte_constant():
    with raises_limit_error("memory"):
        intarsia.load(parse_model("g () => (y) <int64[1] n = {250000000000}> { y = ConstantOfShape(n) }"))


def test_memory_limit_applies_to_data_dependent_size():
    model = intarsia.load(parse_model("g (int64[1] n) => (y) { y = ConstantOfShape(n) }"), limits={"memory": 100_000})
    with raises_limit_error("memory"):
        model.run({"n": [25_001]})
    assert model.run({"n": [25_000]})["y"].shape == (25_000,)


def test_memory_limit_applies_to_total_tensor_size():
    model, x = intarsia.load(POWER, limits={"memory": 50_000}), np.eye(100, dtype=np.float32)
    with raises_limit_error("memory"):
        model.run({"x": x})
    np.testing.assert_array_equal(model.run({"x": x[:9, :9]})["y"], x[:9, :9])


def test_memory_limit_applies_to_loop_scan_outputs():
    infinite_loop = parse_model("""g (float[100] x) => (all) <bool go = {1}> {
        all = Loop("", go) <body = step (int64 i, bool condition_in) => (bool condition_out, float[100] row) {
            condition_out = Identity(condition_in)
            row = Neg(x)
        }>
    }""")
    with raises_limit_error("memory"):
        intarsia.load(infinite_loop, limits={"memory": 100_000}).run({"x": np.ones(100, np.float32)})


def test_constant_folding_respects_memory_limit():
    tables = parse_model("""g (int64 i) => (y)
        <int64 zero = {0}, int64 end = {1000}, int64 up = {1}, int64 down = {-1}> {
        ascending = Range(zero, end, up)
        descending = Range(end, zero, down)
        a = Gather(ascending, i)
        b = Gather(descending, i)
        y = Mul(a, b)
    }""")
    for limits, unfolded_count in (({}, 0), ({"memory": 12_000}, 1)):
        model = intarsia.load(tables, limits=limits)
        assert [node.op for node in model.describe().nodes].count("Range") == unfolded_count
        assert model.run({"i": 3})["y"] == 3 * 997


def test_memory_limit_applies_to_weight_with_many_consumers():
    matmuls = " ".join(f"x{i + 1} = MatMul(x{i}, w)" for i in range(100))
    model = onnx.load_from_string(parse_model(f"g (float[1,64] x0) => (float[1,64] x100) {{ {matmuls} }}"))
    model.graph.initializer.append(numpy_helper.from_array(np.eye(64, dtype=np.float32), "w"))
    with raises_limit_error("memory"):
        intarsia.load(model.SerializeToString(), limits={"memory": 1 << 20})
