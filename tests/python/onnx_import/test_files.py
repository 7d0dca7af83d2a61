"""Loading ONNX files: unusual layouts, external data, symlinks, corrupt files and other file types."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import OPSET, assert_raises_error, assert_same, check_model, load, parse, run

import intarsia

WEIGHTS = np.arange(2000, dtype=np.float32).reshape(40, 50)
X = np.ones((1, 40), np.float32)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 8000\n"


def make_matmul_model():
    model = parse("g (float[1,40] x) => (float[1,50] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model


def assert_matmul_output(source):
    assert_same(intarsia.load(source).run({"x": X})["y"], X @ WEIGHTS)


def save_with_external_data(path, **entries):
    model = make_matmul_model()
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def make_constant_model(tensor):
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w")])
    (graph.sparse_initializer if isinstance(tensor, onnx.SparseTensorProto) else graph.initializer).append(tensor)
    return helper.make_model(graph)


@pytest.mark.parametrize("misalignment", range(4))
def test_loads_unaligned_weights(tmp_path, misalignment):
    model = make_matmul_model()
    model.producer_name = "p" * (1 + misalignment)
    path = tmp_path / "modèle 模型.onnx"
    path.write_bytes(model.SerializeToString())
    assert_matmul_output(path)


def test_loads_external_data_from_subdirectory_at_unaligned_offset(tmp_path, monkeypatch):
    (tmp_path / "données").mkdir()
    (tmp_path / "données/w.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"more")
    assert_matmul_output(
        save_with_external_data(tmp_path / "m.onnx", location="./données/w.bin", offset=3, length=8000)
    )
    monkeypatch.chdir(tmp_path)
    assert_matmul_output("m.onnx")


def test_loads_symlinked_model_and_data_from_hub_cache(tmp_path):
    save_with_external_data(tmp_path / "blobs/1111", location="model.onnx_data")
    (tmp_path / "blobs/2222").write_bytes(WEIGHTS.tobytes())
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1111")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2222")
    assert_matmul_output(snapshot / "model.onnx")


@pytest.mark.parametrize("location", ["../w.bin", "sub/../../w.bin", "{root}/w.bin", "link.bin", "up/w.bin", ""])
def test_rejects_external_data_outside_model_directory(tmp_path, location):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    path = save_with_external_data(tmp_path / "model/m.onnx", location=location.format(root=tmp_path))
    (path.parent / "link.bin").symlink_to(tmp_path / "w.bin")
    (path.parent / "up").symlink_to(tmp_path)
    assert assert_raises_error("outside the model directory", intarsia.load, path).code == "invalid_model"


@pytest.mark.parametrize(
    ("content", "entries", "message"),
    [
        (None, {}, r'initializer "w": cannot read ".*w\.bin": No such file'),
        (WEIGHTS.tobytes()[:-1], {}, "truncated"),
        (LFS_POINTER, {}, "Git LFS pointer"),
        (WEIGHTS.tobytes(), {"offset": 2**64 - 1}, "truncated"),
        (WEIGHTS.tobytes(), {"offset": -4}, "offset must be a non-negative integer"),
        (WEIGHTS.tobytes(), {"length": 4}, "needs 8000 bytes"),
    ],
    ids=["missing", "truncated", "lfs_pointer", "offset_overflow", "negative_offset", "short_length"],
)
def test_rejects_invalid_external_data(tmp_path, content, entries, message):
    if content is not None:
        (tmp_path / "w.bin").write_bytes(content)
    assert_raises_error(
        message, intarsia.load, save_with_external_data(tmp_path / "m.onnx", location="w.bin", **entries)
    )


def test_external_data_requires_model_path(tmp_path):
    content = save_with_external_data(tmp_path / "m.onnx", location="w.bin").read_bytes()
    assert_raises_error("load the model from a file path", intarsia.load, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"\n\n\n<!DOCTYPE html>\n<html><body>model.onnx</body></html>", "web page"),
        (b'{"error": "Entry not found"}', "looks like text"),
        (b"PK\x03\x04" + bytes(40), "ZIP archive"),
        (b"\x10" + bytes(7) + b'{"w":{}}        ', "safetensors"),
        (bytes(100), "not an ONNX or TFLite model"),
        (make_matmul_model().SerializeToString()[:4000], "truncated after 4000 bytes"),
    ],
    ids=["empty", "lfs_pointer", "html", "json", "zip", "safetensors", "zeros", "truncated"],
)
def test_error_reports_detected_file_type(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    assert assert_raises_error(message, intarsia.load, tmp_path / "m.onnx").code == "invalid_model"


def test_rejects_directory_path(tmp_path):
    assert assert_raises_error("the path is a directory", intarsia.load, tmp_path).code == "io"


def test_truncation_and_bit_flips_cause_no_internal_error():
    content = parse("""g (float[2,3] x, bool c) => (float[3,2] y) <int64[2] s = {3, 2}, float[3] b = {1, 2, 3}> {
        a = Add(x, b)
        y = If(c) <then_branch = t () => (r) { r = Reshape(a, s) },
                   else_branch = e () => (r) { r = Transpose<perm = [1, 0]>(a) }>
    }""").SerializeToString()
    variants = [content[:end] for end in range(len(content))]
    variants += [
        content[:i] + bytes([content[i] ^ bit]) + content[i + 1 :] for i in range(len(content)) for bit in (1, 4, 128)
    ]
    codes = set()
    for variant in variants:
        try:
            intarsia.load(variant, threads=1).run({"x": np.ones((2, 3), np.float32), "c": np.array(True)})
        except intarsia.Error as error:
            codes.add(error.code)
    assert "invalid_model" in codes
    assert "internal" not in codes


def test_ignores_unused_opsets_and_initializers_listed_as_inputs():
    model = make_matmul_model()
    model.opset_import.add(domain="ai.onnx.ml", version=99)
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, WEIGHTS.shape))
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"cat"]))
    assert [info.name for info in load(model).inputs] == ["x"]
    assert_matmul_output(model.SerializeToString())


def test_loads_unsorted_nodes():
    model = parse("g (float x) => (float y) { y = Sub(b, a) b = Mul(a, a) a = Add(x, x) }")
    check_model(model, {"x": np.float32(3)}, np.float32(30))


def test_outputs_can_alias_inputs_constants_and_outputs():
    model = parse("""g (float x, float unused) => (float x, float two, float y, float again) <float two = {2}> {
        y = Mul(x, two)
        again = Identity(y)
    }""")
    check_model(model, {"x": np.float32(3), "unused": np.float32(0)}, *np.float32([3, 2, 6, 6]))


def test_duplicate_output_is_returned_once():
    model = load(parse("g (float[2] x) => (y, y) { y = Neg(x) }"))
    assert [output.name for output in model.outputs] == ["y"]
    assert model.run({"x": [1, 2]})["y"].tolist() == [-1, -2]


def test_extra_outputs_accepts_identity_aliases():
    model = parse("g (float x) => (float y) { a = Neg(x) b = Identity(a) y = Abs(b) }")
    outputs = load(model, extra_outputs=["a", "b"]).run({"x": np.array(3, np.float32)})
    assert {name: value.item() for name, value in outputs.items()} == {"y": 3, "a": -3, "b": -3}


def test_ignores_incorrect_declared_output_shape():
    check_model(
        parse("g (float[N] x) => (float[7,7] y) { y = Neg(x) }"), {"x": np.float32([1, 2])}, np.float32([-1, -2])
    )


@pytest.mark.parametrize(
    "name",
    ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT32", "UINT64"],
)
def test_loads_weights_from_typed_data_fields(name):
    code = getattr(TensorProto, name)
    values = np.array([0, 1, -3, 100]).astype(helper.tensor_dtype_to_np_dtype(code))
    check_model(make_constant_model(helper.make_tensor("w", code, [2, 2], values)), {}, values.reshape(2, 2))


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("code", "values"),
    [
        (TensorProto.INT4, [-8, 7, -1, 0, 3]),
        (TensorProto.UINT4, [15, 0, 8, 1, 9]),
        (TensorProto.INT2, [-2, 1, -1, 0, -2]),
        (TensorProto.UINT2, [3, 0, 2, 1, 3]),
    ],
)
def test_packed_integer_weights(code, values, raw):
    array = np.array(values).astype(helper.tensor_dtype_to_np_dtype(code))
    model = parse("g () => (float[5] y) { y = Cast<to = 1>(w) }")
    model.graph.initializer.append(
        numpy_helper.from_array(array, "w") if raw else helper.make_tensor("w", code, [5], array)
    )
    check_model(model, {}, np.float32(values))


def make_sparse_model(indices, shape=(2, 3)):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return make_constant_model(helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), shape))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(indices):
    check_model(make_sparse_model(indices), {}, np.float32([[0, 5, 0], [0, 0, 7]]))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_sparse_model([1, 6]), "index 6 is out of range"),
        (make_sparse_model([1, 5], (2**20, 2**20)), "exceeds the limit"),
        (
            make_constant_model(TensorProto(name="w", data_type=1, dims=[2**40], float_data=[1])),
            "needs 4398046511104 bytes",
        ),
        (
            make_constant_model(TensorProto(name="w", data_type=7, dims=[2**40], int64_data=[1])),
            "needs 1099511627776 values",
        ),
        (make_constant_model(TensorProto(name="w", data_type=1, dims=[2**40] * 2)), "int64 overflow"),
        (make_constant_model(TensorProto(name="w", data_type=1, dims=[-1])), "negative"),
        (parse("g (float x) => (float y) { a = Neg(y) y = Neg(a) }"), "cycle"),
        (parse("g (float x) => (float y) { y = Neg(x) y = Abs(x) }"), '"y" is produced by more than one node'),
        (parse("g (float x) => (float y) { x = Constant<value_float = 1.0>() y = Abs(x) }"), '"x" is defined twice'),
        (parse("g (float x) => (float y) { y = Neg(z) }"), 'Neg "y": tensor "z" is not defined'),
        (parse("g (float[] x) => (float y) { y = GatherND(x) }"), "input 1 is missing"),
        (parse("g (float x) => (float y) { y, z = Neg(x) }"), "does not produce output 1"),
        (parse('g (float x) => (float y) { y = Elu<alpha = "big">(x) }'), "attribute alpha must be a number"),
        (parse("g (float x) => (float y) { y = Neg(x) }", OPSET + 1), f"newer than {OPSET}"),
        (parse("g (string x) => (string y) { y = Identity(x) }"), 'input "x": string tensors are not supported'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_graph_error_messages(model, message):
    assert_raises_error(message, run, model, {})


@pytest.mark.parametrize("after", ["Neg(b)", "Not(b)"], ids=["inferred", "not inferred"])
def test_error_lists_all_unsupported_operators(after):
    model = parse(f"g (float x) => (float y) {{ a = local.First(x) b = Second(a) c = {after} y = local.Third(c) }}")
    error = assert_raises_error("First", load, model)
    assert error.code == "unsupported"
    assert "Second" in str(error)
    assert "Third" in str(error)
    assert after[:3] not in str(error).split(";")[0]
