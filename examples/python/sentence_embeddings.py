"""Ranks sentences by semantic similarity to a query, with a model from Hugging Face (a 90 MB download).

pip install huggingface_hub tokenizers
python examples/python/sentence_embeddings.py "A cat sleeps." "Rates rose again." "The kitten takes a nap."
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import intarsia

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self) -> None:
        self.model = intarsia.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(256)
        self.tokenizer.enable_padding()  # Pads to the longest sentence in each batch: the model has dynamic shapes.

    def __call__(self, sentences: list[str]) -> NDArray[np.float32]:
        """Returns a unit vector for each sentence: the normalized mean of its tokens' hidden states."""
        encodings = self.tokenizer.encode_batch(sentences)
        mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {
            "input_ids": [encoding.ids for encoding in encodings],
            "token_type_ids": [encoding.type_ids for encoding in encodings],
            "attention_mask": mask,
        }
        sums = self.model.run(inputs)["last_hidden_state"].sum(axis=1, where=mask[..., None] == 1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Print each sentence with its cosine similarity, highest first.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    arguments = parser.parse_args()

    vectors = Embedder()([arguments.query, *arguments.sentences])
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:.4f} {arguments.sentences[index]}")


if __name__ == "__main__":
    main()
