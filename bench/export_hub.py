"""Exports trained models from Hugging Face with PyTorch's ONNX exporter: python -m bench.export_hub DIRECTORY"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import transformers
from torch import nn

from bench.export_torchvision import export_classifier, fetch_minilm

GPT2 = "distilbert/distilgpt2"
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 6, 12, 64
GPT2_CACHE = [f"{kind}_{layer}" for layer in range(GPT2_LAYERS) for kind in ("key", "value")]


class FirstOutput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.network(x)[0]
        return output


class CachedDecoder(nn.Module):
    """A language model whose key/value cache is passed as ordinary input and output tensors."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: torch.Tensor, past: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(GPT2_LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.network(input_ids, past_key_values=cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export_resnet18(path: Path) -> None:
    export_classifier(timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval(), path)


def export_vit(path: Path) -> None:
    network = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_classifier(FirstOutput(network).eval(), path)


def export_whisper_encoder(path: Path) -> None:
    encoder = FirstOutput(transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder).eval()
    example = (torch.zeros(1, 80, 3000),)
    torch.onnx.export(encoder, example, path, input_names=["features"], output_names=["states"], verbose=False)


def export_gpt2(path: Path) -> None:
    decoder = CachedDecoder(transformers.AutoModelForCausalLM.from_pretrained(GPT2)).eval()
    past = [torch.zeros(1, GPT2_HEADS, 5, GPT2_HEAD_SIZE) for _ in GPT2_CACHE]
    torch.onnx.export(
        decoder,
        (torch.zeros(1, 3, dtype=torch.int64), past),
        path,
        input_names=["input_ids", *(f"past_{name}" for name in GPT2_CACHE)],
        output_names=["logits", *(f"present_{name}" for name in GPT2_CACHE)],
        dynamic_shapes=({1: "tokens"}, [{2: "past"} for _ in GPT2_CACHE]),
        verbose=False,
    )


EXPORTERS: dict[str, Callable[[Path], None]] = {
    "resnet18_a1": export_resnet18,
    "minilm_l6": fetch_minilm,
    "distilgpt2": export_gpt2,
    "whisper_tiny_encoder": export_whisper_encoder,
    "vit_base": export_vit,
}
MANIFEST = [
    {
        "file": "minilm_l6.onnx",
        "shapes": {name: [1, 16] for name in ("input_ids", "attention_mask", "token_type_ids")},
        "values": {"attention_mask": 1, "token_type_ids": 0},
    },
    {
        "file": "distilgpt2.onnx",
        "shapes": {"input_ids": [1, 1]} | {f"past_{name}": [1, GPT2_HEADS, 64, GPT2_HEAD_SIZE] for name in GPT2_CACHE},
    },
]


def main() -> None:
    parser = argparse.ArgumentParser(description="Export the Hugging Face models that are not in the directory yet.")
    parser.add_argument("output_directory", type=Path)
    output_directory: Path = parser.parse_args().output_directory
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "manifest.json").write_text(json.dumps(MANIFEST, indent=1) + "\n")
    for name, export in EXPORTERS.items():
        if not (path := output_directory / f"{name}.onnx").exists():
            export(path)
            print("exported", name, flush=True)


if __name__ == "__main__":
    main()
