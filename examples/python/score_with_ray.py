"""Scores a directory of images with Ray Data: one model per actor, and one copy of its weights per machine.

pip install "ray[data]" pillow
python examples/python/score_with_ray.py examples/digits/digits.onnx DIRECTORY --cache-dir /tmp/weights > scores.csv

If RAY_ADDRESS is set, that cluster is used. All its machines need access to DIRECTORY, but not to the model file.
"""

import argparse
import csv
import sys
from typing import Any

import numpy as np
from local_ray import ray_session

import intarsia


class Classifier:
    """Ray creates one instance per actor. The model is pickled, and maps its packed weights from `cache_dir`."""

    def __init__(self, model: intarsia.Model, mean: list[float], std: list[float], channels_first: bool) -> None:
        self.model, self.mean, self.std, self.channels_first = model, np.array(mean), np.array(std), channels_first

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        image, output = self.model.inputs[0], self.model.outputs[0]
        pixels = (np.atleast_3d(row["image"]) - self.mean) / self.std
        batch = (pixels.transpose(2, 0, 1) if self.channels_first else pixels)[None]
        scores = output.dequantize(self.model.run({image.name: image.quantize(batch)})[output.name])
        return {"path": row["path"], "class": int(scores.argmax()), "score": float(scores.max())}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write each image's top class and its score as CSV.")
    parser.add_argument("model")
    parser.add_argument("image_directory")
    parser.add_argument("--cache-dir", required=True, help="a directory that each machine can create and write to")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--mean", type=float, nargs="+", default=[0], help="subtracted from pixel values of 0 to 255")
    parser.add_argument("--std", type=float, nargs="+", default=[1], help="the divisor applied after --mean")
    arguments = parser.parse_args()

    # Ray gives each actor one CPU, so each model has one thread.
    model = intarsia.load(arguments.model, threads=1, cache_dir=arguments.cache_dir)
    dims = [size or 224 for size in model.inputs[0].shape or ()][1:]
    channels_first = dims[0] in (1, 3)
    height, width, channels = map(int, np.roll(dims, -1) if channels_first else dims)

    with ray_session():
        import ray.data

        mode = "L" if channels == 1 else "RGB"
        images = ray.data.read_images(arguments.image_directory, size=(height, width), mode=mode, include_paths=True)
        scores = images.map(
            Classifier,
            fn_constructor_args=(model, arguments.mean, arguments.std, channels_first),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=arguments.actors),
        )
        writer = csv.DictWriter(sys.stdout, ["path", "class", "score"])
        writer.writeheader()
        writer.writerows(scores.iter_rows())


if __name__ == "__main__":
    main()
