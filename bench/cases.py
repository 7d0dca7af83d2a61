"""Finds models in files and directories, and generates inputs for them."""

import argparse
import fnmatch
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import intarsia

Arrays = dict[str, NDArray[Any]]

# Grace Hopper, by the U.S. Navy (public domain). It shows a person and a face, so detectors respond to it.
SAMPLE_IMAGE_PATH = Path(__file__).with_name("photograph.jpg")
# The build directory that `intarsia` was imported from. It also contains the CLI and the kernel benchmarks.
BUILD_DIRECTORY = Path(intarsia.__file__).parents[2]
DEFAULT_IMAGE_SIZE = 224
DEFAULT_SEQUENCE_LENGTH = 32
NEAR_ZERO_THRESHOLD = 1e-3


@dataclass(frozen=True)
class Case:
    """A model file, with its settings from the nearest manifest.json."""

    name: str
    path: Path
    shapes: dict[str, list[int]] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    signature: str | None = None
    free_shape: list[int] | None = None  # Overrides `shapes` for every input that has a dynamic dimension.

    def load(self, **options: Any) -> intarsia.Model:
        return intarsia.load(self.path, signature=self.signature, **options)


def make_case(path: Path) -> Case:
    for directory in path.absolute().parents:
        if (manifest := directory / "manifest.json").is_file():
            file = path.absolute().relative_to(directory)
            entry: dict[str, Any] = next((e for e in json.loads(manifest.read_text()) if Path(e["file"]) == file), {})
            name = file.with_suffix("").as_posix()
            return Case(name, path, entry.get("shapes", {}), entry.get("values", {}), entry.get("signature"))
    return Case(path.stem, path)


def find_cases(paths: Iterable[Path], only: Sequence[str] = ()) -> list[Case]:
    """Returns the models in or under `paths`. If `only` is not empty, a path must contain one of its patterns."""
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    models = [file for file in files if file.suffix in (".onnx", ".tflite")]
    return [make_case(m) for m in models if not only or any(fnmatch.fnmatch(str(m), f"*{p}*") for p in only)]


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, help="model files or directories; a manifest.json sets shapes and values")
    add("-k", "--only", type=lambda text: text.split(","), default=[], help="select paths by pattern, such as a,b*c")


def select_cases(arguments: argparse.Namespace) -> list[Case]:
    return find_cases(arguments.paths, arguments.only) or sys.exit("found no .onnx or .tflite file")


def find_channel_axis(shape: Sequence[int | None]) -> int | None:
    """Returns the channel axis of an NCHW or NHWC image batch, or None if `shape` does not look like one."""
    if len(shape) != 4:
        return None
    for channels in (3, 1):
        for axis, spatial_dims in ((1, shape[2:]), (3, shape[1:3])):
            if shape[axis] == channels and all(size is None or size >= 16 for size in spatial_dims):
                return axis
    return None


def make_image_batch(shape: Sequence[int]) -> NDArray[np.uint8]:
    """Returns the sample image in the size and layout of `shape`, with an inset copy for small-object detectors."""
    channels_first = find_channel_axis(shape) == 1
    height, width, channels = (shape[2], shape[3], shape[1]) if channels_first else shape[1:]
    with Image.open(SAMPLE_IMAGE_PATH) as image:
        resized = image.convert("RGB" if channels == 3 else "L").resize((width, height), Image.Resampling.BILINEAR)
    resized.paste(resized.reduce(5))
    pixels = np.asarray(resized).reshape(height, width, channels)
    return np.broadcast_to(pixels.transpose(2, 0, 1) if channels_first else pixels, shape).copy()


def resolve_input_shape(case: Case, info: intarsia.TensorInfo) -> list[int]:
    if case.free_shape and (info.shape is None or None in info.shape):
        return case.free_shape
    if info.name in case.shapes:
        return case.shapes[info.name]
    declared = info.shape or ()
    default_size = DEFAULT_SEQUENCE_LENGTH if find_channel_axis(declared) is None else DEFAULT_IMAGE_SIZE
    return [size if size is not None else default_size if axis else 1 for axis, size in enumerate(declared)]


def make_input(
    case: Case, info: intarsia.TensorInfo, random: np.random.Generator, max_pixel_value: float
) -> NDArray[Any]:
    shape = resolve_input_shape(case, info)
    is_integer = info.dtype.kind in "iu"
    if info.name in case.values:
        return np.full(shape, case.values[info.name], info.dtype)
    if find_channel_axis(shape) is not None:
        pixels = make_image_batch(shape)
        if is_integer and info.dtype.itemsize == 1:
            return (pixels.astype(np.int16) + np.iinfo(info.dtype).min).astype(info.dtype)
        return info.quantize(pixels * (max_pixel_value / 255))
    if info.quantization is not None:
        limits = np.iinfo(info.dtype)
        return random.integers(limits.min // 2, limits.max // 2, shape).astype(info.dtype)
    if is_integer or info.dtype.kind == "b":
        # Small enough to be a token in any vocabulary.
        return random.integers(0, 100, shape).astype(info.dtype)
    return random.normal(0, 0.3, shape).astype(info.dtype)


def make_inputs(case: Case, model: intarsia.Model) -> Arrays:
    """Returns the sample image for each input with an image shape, and seeded noise for the others.

    Model files do not declare a pixel range. [0, 1] is used, unless [0, 255] produces fewer near-zero outputs.
    """

    def make_scaled_inputs(max_pixel_value: float) -> Arrays:
        random = np.random.default_rng(0)
        return {info.name: make_input(case, info, random, max_pixel_value) for info in model.inputs}

    def count_near_zero_outputs(inputs: Arrays) -> int:
        outputs = model.run(inputs, memory=model.working_memory())
        return sum(
            bool((np.abs(info.dequantize(outputs[info.name])) < NEAR_ZERO_THRESHOLD).all()) for info in model.outputs
        )

    unit_range_inputs = make_scaled_inputs(1)
    if not (near_zero_count := count_near_zero_outputs(unit_range_inputs)):
        return unit_range_inputs
    byte_range_inputs = make_scaled_inputs(255)
    return byte_range_inputs if count_near_zero_outputs(byte_range_inputs) < near_zero_count else unit_range_inputs
