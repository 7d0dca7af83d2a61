"""Checks the published outputs of trained ONNX models, on real inputs."""

import wave

import numpy as np
import onnx
import pytest

import intarsia
from bench.accuracy import compute_relative_error

IMAGENET = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]


def read_wav_samples(path):
    with wave.open(str(path)) as wav_file:
        return np.frombuffer(wav_file.readframes(wav_file.getnframes()), "<i2").astype(np.float32) / 32768


@pytest.mark.parametrize("digit", range(10))
@pytest.mark.parametrize("extension", ["png", "npy"])
def test_mnist_classifies_digit(run_cli, find_file, digit, extension):
    completed = run_cli(
        "run", find_file("mnist_cntk.onnx"), "-i", find_file(f"inputs/digits/{digit}.{extension}"), "--top", 1
    )
    assert completed.stdout.startswith(f"{digit} ")
    assert completed.stdout.count("\n") == 1


@pytest.mark.parametrize("index", range(3))
def test_mnist_matches_published_outputs(run_cli, find_file, tmp_path, index):
    run_cli(
        "run", find_file("mnist_cntk.onnx"), "-i", find_file(f"inputs/mnist_cntk/input_{index}.pb"), "-o", "out.npy"
    )
    expected = onnx.numpy_helper.to_array(onnx.load_tensor(find_file(f"inputs/mnist_cntk/output_{index}.pb")))
    assert compute_relative_error(np.load(tmp_path / "out.npy"), expected) < 1e-4


def test_shufflenet_classifies_cheeseburger(run_cli, find_file):
    model, image = find_file("shufflenet_v2_int8_qop.onnx"), find_file("inputs/images/burger-224.png")
    completed = run_cli(
        "run", model, "-i", image, *IMAGENET, "--top", 1, "--labels", find_file("inputs/labels/imagenet_labels.txt")
    )
    assert completed.stdout.startswith("933 ")
    assert completed.stdout.endswith(" cheeseburger\n")


def test_fastestdet_detects_cat(run_cli, find_file, tmp_path):
    run_cli(
        "run",
        find_file("fastestdet.onnx"),
        "-i",
        find_file("inputs/images/cat.bmp"),
        "--bgr",
        "--std",
        255,
        "-o",
        "out.npy",
    )
    feature_map = np.load(tmp_path / "out.npy")[0]
    scores = (feature_map[0] ** 0.6 * feature_map[5:] ** 0.4).max(axis=(1, 2))
    assert scores.argmax() == 15
    assert scores.max() == pytest.approx(0.77, abs=0.02)  # The published score used a different resize filter.


@pytest.mark.parametrize(("kind", "index"), [("png", 133), ("html", 71), ("markdown", 100)])
def test_magika_classifies_file_type(run_cli, find_file, kind, index):
    completed = run_cli(
        "run", find_file("magika_filetype.onnx"), "-i", find_file(f"inputs/magika/{kind}.npy"), "--top", 1
    )
    assert completed.stdout.startswith(f"{index} ")


@pytest.mark.parametrize(("clip_name", "peak"), [("yes", 1.0), ("no", 0.996), ("silence", 0.012), ("noise", 0.020)])
def test_silero_detects_speech(find_file, clip_name, peak):
    model = intarsia.load(find_file("silero_vad.onnx"))
    samples = np.pad(read_wav_samples(find_file(f"inputs/audio/{clip_name}.wav")), (64, 0))
    state, probabilities = np.zeros((2, 1, 128), np.float32), []
    for window in np.lib.stride_tricks.sliding_window_view(samples, 64 + 512)[::512]:
        probability, state = model.run({"input": window[None], "state": state, "sr": 16000}).values()
        probabilities.append(probability.item())
    assert max(probabilities) == pytest.approx(peak, abs=1e-3)


def test_gtcrn_removes_noise(find_file):
    model = intarsia.load(find_file("gtcrn_stream.onnx"))
    noisy, expected = (
        read_wav_samples(find_file("inputs/gtcrn/mix.wav")),
        read_wav_samples(find_file("inputs/gtcrn/enh.wav")),
    )
    window = np.sqrt(np.hanning(513)[:-1]).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(noisy, 256, "reflect"), 512)[::256]
    caches = {info.name: np.zeros(info.shape, np.float32) for info in model.inputs[1:]}
    cleaned = np.zeros(256 * (len(frames) + 1))
    for index, frame in enumerate(frames):
        spectrum = np.fft.rfft(frame * window).astype(np.complex64).view(np.float32).reshape(1, 257, 1, 2)
        enhanced, *states = model.run({model.inputs[0].name: spectrum} | caches).values()
        caches = dict(zip(caches, states, strict=True))
        cleaned[256 * index :][:512] += np.fft.irfft(enhanced.reshape(-1).view(np.complex64)) * window
    # The published file is rounded to 16 bits.
    assert compute_relative_error(cleaned[256:][: len(expected)], expected) < 1e-3
