import json
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers
from PIL import Image

from tests.python.tflite_import.tflite_models import Tensor, const, one_operator, result

PIXELS = np.uint8([[0, 100, 128, 255]] * 4)


def make_flatten_model(dtype, scale, zero_point):
    """Returns a model that reshapes a quantized 4x4 image to a row of 16 values."""
    image, row = (Tensor(np.zeros(s, dtype), scales=(scale,), zero_point=zero_point) for s in ((1, 4, 4, 1), (1, 16)))
    return one_operator("RESHAPE", [image, const([1, 16])], [row])[0].bytes()


def test_floats_are_quantized_and_outputs_dequantized(run_and_load_outputs, tmp_path):
    model = make_flatten_model(np.int8, 0.5, -10)
    np.save(tmp_path / "x.npy", np.tile([-100, -0.3, 1.25, 100], 4).reshape(1, 4, 4, 1))
    (dequantized,) = run_and_load_outputs(model, "-i", "x.npy").values()
    np.testing.assert_array_equal(dequantized, np.float32([[-59, -0.5, 1, 68.5] * 4]), strict=True)
    (quantized,) = run_and_load_outputs(model, "-i", "x.npy", "--raw").values()
    np.testing.assert_array_equal(quantized, np.int8([[-128, -11, -8, 127] * 4]), strict=True)


@pytest.mark.parametrize(
    ("dtype", "options", "expected"),
    [
        (np.uint8, "", [0, 100, 128, 255]),
        (np.int8, "", [-128, -28, 0, 127]),
        (np.int8, "--mean 128 --std 8", [-61, -11, 3, 67]),
    ],
)
def test_pixels_map_to_full_range_unless_normalized(run_and_load_outputs, tmp_path, dtype, options, expected):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    (quantized,) = run_and_load_outputs(
        make_flatten_model(dtype, 0.25, 3), "-i", "x.png", "--raw", *options.split()
    ).values()
    np.testing.assert_array_equal(quantized, dtype([expected * 4]), strict=True)


def test_top_uses_labels_embedded_in_model(run_cli, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    (tmp_path / "model.tflite").write_bytes(make_flatten_model(np.uint8, 0.25, 3))
    with zipfile.ZipFile(tmp_path / "model.tflite", "a") as archive:
        archive.writestr("vocabulary.txt", "only\ntwo\n")
        archive.writestr("labels.txt", "\n".join("abcdefghijklmnop"))
    assert run_cli("run", "model.tflite", "-i", "x.png", "--top", 1).stdout == "3 63 d\n"
    assert run_cli("run", "model.tflite", "-i", "x.png").stdout.split()[2::3] == list("dhlpc")


def test_detector_prints_labeled_objects(run_cli, tmp_path):
    options = {"num_classes": 2, "max_detections": 4, "max_classes_per_detection": 1, "nms_iou_threshold": 0.5}
    options |= {"nms_score_threshold": 0.2} | {f"{axis}_scale": 1.0 for axis in "yxhw"}
    anchors = const([[0.25, 0.25, 0.5, 0.5], [0.75, 0.5, 0.5, 1.0]])
    scores = np.float32([[[0, 0.5, 0], [0, 0, 0.75]]])
    inputs = [const(np.zeros((1, 2, 4), np.float32)), scores, anchors]
    writer, _ = one_operator("TFLite_Detection_PostProcess", inputs, [result()] * 4, bytes(flexbuffers.Dumps(options)))
    writer.graph.outputs.reverse()
    (tmp_path / "model.tflite").write_bytes(writer.bytes())
    with zipfile.ZipFile(tmp_path / "model.tflite", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labelmap.txt", "???\ncat\ndog\n")
    np.save(tmp_path / "scores.npy", scores)
    completed = run_cli("run", "model.tflite", "-i", "scores.npy")
    assert completed.stdout == "1 0.75 dog at 0.500,0.000,1.000,1.000\n0 0.5 cat at 0.000,0.000,0.500,0.500\n"
    completed = run_cli("run", "model.tflite", "-i", "scores.npy", "--top", 1, "--json")
    assert json.loads(completed.stdout) == {
        "top": [[{"index": 1, "score": 0.75, "label": "dog", "box": [0.5, 0, 1, 1]}]]
    }
