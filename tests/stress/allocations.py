"""Injects a failure at each allocation of a load and a run, for each model in the fuzzers' seed corpus."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.cases import BUILD_DIRECTORY
from tests.stress import seeds

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="test only every Nth model")
    step = parser.parse_args().every
    with tempfile.TemporaryDirectory() as directory:
        paths = seeds.save_seeds([*seeds.make_onnx_seeds(), *seeds.make_tflite_seeds()][::step], Path(directory))
        sys.exit(subprocess.run([BUILD_DIRECTORY / "tests/stress/failing_allocations", *paths]).returncode)
