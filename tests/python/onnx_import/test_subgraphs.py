"""Import of If, Loop, Scan and model-local functions."""

import numpy as np
import pytest
from onnx_models import assert_raises_error, check_model, load, parse, run

X = np.arange(6, dtype=np.float32).reshape(2, 3)
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'


@pytest.mark.parametrize(("outer", "inner", "expected"), [(1, 1, X + 10), (1, 0, -X * X), (0, 1, X)])
def test_nested_branches_capture_outer_values_and_initializers(outer, inner, expected):
    model = parse("""g (bool a, bool b, float[2,3] x) => (y) <float ten = {10}> {
        y = If(a) <
            then_branch = t () => (r) {
                r = If(b) <then_branch = tt () => (s) { s = Add(x, ten) }, else_branch = te () => (s) { s = Mul(x, n) }>
            },
            else_branch = e () => (x) {}>
        n = Neg(x)
    }""")
    check_model(model, {"a": np.bool_(outer), "b": np.bool_(inner), "x": X}, expected)


def test_branch_with_invalid_shapes_fails_only_if_taken():
    model = parse("""g (float[2,3] x, bool c) => (y) <int64[1] axes = {0}> {
        y = If(c) <then_branch = t () => (r) { r = Squeeze(x, axes) }, else_branch = e () => (r) { r = Neg(x) }>
    }""")
    check_model(model, {"x": X, "c": np.bool_(False)}, -X)
    assert_raises_error("its size is not 1", run, model, {"x": X, "c": True})


@pytest.mark.parametrize("trip_count", [0, 1, 3])
def test_loop_carried_tensor_can_outgrow_declared_shape(trip_count):
    model = parse("""g (float[2,3] x, int64 n) => (y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2,3] rows) => (bool c, float[2,3] more) {
            more = Concat<axis = 0>(rows, x)
        }>
    }""")
    check_model(model, {"x": X, "n": np.int64(trip_count)}, np.tile(X, (trip_count + 1, 1)))


def test_loop_with_rank_1_iteration_counter():
    model = parse("""g (int64[1] n) => (y) {
        y = Loop(n, "") <body = b (int64[1] i, bool[1] c) => (bool[1] c, pair) { pair = Concat<axis = 0>(i, i) }>
    }""")
    check_model(model, {"n": np.int64([2])}, np.int64([[0, 0], [1, 1]]))


def test_scan_directions_and_axes():
    model = parse("""g (float[2] start, float[2,3] x, float[3,2] z, float gain) => (total, sums, terms) {
        total, sums, terms = Scan(start, x, z) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
            scan_output_axes = [1, 0], scan_output_directions = [0, 1],
            body = b (before, column, row) => (after, after, term) {
                scaled = Mul(row, gain)
                term = Add(column, scaled)
                after = Add(before, term)
            }>
    }""")
    z = X.reshape(3, 2) * 7
    terms = X.T[::-1] + 2 * z
    sums = 1 + np.cumsum(terms, axis=0)
    inputs = {"start": np.ones(2, np.float32), "x": X, "z": z, "gain": np.float32(2)}
    check_model(model, inputs, sums[-1], sums.T, terms[::-1])


def test_functions_forward_attributes_defaults_and_omitted_inputs():
    model = parse(f"""g (float[2,3] x, float high) => (a, b) {{
        a = local.Outer<gain = -2.0>(x)
        b = local.Outer(x, high)
    }}
    {LOCAL} Outer <gain: float = 3.0> (x, high) => (y) {{
        a = local.Scale<by: float = @gain>(x)
        y = Clip(a, "", high)
    }}
    {LOCAL} Scale <by> (x) => (y) {{
        a = Constant<value_float: float = @by>()
        y = Mul(x, a)
    }}""")
    check_model(model, {"x": X, "high": np.float32(7)}, -2 * X, np.minimum(3 * X, 7))


def test_recursive_function_exceeds_nesting_limit():
    model = parse(f"g (float x) => (y) {{ y = local.F(x) }} {LOCAL} F (x) => (y) {{ y = local.F(x) }}")
    assert assert_raises_error("nesting depth of functions and subgraphs", load, model).code == "resource_exhausted"


def test_exponential_function_expansion_exceeds_node_limit():
    levels = [f"{LOCAL} F{i} (x) => (y) {{ a = local.F{i + 1}(x) y = local.F{i + 1}(a) }}" for i in range(40)]
    model = parse(
        f"g (float x) => (y) {{ y = local.F0(x) }} {' '.join(levels)} {LOCAL} F40 (x) => (y) {{ y = Identity(x) }}"
    )
    assert (
        assert_raises_error('limit "nodes" of 5000', load, model, limits={"nodes": 5000}).code == "resource_exhausted"
    )
