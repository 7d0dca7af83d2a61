"""Runs each model in a directory once with a given CLI binary, such as the sanitized build's."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.cases import find_cases, make_inputs

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cli_path", type=Path)
    parser.add_argument("directory", type=Path)
    arguments = parser.parse_args()
    cases, failures = find_cases([arguments.directory]), 0
    for case in cases:
        with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
            np.savez(inputs.name, **make_inputs(case, case.load()))
            command = [arguments.cli_path, "run", case.path, "-i", inputs.name, "--signature", case.signature or ""]
            completed = subprocess.run(command, capture_output=True, text=True)
        if completed.returncode != 0:
            failures += 1
            print(f"{case.name}:\n{completed.stderr}", flush=True)
    print(f"{len(cases)} models, {failures} failed")
    sys.exit(failures > 0 or not cases)
