"""Classifies an image with any ONNX or TFLite classifier, float or quantized.

python examples/python/classify_image.py examples/digits/digits.onnx examples/digits/seven.png
python examples/python/classify_image.py resnet.onnx cat.jpg --mean 123.7 116.3 103.5 --std 58.4 57.1 57.4
"""

import argparse

import numpy as np
from PIL import Image, ImageOps

import intarsia


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the top 3 classes for an image.")
    parser.add_argument("model")
    parser.add_argument("image")
    parser.add_argument("--mean", type=float, nargs="+", default=[0], help="subtracted from pixel values of 0 to 255")
    parser.add_argument("--std", type=float, nargs="+", default=[1], help="the divisor applied after --mean")
    arguments = parser.parse_args()

    model = intarsia.load(arguments.model)
    image_input, scores_output = model.inputs[0], model.outputs[0]
    if image_input.shape is None or len(image_input.shape) != 4:
        parser.error(f"expected an image input of rank 4, got {image_input}")

    # ONNX models usually put the channels first, and TFLite models last. A dynamic dimension is None.
    dims = [size or 224 for size in image_input.shape[1:]]
    channels_first = dims[0] in (1, 3)
    height, width, channels = np.roll(dims, -1) if channels_first else dims

    with Image.open(arguments.image) as image:
        resized = ImageOps.exif_transpose(image).convert("L" if channels == 1 else "RGB").resize((width, height))
    pixels = (np.atleast_3d(np.asarray(resized)) - np.array(arguments.mean)) / arguments.std
    batch = (pixels.transpose(2, 0, 1) if channels_first else pixels)[None]

    # For a float model, `quantize` only casts and `dequantize` does nothing.
    outputs = model.run({image_input.name: image_input.quantize(batch)})
    scores = scores_output.dequantize(outputs[scores_output.name]).ravel()
    for index in np.argsort(-scores)[:3]:
        print(index, f"{scores[index]:.4f}")


if __name__ == "__main__":
    main()
