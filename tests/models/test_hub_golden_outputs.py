"""Trained models from Hugging Face, exported by bench.export_hub, on real inputs: make test-hub"""

import numpy as np
import onnx
import pytest
from PIL import Image

import intarsia
from bench.accuracy import FLOAT_TOLERANCE, compute_relative_error
from bench.baselines import create_onnxruntime_session
from bench.cases import SAMPLE_IMAGE_PATH

MILITARY_UNIFORM = 652


def make_checked_runner(path):
    """Returns a function that runs the model and compares every output with onnxruntime's, and that session."""
    model, baseline = intarsia.load(path), create_onnxruntime_session(onnx.load(path))

    def run(inputs):
        outputs = model.run(inputs)
        for name, expected in zip(outputs, baseline.run(list(outputs), inputs), strict=True):
            assert compute_relative_error(outputs[name], expected) < FLOAT_TOLERANCE, name
        return outputs

    return run, baseline


def load_tokenizer(name):
    import tokenizers  # Installed with the exporters.

    return tokenizers.Tokenizer.from_pretrained(name)


@pytest.mark.parametrize(
    ("name", "mean", "std"),
    [("resnet18_a1", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]), ("vit_base", [0.5] * 3, [0.5] * 3)],
)
def test_classifier_ranks_military_uniform_in_top5(run_cli, find_file, name, mean, std):
    path = find_file(f"{name}.onnx")
    run, _ = make_checked_runner(path)
    mean, std = 255 * np.float32(mean), 255 * np.float32(std)
    pixels = np.asarray(Image.open(SAMPLE_IMAGE_PATH).resize((224, 224), Image.Resampling.BILINEAR))
    logits = run({"image": ((pixels - mean) / std).transpose(2, 0, 1)[None]})["logits"]
    assert MILITARY_UNIFORM in np.argsort(-logits[0])[:5]
    completed = run_cli("run", path, "-i", SAMPLE_IMAGE_PATH, "--mean", *mean, "--std", *std, "--top", 1)
    assert completed.stdout.startswith(f"{logits.argmax()} ")


def test_minilm_embeds_sentences_of_any_length(find_file):
    run, _ = make_checked_runner(find_file("minilm_l6.onnx"))
    tokenizer = load_tokenizer("Xenova/all-MiniLM-L6-v2")
    tokenizer.enable_padding()

    def embed(sentences):
        encoded = tokenizer.encode_batch(sentences)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        inputs = {name: np.int64([getattr(e, field) for e in encoded]) for name, field in fields.items()}
        sums = (run(inputs)["last_hidden_state"] * inputs["attention_mask"][..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    sentences = [
        "A cat sleeps.",
        "The kitten is taking a long nap on the sofa.",
        "Hi",
        "Interest rates rose again. " * 12,
    ]
    unbatched = np.concatenate([embed([sentence]) for sentence in sentences])
    np.testing.assert_allclose(embed(sentences), unbatched, atol=1e-5)
    assert (unbatched[1:] @ unbatched[0]).argmax() == 0


def test_distilgpt2_generates_same_tokens_as_onnxruntime(find_file):
    run, baseline = make_checked_runner(find_file("distilgpt2.onnx"))
    prompt = load_tokenizer("distilbert/distilgpt2").encode("The best way to learn a language is").ids
    cache_names = [info.name for info in baseline.get_inputs()[1:]]

    def generate(step):
        cache = [np.zeros((1, 12, 0, 64), np.float32)] * len(cache_names)
        tokens, new_tokens = [], prompt
        while len(tokens) < 20:
            logits, *cache = step({"input_ids": np.int64([new_tokens])} | dict(zip(cache_names, cache, strict=True)))
            new_tokens = [logits[0, -1].argmax()]
            tokens += new_tokens
        return tokens

    assert generate(lambda inputs: run(inputs).values()) == generate(lambda inputs: baseline.run(None, inputs))


def test_whisper_encodes_chirp(find_file):
    run, _ = make_checked_runner(find_file("whisper_tiny_encoder.onnx"))
    import transformers  # Installed with the exporters.

    seconds = np.arange(5 * 16000) / 16000
    extractor = transformers.WhisperFeatureExtractor()
    features = extractor(np.sin(2000 * seconds**2), sampling_rate=16000, return_tensors="np").input_features
    assert run({"features": features})["states"].shape == (1, 1500, 384)
