import wave

import numpy as np
import pytest
from PIL import Image

from tests.python.scripts import run_example
from tests.python.small_models import DIGITS
from tests.python.small_tflite import FRAME, make_quantized_classifier, make_recurrent_codec
from tests.python.tflite_import.tflite_models import litert


def test_classify_image_recognizes_digit():
    top_class, score = run_example("classify_image", DIGITS / "digits.onnx", DIGITS / "seven.png").split()[:2]
    assert top_class == "7"
    assert float(score) > 0.9


def test_classify_image_accepts_quantized_channels_last_model(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(make_quantized_classifier())
    pixels = np.random.default_rng(0).integers(1, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "noise.png")
    top_class, score = run_example("classify_image", path, tmp_path / "noise.png", "--mean", 128, "--std", 128).split()[
        :2
    ]
    ((quantized,),) = litert(path.read_bytes(), [[(pixels[None].astype(int) - 129).astype(np.int8)]])
    assert int(top_class) == quantized.argmax()
    assert float(score) == pytest.approx((int(quantized.max()) - 3) * 0.1, abs=0.11)


def test_audio_streams_match_independent_runs(tmp_path):
    (path := tmp_path / "codec.tflite").write_bytes(make_recurrent_codec())
    random = np.random.default_rng(0)
    streams = {tmp_path / f"{n}.wav": random.integers(-30000, 30000, (n, 1, FRAME), np.int16) for n in (40, 3, 25, 41)}
    for name, samples in streams.items():
        with wave.open(str(name), "wb") as wav_file:
            wav_file.setparams((1, 2, 16000, 0, "NONE", ""))
            wav_file.writeframes(samples.tobytes())
    assert "3.wav: 3 frames" in run_example("audio_streams", path, *streams, "-o", tmp_path / "out.npz")
    for actual, samples in zip(np.load(tmp_path / "out.npz").values(), streams.values(), strict=True):
        expected = litert(path.read_bytes(), [[frame / np.float32(32768)] for frame in samples])
        np.testing.assert_allclose(actual, np.concatenate(expected), atol=1e-5)
