"""Checks the published outputs of trained TFLite models, on real inputs."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from test_onnx_golden_outputs import read_wav_samples

import intarsia
from bench.accuracy import compute_relative_error


def run_model(path, array):
    model = intarsia.load(path)
    (info,) = model.inputs
    return list(model.run({info.name: array.reshape([size or 1 for size in info.shape])}).values())


def load_pixels(path, mode, size):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode).resize((size, size), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("digit", range(10))
def test_mnist_lstm_classifies_digit(find_file, digit):
    pixels = load_pixels(find_file(f"inputs/digits/{digit}.png"), "L", 28) / np.float32(255)
    assert run_model(find_file("mnist_lstm_f32.tflite"), pixels)[0].argmax() == digit


# The published outputs have LiteRT's rounding. 1 LSB in a keyword spotter logit is 8 LSB in a probability.
@pytest.mark.parametrize(("name", "max_lsb_error"), [("kws_dscnn_int16x8", 8), ("dtln_lstm_int8", 2)])
def test_quantized_model_matches_published_outputs(find_file, name, max_lsb_error):
    (actual,) = run_model(find_file(f"{name}.tflite"), np.load(find_file(f"inputs/{name}/input.npy")))
    expected = np.load(find_file(f"inputs/{name}/output.npy"))
    np.testing.assert_allclose(actual.ravel().astype(int), expected.ravel(), 0, max_lsb_error)


def test_ssd_detects_three_cats_and_one_dog(find_file):
    pixels = load_pixels(find_file("inputs/images/cats_and_dogs.jpg"), "RGB", 300)
    _, classes, _, _ = run_model(find_file("ssd_mobilenet_v1_uint8.tflite"), pixels)
    cat, dog = 16, 17
    assert sorted(classes[0, :4]) == [cat, cat, cat, dog]


def test_deeplab_segments_bird(find_file):
    (labels,) = run_model(
        find_file("deeplab_v3_uint8.tflite"), load_pixels(find_file("inputs/images/bird_segmentation.bmp"), "RGB", 513)
    )
    bird, expected = labels[0] == 3, load_pixels(find_file("inputs/images/bird_segmentation_mask.bmp"), "L", 513) > 1
    assert (bird & expected).sum() / (bird | expected).sum() > 0.8


def test_person_detector_reports_no_person(find_file):
    pixels = load_pixels(find_file("inputs/images/no_person.bmp"), "L", 96)
    assert run_model(find_file("person_detect_int8.tflite"), (pixels ^ 128).view(np.int8))[0].argmax() == 0


def test_yamnet_classifies_speech(find_file):
    assert (
        run_model(find_file("yamnet_int8.tflite"), read_wav_samples(find_file("inputs/audio/speech.wav"))[:15600])[
            0
        ].argmax()
        == 0
    )


def test_lyra_encodes_and_decodes_stream(find_file):
    """Covers state carried across runs, and both signatures of one file."""
    path, codec = find_file("lyra_encoder.tflite"), find_file("lyra_quantizer.tflite")
    encoder, baseline = intarsia.load(path, signature="serving_default"), Interpreter(str(path)).get_signature_runner()
    frames = [
        {encoder.inputs[0].name: frame}
        for frame in read_wav_samples(find_file("inputs/audio/speech.wav"))[:9600].reshape(-1, 1, 320)
    ]
    features, expected = (
        np.stack([next(iter(step(frame).values())) for frame in frames])
        for step in (encoder.run, lambda frame: baseline(**frame))
    )
    assert compute_relative_error(features, expected) < 0.1

    interpreter = Interpreter(str(codec))
    inputs = {"input_frames": expected[-1], "num_quantizers": np.array(46, np.int32)}
    codes = intarsia.load(codec, signature="encode").run(inputs)
    np.testing.assert_equal(codes, interpreter.get_signature_runner("encode")(**inputs))
    inputs = {"encoding_indices": codes["output_0"]}
    (decoded,) = intarsia.load(codec, signature="decode").run(inputs).values()
    assert compute_relative_error(decoded, interpreter.get_signature_runner("decode")(**inputs)["output_0"]) < 1e-4
