"""Exports two torchvision models with dynamic batch, height and width: python -m bench.export_scaling DIRECTORY"""

import argparse
from pathlib import Path

from bench.export_torchvision import export_classifier, make_seeded_network


def main() -> None:
    parser = argparse.ArgumentParser(description="Export ResNet-18 and MobileNetV2 for any input shape.")
    parser.add_argument("output_directory", type=Path)
    output_directory: Path = parser.parse_args().output_directory
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in ("resnet18", "mobilenet_v2"):
        export_classifier(make_seeded_network(name), output_directory / f"{name}.onnx", free_shape=True)


if __name__ == "__main__":
    main()
