"""Exports standard torchvision classifiers and MiniLM: python -m bench.export_torchvision DIRECTORY

The classifiers get seeded weights, since speed does not depend on training. Their default initialization would be a
weak correctness test (identity BatchNorm, zero biases, vanishing outputs), so every parameter is randomized and each
layer is calibrated on sample images to the activation scale of a trained model.
"""

import argparse
import json
import shutil
from pathlib import Path

import huggingface_hub
import torch
import torchvision
from torch import nn

VISION_NETWORKS = (
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "squeezenet1_1",
    "convnext_tiny",
)
MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_TOKENS = 128


def make_sample_images(count: int, size: int = 224) -> torch.Tensor:
    """Returns multi-scale noise in [0, 1], with a spectrum similar to that of natural images."""
    octaves = [
        nn.functional.interpolate(torch.randn(count, 3, grid_size, grid_size), size, mode="bilinear") / grid_size**0.3
        for grid_size in (2, 4, 8, 16, 32, 64, 128)
    ]
    return torch.sigmoid(torch.stack(octaves).sum(0) * 1.5)


def randomize_parameters(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.weight.normal_()
            if module.bias is not None:
                module.bias.normal_(0, 0.2)
        elif isinstance(module, nn.BatchNorm2d | nn.LayerNorm):
            module.weight.uniform_(0.5, 1.0)
            module.bias.normal_(0.3, 0.3)
        if hasattr(module, "layer_scale"):
            module.get_parameter("layer_scale").uniform_(0.2, 0.6)


def calibrate_layers(network: nn.Module, images: torch.Tensor) -> None:
    """In one forward pass, scales each Conv2d and Linear to unit variance and sets each BatchNorm's statistics."""

    def normalize_weights(module: nn.Conv2d | nn.Linear, inputs: tuple[torch.Tensor]) -> None:
        module.weight /= module.forward(*inputs).std()

    def set_running_statistics(module: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        variance, module.running_mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        # The floor prevents a nearly constant channel from amplifying rounding errors.
        module.running_var = variance + 0.1 * variance.mean()

    hooks = [
        m.register_forward_pre_hook(normalize_weights)
        for m in network.modules()
        if isinstance(m, nn.Conv2d | nn.Linear)
    ]
    hooks += [
        m.register_forward_pre_hook(set_running_statistics) for m in network.modules() if isinstance(m, nn.BatchNorm2d)
    ]
    network(images)
    for hook in hooks:
        hook.remove()


def make_seeded_network(name: str) -> nn.Module:
    torch.manual_seed(0)
    network = torchvision.models.get_model(name).eval()
    with torch.no_grad():
        randomize_parameters(network)
        calibrate_layers(network, make_sample_images(4))
    return network


def export_classifier(network: nn.Module, path: Path, free_shape: bool = False) -> None:
    # The exporter makes a dimension static if its size is 1 in the example input.
    example = (torch.zeros(2 if free_shape else 1, 3, 224, 224),)
    shapes = ({0: "batch", 2: "height", 3: "width"},) if free_shape else None
    torch.onnx.export(
        network,
        example,
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=shapes,
        external_data=False,
        verbose=False,
    )


def fetch_minilm(path: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(MINILM, "onnx/model.onnx"), path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Export the torchvision classifiers and MiniLM, with a manifest.json.")
    parser.add_argument("output_directory", type=Path)
    output_directory: Path = parser.parse_args().output_directory
    output_directory.mkdir(parents=True, exist_ok=True)

    fetch_minilm(output_directory / "minilm_l6.onnx")
    shapes = {name: [1, MINILM_TOKENS] for name in ("input_ids", "attention_mask", "token_type_ids")}
    values = {"attention_mask": 1, "token_type_ids": 0}
    manifest = [{"file": "minilm_l6.onnx", "source": MINILM, "shapes": shapes, "values": values}]
    (output_directory / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")

    for name in VISION_NETWORKS:
        export_classifier(make_seeded_network(name), output_directory / f"{name}.onnx")
        print("exported", name, flush=True)


if __name__ == "__main__":
    main()
