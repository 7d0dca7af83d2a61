"""Small models that declare extreme sizes, value ranges or amounts of computation."""

import numpy as np
import pytest
from onnx_models import PATHS, assert_raises_error, assert_same, check_node, load, one_node, parse, run

HUGE_SIZE = 2**40


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "source",
    [
        f"() => (y) <float[{HUGE_SIZE},0] e = {{}}> {{",
        f"() => (y) <int64[2] s = {{{HUGE_SIZE}, 0}}> {{ e = ConstantOfShape(s)",
    ],
    ids=["initializer", "computed"],
)
def test_memory_limit_applies_to_empty_tensor(source, path):
    assert_raises_error('limit "memory"', run, parse(f"g {source} y = Unique<axis = 0>(e) }}"), {}, **PATHS[path])


def test_rejects_tensor_above_maximum_size():
    assert_raises_error("is too large: the maximum is", load, parse(f"g (float[N,{2**62}] x) => (y) {{ y = Neg(x) }}"))


def test_bias_is_not_allocated_for_huge_declared_width():
    model = parse(
        f"g (float[N,1] x, float[1,{HUGE_SIZE}] w) => (y) <float k = {{2}}> {{ p = MatMul(x, w) y = Add(p, k) }}"
    )
    assert [node.op for node in load(model).describe().nodes] == ["MatMul", "Add"]


def test_shape_conflict_found_by_passes_is_not_internal_error():
    model = parse("""g (float[2] x, float[3] z) => (y) <int64[1] one = {1}, int64[1] many = {300}> {
        ones = Expand(one, many)
        repeats = ReduceMin(ones)
        same = Tile(x, repeats)
        y = Add(same, z)
    }""")
    assert assert_raises_error("do not broadcast", load, model).code != "internal"


def test_invalid_nested_branches_are_optimized_once():
    """Each branch is invalid for x's shape, which is detected only after its nested branch has been optimized."""
    body = "r0 = Neg(x)"
    for i in range(12):
        taken = f"t () => (s) {{ {body} n = ReduceMin(ones) twice = Tile(x, n) a = Add(twice, z) s = Add(r{i}, a) }}"
        body = f"r{i + 1} = If(c) <then_branch = {taken}, else_branch = e () => (x) {{}}>"
    model = parse(f"""g (float[2] x, float[3] z, bool c) => (r12) <int64[1] one = {{1}}, int64[1] many = {{300}}> {{
        ones = Expand(one, many)
        {body}
    }}""")
    x = np.float32([1, 2])
    assert_same(run(model, {"x": x, "z": np.ones(3, np.float32), "c": np.False_})[0], x)


def test_rejects_op_type_with_domain_prefix():
    quantized_inputs = [np.uint8([1]), np.float32(1), np.uint8(0)]
    model, _ = one_node("com.microsoft.QLinearSigmoid", [*quantized_inputs, *quantized_inputs[1:]])
    assert assert_raises_error("QLinearSigmoid", load, model).code == "unsupported"


def test_rotary_embedding_rejects_unknown_rank():
    x, table = np.ones((1, 1, 4), np.float32), np.ones((1, 1, 2), np.float32)
    model, _ = one_node("RotaryEmbedding", [x, table, table], num_heads=1)
    model.graph.input[1].type.tensor_type.ClearField("shape")
    assert_raises_error("must be known at load", load, model)


@pytest.mark.parametrize("zero_point", [np.float32(0.5), np.int64(-HUGE_SIZE), np.int32(2**31 - 1)], ids=str)
def test_dequantize_with_out_of_range_zero_point(zero_point):
    x = np.int8([-128, 3])
    check_node("DequantizeLinear", [x, np.float32(2), zero_point], np.float32(2 * (x - np.float64(zero_point))))


@pytest.mark.parametrize(
    ("op", "filter_shape", "attributes", "message"),
    [
        ("Conv", (0, 0, 1), {"group": HUGE_SIZE}, "cannot be divided into"),
        ("ConvTranspose", (1, 1, 1), {"output_padding": [2**62], "output_shape": [4]}, r"entries in \[0, "),
    ],
)
def test_conv_rejects_huge_attribute(op, filter_shape, attributes, message):
    arrays = [np.ones((1, filter_shape[1], 4), np.float32), np.ones(filter_shape, np.float32)]
    assert_raises_error(message, load, one_node(op, arrays, **attributes)[0])


def test_grid_sample_with_rank_32():
    x = np.full([1] * 32, 3, np.float32)
    check_node("GridSample", [x, np.full([1] * 31 + [30], 0.5, np.float32)], x, mode="cubic", padding_mode="border")


@pytest.mark.parametrize(("mode", "expected"), [("avg", -3), ("max", 0)])
def test_roi_align_with_huge_sampling_ratio(mode, expected):
    arrays = [np.full((1, 9, 4, 4), -3, np.float32), np.float32([[0, 0, 4, 4]]), np.int64([0])]
    check_node("RoiAlign", arrays, np.full((1, 9, 1, 1), expected, np.float32), mode=mode, sampling_ratio=2**16)
    assert_raises_error("samples along an axis", run, *one_node("RoiAlign", arrays, sampling_ratio=2**20))


def test_resize_shrinks_and_grows_long_axes():
    model, inputs = one_node("Resize", [np.ones((1, 2**19), np.int16), None, None, np.int64([2**19, 1])])
    assert_same(run(model, inputs, **PATHS["reference"])[0], np.ones((2**19, 1), np.int16))


LONG_RUNNING_OPS = {
    "Conv": "Conv<pads = [999999, 999999]>(x, x)",
    "ConvTranspose": "ConvTranspose(x, x)",
    "LpPool": "LpPool<kernel_shape = [1000000], pads = [999999, 999999]>(x)",
}


@pytest.mark.parametrize("call", LONG_RUNNING_OPS.values(), ids=LONG_RUNNING_OPS)
def test_timeout_interrupts_reference_kernel(call):
    model = load(parse(f"g (double[1,1,N] x) => (y) {{ y = {call} }}"))
    assert_raises_error("deadline", model.run, {"x": np.ones((1, 1, 1_000_000))}, timeout=0.05)
    assert model.run({"x": np.ones((1, 1, 1))})["y"].max() == 1


def test_constant_folding_skips_expensive_node():
    model = load(
        parse("""g () => (y) <int64[3] shape = {1, 1, 60000}> {
            x = ConstantOfShape<value = double[1] {1}>(shape)
            y = MaxPool<kernel_shape = [60000], pads = [59999, 59999]>(x)
        }""")
    )
    assert "MaxPool" in [node.op for node in model.describe().nodes]
