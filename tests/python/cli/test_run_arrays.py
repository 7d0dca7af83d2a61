import json

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.python.small_models import AFFINE, COUNTER, SUM_AND_DIFFERENCE, make_identity_model, parse_model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A[::-1] * 10


@pytest.fixture(autouse=True)
def arrays(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)


@pytest.mark.parametrize("name", ["float16", "float", "double", "bool", "int8", "uint16", "int32", "uint64"])
@pytest.mark.parametrize(("byte_order", "order", "version"), [("<", "C", (1, 0)), (">", "F", (2, 0))])
def test_reads_npy_of_any_dtype_and_order(run_and_load_outputs, tmp_path, name, byte_order, order, version):
    x = np.arange(24).reshape(2, 3, 4).astype("float32" if name == "float" else name)
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, x.astype(x.dtype.newbyteorder(byte_order), order), version)
    np.testing.assert_array_equal(
        run_and_load_outputs(make_identity_model(f"{name}[2,3,4]"), "-i", "x.npy")["y"], x, strict=True
    )


@pytest.mark.parametrize(("declared", "shape"), [("float", ()), ("float[N]", (0,)), ("float[N]", (70000,))])
def test_reads_scalar_empty_and_large_arrays(run_and_load_outputs, tmp_path, declared, shape):
    x = np.array(np.random.default_rng(0).normal(size=shape), np.float32)
    np.savez_compressed(tmp_path / "x.npz", x=x)
    np.testing.assert_array_equal(
        run_and_load_outputs(make_identity_model(declared), "-i", "x.npz")["y"], x, strict=True
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "a.npy b.npy",
        "a.npy -i b.npy",
        "b=b.npy a=a.npy",
        "b.npy a=a.npy",
        "named.npz",
        "deflated.npz",
        "unnamed.npz",
        "a=named.npz b=deflated.npz",
        "B.PB a=a.npy",
        "B.PB a.npy",
        "seed=1.npy b.npy",
        "a=seed=1.npy b.npy",
    ],
)
def test_files_are_matched_to_inputs(run_and_load_outputs, tmp_path, arguments):
    np.savez(tmp_path / "named.npz", b=B, a=A)
    np.savez_compressed(tmp_path / "deflated.npz", b=B, a=A)
    np.savez(tmp_path / "unnamed.npz", A, B)
    np.save(tmp_path / "seed=1.npy", A)
    (tmp_path / "B.PB").write_bytes(onnx.numpy_helper.from_array(B, "b").SerializeToString())
    outputs = run_and_load_outputs(SUM_AND_DIFFERENCE, "-i", *arguments.split())
    np.testing.assert_array_equal([outputs["sum"], outputs["difference"]], [A + B, A - B])


def test_scalar_argument_fills_input(run_and_load_outputs):
    np.testing.assert_array_equal(run_and_load_outputs(SUM_AND_DIFFERENCE, "-i", "a.npy", "b=-2.5")["sum"], A - 2.5)
    assert run_and_load_outputs(AFFINE, "-i", "x=1", "--shape", "2,3")["y"].tolist() == [[3] * 3] * 2


def test_bfloat16_is_saved_as_float32(run_and_load_outputs):
    np.testing.assert_array_equal(
        run_and_load_outputs(make_identity_model("bfloat16[2]"), "-i", "x=1.5")["y"], np.float32([1.5] * 2), strict=True
    )


def test_tensor_option_returns_intermediate(run_and_load_outputs):
    np.testing.assert_array_equal(run_and_load_outputs(AFFINE, "-i", "a.npy", "--tensor", "doubled")["doubled"], 2 * A)


def test_prints_values_to_stdout_and_diagnostics_to_stderr(run_cli, write_model):
    completed = run_cli("run", write_model(AFFINE), "-i", "a.npy")
    assert completed.stdout == "y float32[2,3] 1 3 5 7 9 11\n"
    assert "working memory" in completed.stderr


@pytest.mark.parametrize(
    ("declared", "x", "values"),
    [
        ("float[4]", np.float32([0.1, np.nan, -np.inf, 1e30]), [0.1, None, None, 1e30]),
        ("int64[1,2]", np.int64([[2**63 - 1, -3]]), [2**63 - 1, -3]),
        ("float16[N]", np.float16([]), []),
    ],
)
def test_json_values_round_trip_exactly(run_cli, write_model, tmp_path, declared, x, values):
    np.save(tmp_path / "x.npy", x)
    completed = run_cli("run", write_model(make_identity_model(declared)), "-i", "x.npy", "--json")
    assert json.loads(completed.stdout) == {
        "outputs": {"y": {"dtype": x.dtype.name, "shape": [*x.shape], "values": values}}
    }


def test_top_sorts_each_row(run_cli, write_model, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[0.5, np.nan, 2], [1, 1, -3]]))
    completed = run_cli("run", write_model(make_identity_model("float[2,3]")), "-i", "x.npy", "--top", 2)
    assert completed.stdout == "2 2\n0 0.5\n\n0 1\n1 1\n"


@pytest.mark.parametrize(
    "labels",
    [
        "ant\nbee\ncafé au lait".encode(),
        "ant\r\nbee\r\ncafé au lait\r\n".encode("utf-8-sig"),
        "ant\r\nbee\r\ncafé au lait\r\n".encode("utf-16"),
        "ant\rbee\rcafé au lait\r".encode(),
        "\n ant\u00a0\n\nbee\t\ncafé au lait\n\n\n".encode(),
        "background\nant\nbee\ncafé au lait\n".encode(),
    ],
)
def test_reads_label_file_encodings_and_line_endings(run_cli, write_model, tmp_path, labels):
    (tmp_path / "labels.txt").write_bytes(labels)
    np.save(tmp_path / "x.npy", A[:1])
    completed = run_cli("run", write_model(AFFINE), "-i", "x.npy", "--top", 9, "--labels", "labels.txt")
    assert completed.stdout == "2 5 café au lait\n1 3 bee\n0 1 ant\n"


def test_top_selects_single_row_score_output(run_cli, write_model):
    model = parse_model("""g (float[2,3] x) => (float[2,3] map, float[1,3] scores) <int64[1] axes = {0}> {
        map = Neg(x)
        scores = ReduceSum(x, axes)
    }""")
    assert run_cli("run", write_model(model), "-i", "a.npy", "--top", 1).stdout == "2 7\n"


@pytest.mark.parametrize("name", ["zeros.npy", "zeros.npz", "zeros.png"])
def test_input_limit_applies_to_decoded_size(run_cli, write_model, tmp_path, name):
    zeros = np.zeros((1, 1, 100, 100), np.float32)
    np.save(tmp_path / "zeros.npy", zeros)
    np.savez_compressed(tmp_path / "zeros.npz", zeros)
    Image.new("L", (100, 100)).save(tmp_path / "zeros.png")
    arguments = ("run", write_model(make_identity_model("float[1,1,100,100]")), "-i", name, "--max-input")
    run_cli(*arguments, "40KiB")
    assert 'exceeds the limit "input"' in run_cli(*arguments, "39KiB", status=1).stderr


def test_timeout_stops_infinite_loop(run_cli, write_model):
    completed = run_cli("run", write_model(COUNTER), "-i", f"n={2**62}", "--timeout", 0.05, status=1)
    assert "exceeded its deadline" in completed.stderr
