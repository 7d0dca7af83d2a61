import os
import pickle

import numpy as np
import pytest

import intarsia
from tests.python.small_models import AFFINE, DIGITS, POWER, parse_model

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview])
def test_loads_bytes(wrap):
    np.testing.assert_array_equal(intarsia.load(wrap(AFFINE)).run({"x": X})["y"], 2 * X + 1)


@pytest.mark.parametrize("name", ["a b é 模型.onnx", os.fsdecode(b"not-utf-8-\xff")])
@pytest.mark.parametrize("wrap", [str, lambda path: path])
def test_model_file_is_not_needed_after_load(tmp_path, name, wrap):
    (tmp_path / name).write_bytes(AFFINE)
    model = intarsia.load(wrap(tmp_path / name))
    (tmp_path / name).write_bytes(b"")
    np.testing.assert_array_equal(model.run({"x": X})["y"], 2 * X + 1)


def test_describes_inputs_and_outputs():
    model = intarsia.load(AFFINE)
    assert model.inputs == (intarsia.TensorInfo("x", np.dtype(np.float32), (None, 3), None, ("N", "")),)
    assert [(output.name, output.shape) for output in model.outputs] == [("y", (None, 3))]
    assert repr(model).startswith("<intarsia.Model (x: float32[N,3]) -> (y: float32[")
    assert not model.has_state


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_describes_nodes_and_steps(backend):
    model = intarsia.load(POWER, backends=[backend])
    assert [(node.op, node.backend) for node in model.describe().nodes] == [("MatMul", backend)] * 3
    program = model.describe_program({"x": (8, 8)})
    assert [(step.backend, step.nodes) for step in program.steps] == [(backend, (node,)) for node in range(3)]
    assert program.outputs[0].shape == (8, 8)
    assert program.arenas[0].size >= 2 * 8 * 8 * 4


def test_reprs_are_short_summaries():
    runtime, report = intarsia.Runtime(threads=2), intarsia.RunReport()
    model = runtime.load(DIGITS / "digits.onnx")
    memory = model.working_memory(arena := intarsia.Arena())
    image = memory.import_input("image", np.zeros((1, 1, 8, 8), np.float32))
    model.run({"image": image}, memory=memory, report=report)
    program = model.describe_program()
    for instance, expected_text in [
        (runtime, "threads=2"),
        (model, "'digits.onnx' (image: float32[1,1,8,8])"),
        (memory, f"{memory.nbytes:,} bytes"),
        (arena, f"{arena.nbytes:,} bytes"),
        (image, f"ImportedBuffer {image.id}"),
        (report, f"{len(report.steps)} steps"),
        (model.describe(), "on cpu"),
        (program, f"{len(program.steps)} steps"),
        (program.arenas[0], "by search"),
        (intarsia.Error("disk full", "io"), "Error('disk full', code='io')"),
    ]:
        assert expected_text in repr(instance)
        assert len(repr(instance)) < 120


def test_tensor_info_quantizes_and_dequantizes():
    def make_tensor_info(*quantization):
        return intarsia.TensorInfo("x", np.dtype(np.int8), None, intarsia.Quantization(*quantization), ())

    per_tensor, per_axis = make_tensor_info((0.5,), (-3,), 0), make_tensor_info((1.0, 0.25), (0, 10), 0)
    quantized = per_tensor.quantize([0, 1.3, -1e30, np.inf, np.nan])
    np.testing.assert_array_equal(quantized, np.int8([-3, 0, -128, 127, -3]), strict=True)
    np.testing.assert_array_equal(per_tensor.dequantize(np.int8(127)), np.float32(65), strict=True)
    assert per_axis.quantize([[1, 2], [1, 2]]).tolist() == [[1, 2], [14, 18]]
    assert per_axis.dequantize([[1, 2], [14, 18]]).tolist() == [[1, 2], [1, 2]]
    np.testing.assert_array_equal(intarsia.load(AFFINE).inputs[0].quantize(X.tolist()), X, strict=True)


def test_cache_directory_name_may_be_non_utf8(tmp_path):
    intarsia.load(AFFINE, cache_dir=(directory := tmp_path / os.fsdecode(b"\xff")))
    assert directory.is_dir()


def test_extra_outputs_returns_intermediates():
    outputs = intarsia.load(AFFINE, extra_outputs=["doubled"]).run({"x": X})
    assert list(outputs) == ["y", "doubled"]
    np.testing.assert_array_equal(outputs["doubled"], 2 * X)
    np.testing.assert_array_equal(outputs["y"], 2 * X + 1)


def test_models_share_a_runtime_and_outlive_it():
    runtime = intarsia.Runtime(threads=2)
    assert runtime.threads == 2
    assert {"cpu", "reference"} <= set(runtime.backends)
    first, second = runtime.load(AFFINE), runtime.load(AFFINE)
    del runtime
    np.testing.assert_array_equal(second.run({"x": first.run({"x": X})["y"]})["y"], 4 * X + 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": ["gpu9"]}, "gpu9"),
        ({"backends": "cpu"}, "backends: expected list"),
        ({"precision": "fp3"}, "fp3"),
        ({"threads": -1}, "threads"),
        ({"threads": "2"}, "threads: expected a non-negative integer"),
        ({"cache_dir": 3}, "cache_dir: expected a path"),
        ({"plugins": [3]}, "list of paths"),
        ({"plugins": "one.so"}, "list of paths"),
        ({"plugins": ["/missing/plugin.so"]}, "/missing/plugin.so"),
        ({"memory_strategy": "best"}, "best.*greedy"),
        ({"memory_strategy": 3}, "pack method"),
        ({"extra_outputs": ["tripled"]}, "tripled"),
        ({"color": "red"}, 'unknown option "color"'),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(intarsia.Error, match=message):
        intarsia.load(AFFINE, **options)


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("/missing/model.onnx", "io"),
        ((DIGITS / "digits.onnx").read_bytes()[:9000], "invalid_model"),
        (parse_model("g (float[1] x) => (float[1] y) { y = com.example.Unheard(x) }"), "unsupported"),
        (None, "invalid_argument"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_have_codes_and_are_picklable(source, code):
    with pytest.raises(intarsia.Error) as raised:
        intarsia.load(source)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == (code, str(raised.value))
