import io
import shlex

import numpy as np
import pytest
from PIL import Image

from tests.python.small_models import AFFINE, COUNTER, DIGITS, SUM_AND_DIFFERENCE, make_identity_model, parse_model

DIGIT = np.zeros((1, 1, 8, 8), np.float32)
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8))


def serialize(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


MODEL = (DIGITS / "digits.onnx").read_bytes()
NPY = serialize(np.save, DIGIT)
NPZ = serialize(np.savez, image=DIGIT)
FILES = {
    "digits.onnx": MODEL,
    "affine.onnx": AFFINE,
    "counter.onnx": COUNTER,
    "index.onnx": make_identity_model("int64[1]"),
    "pair.onnx": SUM_AND_DIFFERENCE,
    "cut.onnx": MODEL[: len(MODEL) // 2],
    "empty": b"",
    "pointer.onnx": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 42\n",
    "page.onnx": b"<!DOCTYPE html>\n<html><body>Not found</body></html>",
    "custom_ops.onnx": parse_model(
        "g (float[1] x) => (float[1] y) { t = com.example.Warp(x)\n y = com.example.Weave(t) }"
    ),
    "valid.npy": NPY,
    "double.npy": serialize(np.save, DIGIT.astype(np.float64)),
    "wide.npy": serialize(np.save, np.zeros((1, 1, 8, 9), np.float32)),
    "small.npy": serialize(np.save, np.zeros((5, 5), np.uint8)),
    "text.npy": serialize(np.save, np.array(["a"])),
    "truncated.npy": NPY[:-1],
    "stub.npy": NPY[:30],
    "negative.npy": NPY.replace(b"(1, 1,", b"(-1,1,"),
    "huge.npy": NPY.replace(b"(1, 1, 8, 8), }" + b" " * 20, b"(99999999999, 99999999999, 8, 8), }"),
    "other.npz": serialize(np.savez, photo=DIGIT),
    "truncated.npz": NPZ[:-30],
    "flipped.npz": NPZ[:300] + b"\1" + NPZ[301:],
    "valid.png": serialize(NOISE.save, "PNG"),
    **{f"truncated.{kind}": serialize(NOISE.save, kind)[:1000] for kind in ("png", "jpeg", "bmp")},
    "image.gif": serialize(NOISE.save, "GIF"),
    "invalid.pb": b"\xff" * 20,
    "two.txt": b"yes\nno\n",
}


@pytest.mark.parametrize(
    ("arguments", "expected_substrings"),
    [
        ("run missing.onnx -i valid.npy", ["missing.onnx", "No such file"]),
        ("inspect .", ["the path is a directory"]),
        ("inspect cut.onnx", ["cut.onnx", "is truncated"]),
        ("inspect empty", ["is empty"]),
        ("inspect pointer.onnx", ["Git LFS"]),
        ("inspect page.onnx", ["web page"]),
        ("inspect custom_ops.onnx", ["Warp", "Weave"]),
        ("run digits.onnx", ['"image"']),
        ("run digits.onnx -i photo=valid.npy", ['no input "photo"', '"image" float32[1,1,8,8]']),
        ("run digits.onnx -i other.npz", ['no input "photo"']),
        ("run digits.onnx -i double.npy", ['"image"', "float32", "float64"]),
        ("run digits.onnx -i wide.npy", ['"image"', "[1,1,8,8]", "[1,1,8,9]"]),
        ("run digits.onnx -i small.npy", ['"image"', "uint8[5,5]"]),
        ("run pair.onnx -i a=1 b=1 valid.npy", ["already has a value"]),
        ("run digits.onnx -i valid.npy -o out.json", ["not .json", "--json"]),
        ("run index.onnx -i x=7 --top 1", ["require a score output", "int64[1]"]),
        ("run counter.onnx -i n=2.5", ['"n"', "not an integer"]),
        ("run digits.onnx -i image=valid.npy image=valid.npy", ["more than once"]),
        ("run digits.onnx -i missing.npy", ["missing.npy", "No such file"]),
        ("run digits.onnx -i empty", ["is empty"]),
        ("run digits.onnx -i text.npy", ["text.npy", "<U1"]),
        ("run digits.onnx -i truncated.npy", ["truncated.npy", "is truncated"]),
        ("run digits.onnx -i stub.npy", ["header"]),
        ("run digits.onnx -i negative.npy", ["header"]),
        ("run digits.onnx -i huge.npy", ["huge.npy"]),
        ("run digits.onnx -i truncated.npz", ["truncated.npz", "is truncated"]),
        ("run digits.onnx -i flipped.npz", ["image.npy", "corrupt"]),
        ("run digits.onnx -i invalid.pb", ["invalid.pb"]),
        *(
            (f"run digits.onnx -i truncated.{kind}", [f"truncated.{kind}", "cannot decode"])
            for kind in ("png", "jpeg", "bmp")
        ),
        ("run digits.onnx -i image.gif", ["PNG, JPEG or BMP"]),
        ("run affine.onnx -i valid.png", ["is not a single-image shape"]),
        ("run digits.onnx -i valid.png --mean 1,2,3", ["3 values", "1 channel"]),
        ("run digits.onnx -i valid.png --std 0", ["--std"]),
        ("run digits.onnx -i valid.npy --mean 1", ["apply to images"]),
        ("run digits.onnx -i valid.npy --labels two.txt", ["2 labels", "10 classes"]),
        ("run digits.onnx -i valid.npy -o missing/out.npz", ["cannot write missing/out.npz"]),
        ("run digits.onnx -i valid.npy --backends gpu9", ["gpu9", "cpu"]),
        ("run digits.onnx -i valid.npy --tensor nothing", ["nothing"]),
        ("run pair.onnx -i a=1 b=1 -o out.npy", ["2 outputs"]),
        ("inspect affine.onnx --shape 2,three", ["2,three"]),
        ("inspect affine.onnx --shape 2,4", ["[2,4]"]),
        ("compare digits.onnx --backends cpu", ["expected 2 backends", "got 1"]),
    ],
)
def test_failure_prints_one_error_and_exits_with_status_1(run_cli, tmp_path, arguments, expected_substrings):
    for name, contents in FILES.items():
        (tmp_path / name).write_bytes(contents)
    completed = run_cli(*shlex.split(arguments), status=1)
    assert completed.stdout == ""
    assert completed.stderr.startswith("error: ")
    assert completed.stderr.count("error: ") == 1
    for substring in expected_substrings:
        assert substring in completed.stderr


@pytest.mark.parametrize("arguments", ["", "walk", "run", "run m.onnx --top 0", "inspect m.onnx --color"])
def test_usage_error_exits_with_status_2(run_cli, arguments):
    completed = run_cli(*arguments.split(), status=2)
    assert completed.stdout == ""
    assert "--help" in completed.stderr
