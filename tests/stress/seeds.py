"""The seed corpus of each fuzz target, mostly derived from the other tests' models."""

import functools
import hashlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from PIL import ExifTags, Image

from tests.python import small_models
from tests.stress.capture_models import MAX_MODEL_BYTES

sys.path.append(str(Path(small_models.__file__).with_name("onnx_import")))


def save_seeds(contents, directory):
    """Saves each of `contents` that has at most MAX_MODEL_BYTES, and returns the paths."""
    directory.mkdir(parents=True, exist_ok=True)
    files = {
        directory / hashlib.sha1(content).hexdigest(): content
        for content in contents
        if len(content) <= MAX_MODEL_BYTES
    }
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)


@functools.cache
def collect_test_models():
    """Returns the models that the tests load. They cover control flow, state, quantization and rewrite patterns."""
    test_directories = [f"tests/python/{name}" for name in ("onnx_import", "tflite_import", "passes")]
    with tempfile.TemporaryDirectory() as capture_directory:
        options = [
            "-qq",
            "-p",
            "tests.stress.capture_models",
            f"--capture-models={capture_directory}",
            "--ignore-glob=*conformance*",
        ]
        subprocess.run(
            [sys.executable, "-m", "pytest", *options, *test_directories], check=True, stdout=subprocess.DEVNULL
        )
        return [path.read_bytes() for path in sorted(Path(capture_directory).iterdir())]


def is_tflite(model):
    return model[4:8] == b"TFL3"


def make_onnx_seeds():
    """In ONNX's node test cases, all inputs except the first become initializers, so that they are fuzzed too."""
    from onnx_models import with_constants
    from test_conformance import CASES, load_tensors, uses_supported_types

    yield from (model for model in collect_test_models() if not is_tflite(model))
    yield from (small_models.AFFINE, small_models.POWER, small_models.COUNTER)
    yield (small_models.DIGITS / "digits.onnx").read_bytes()
    for case in CASES:
        model = onnx.load(case / "model.onnx")
        if uses_supported_types(model.graph) and "expanded" not in case.name:
            names = [value.name for value in model.graph.input]
            values = load_tensors(case / "test_data_set_0", "input")
            yield with_constants(model, dict(zip(names[1:], values[1:], strict=False))).SerializeToString()


def make_tflite_seeds():
    return filter(is_tflite, collect_test_models())


def make_array_seeds():
    for kind in ("JPEG", "PNG"):
        (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
        Image.new("L", (1, 1)).save(file := io.BytesIO(), kind, exif=tags)
        yield file.getvalue()
    for array in (np.float32(1), np.ones((2, 3), ">i2", order="F"), np.zeros((0, 2), bool)):
        for write in (np.save, np.savez, np.savez_compressed):
            write(file := io.BytesIO(), array)
            yield file.getvalue()


def make_plan_seeds():
    table = "id,lower,upper,size,alignment\n" + "".join(
        f"b{i},{i % 5},{i % 5 + i % 3 + 1},{i * 7},4\n" for i in range(12)
    )
    yield from (table.encode(), table.encode("utf-16"), b'size;"lower";UPPER\r\n4;0;2\r\n8;1;3\r\n')


def make_cache_seeds():
    yield from (bytes([70, 1, 0, mutation]) for mutation in range(4))
