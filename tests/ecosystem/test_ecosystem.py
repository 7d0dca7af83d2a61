"""The examples that need Ray or a download from Hugging Face: make test-ecosystem"""

import csv

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image, ImageChops
from tokenizers import Tokenizer

import intarsia
from tests.python.scripts import make_script_arguments, run_example, run_python
from tests.python.small_models import DIGITS


def test_sentence_embeddings_match_onnxruntime():
    query, *sentences = "A cat sleeps.", "Interest rates rose again. " * 9, "The kitten is taking a nap.", "Hi"
    lines = [line.split(" ", 1) for line in run_example("sentence_embeddings", query, *sentences).splitlines()]
    assert lines[0][1] == "The kitten is taking a nap."

    repository = "Xenova/all-MiniLM-L6-v2"
    session = onnxruntime.InferenceSession(hf_hub_download(repository, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()

    def embed(sentence):
        ids = np.int64([tokenizer.encode(sentence).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    expected = {sentence: embed(sentence) @ embed(query) for sentence in sentences}
    assert {sentence: float(score) for score, sentence in lines} == pytest.approx(expected, abs=1e-4)


def test_ray_data_scores_image_directory(tmp_path):
    (image_directory := tmp_path / "images").mkdir()
    model, seven, expected = intarsia.load(DIGITS / "digits.onnx"), Image.open(DIGITS / "seven.png"), {}
    for index in range(40):
        image = ImageChops.offset(seven, 2 * index, index).resize((8, 8))
        image.save(path := image_directory / f"a, {index}.png")
        scores = model.run({"image": np.float32(image)[None, None]})["probabilities"]
        expected[str(path)] = (scores.argmax(), scores.max())
    printed = run_example("score_with_ray", DIGITS / "digits.onnx", image_directory, "--cache-dir", tmp_path / "cache")
    rows = list(csv.DictReader(printed.splitlines()))
    assert len(rows) == len(expected)
    assert {row["path"]: (int(row["class"]), float(row["score"])) for row in rows} == expected
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_ray_worker_runs_without_model_file_maps_cache_and_raises_errors(tmp_path):
    body = f"""
        import pathlib, shutil, pytest
        from examples.python.local_ray import ray_session

        path = shutil.copy({str(DIGITS / "digits.onnx")!r}, {str(tmp_path)!r})
        model = intarsia.load(path, cache_dir=path + ".cache")
        inputs = {{"image": [[[[9.0] * 8] * 8]]}}

        def score(model, inputs):
            return model.run(inputs)["probabilities"], pathlib.Path("/proc/self/maps").read_text()

        with ray_session():
            import ray

            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            shared, remote = ray.put(model), ray.remote(score).remote
            os.remove(path)
            scores, mappings = ray.get(remote(shared, inputs))
            assert (scores == score(model, inputs)[0]).all() and path + ".cache/" in mappings
            with pytest.raises(intarsia.Error, match='"image"') as raised:
                ray.get(remote(shared, {{}}))
            assert raised.value.code == "invalid_argument"
    """
    run_python(*make_script_arguments(body))
