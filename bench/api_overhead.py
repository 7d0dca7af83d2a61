"""Latency of the same models from C++, Python and the CLI: python -m bench.api_overhead DIRECTORY_OR_FILE..."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.cases import BUILD_DIRECTORY, Case, add_case_arguments, make_inputs, select_cases
from bench.timing import measure_interleaved_medians


def measure_latencies(case: Case, threads: int, budget: float, directory: Path) -> list[float]:
    """Returns the milliseconds of a warm run from C++ and from Python, and of a whole `intarsia run` process."""
    model = case.load(threads=threads)
    inputs = make_inputs(case, model)
    np.savez(directory / "inputs.npz", allow_pickle=False, **inputs)

    def run_cli(name: str, *options: str) -> bytes:
        arguments = [str(case.path), "-i", str(directory / "inputs.npz"), f"--threads={threads}", *options]
        arguments += [f"--signature={case.signature}"] if case.signature else []
        return subprocess.run(
            [BUILD_DIRECTORY / "bin/intarsia", name, *arguments], check=True, capture_output=True
        ).stdout

    cpp_ms: float = json.loads(run_cli("bench", "--json", f"--seconds={budget}"))["p50_ms"]
    python_seconds = measure_interleaved_medians({"": lambda: model.run(inputs)}, budget)[""]
    process_seconds = measure_interleaved_medians({"": lambda: run_cli("run")}, budget)[""]
    return [cpp_ms, 1e3 * python_seconds, 1e3 * process_seconds]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.api_overhead", description="Time the C++, Python and CLI calls.")
    add_case_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--budget", type=float, default=0.5, help="seconds per measurement (default 0.5)")
    arguments = parser.parse_args()
    cases = select_cases(arguments)
    width = max(len(case.name) for case in cases)
    print(f"Median ms on {arguments.threads} thread(s); the CLI time covers the whole process, including model load")
    print(" " * width, *(f"{title:>10}" for title in ("C++", "Python", "CLI")))
    with tempfile.TemporaryDirectory() as directory:
        for case in cases:
            times = measure_latencies(case, arguments.threads, arguments.budget, Path(directory))
            print(case.name.ljust(width), *(f"{time:10.4f}" for time in times), flush=True)


if __name__ == "__main__":
    main()
