"""Trains the demo's model and saves its sample image: python examples/digits/train.py

The data is the UCI set "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, CC BY 4.0), as
scikit-learn ships it: 1,797 images of 8x8 pixels. The demo's image is from the held-out set.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

OUTPUT_DIRECTORY = Path(__file__).parent
HELD_OUT_COUNT = 300
EPOCHS = 20


def make_network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.3), nn.Linear(32 * 4 * 4, 10)),
    )


def train_network(network: nn.Module, images: torch.Tensor, digits: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(digits)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), digits[batch]).backward()
            optimizer.step()
    network.eval()


def export_network(network: nn.Module, path: Path) -> None:
    classifier = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    program = torch.onnx.export(
        classifier, (torch.zeros(1, 1, 8, 8),), input_names=["image"], output_names=["probabilities"], verbose=False
    )
    model = program.model_proto
    # The exporter records each node's source location, which contains local paths.
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = torch.tensor(data.images * 255 / 16, dtype=torch.float32).unsqueeze(1)
    digits = torch.tensor(data.target)
    network = make_network()
    train_network(network, images[:-HELD_OUT_COUNT], digits[:-HELD_OUT_COUNT])
    correct = network(images[-HELD_OUT_COUNT:]).argmax(1) == digits[-HELD_OUT_COUNT:]
    print(f"{correct.sum()} of {HELD_OUT_COUNT} held-out digits are right")

    export_network(network, OUTPUT_DIRECTORY / "digits.onnx")
    seven = images[digits == 7][-1, 0].numpy().astype(np.uint8)
    Image.fromarray(seven).resize((64, 64), Image.Resampling.BICUBIC).save(OUTPUT_DIRECTORY / "seven.png")


if __name__ == "__main__":
    main()
