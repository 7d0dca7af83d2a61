"""Runs each fuzz target. Corpora and crash inputs are stored in the build's `fuzz` directory."""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.stress import seeds

PROGRAMS = {"onnx": "model", "tflite": "model", "array": "array", "plan": "plan", "cache": "cache"}


def run_fuzzer(target, build, seconds):
    directory = build / "fuzz" / target
    if not (corpus := directory / "corpus").exists():
        seeds.save_seeds(list(getattr(seeds, f"make_{target}_seeds")()), corpus)
    program = build / "tests/fuzz" / f"{PROGRAMS[target]}_fuzzer"
    flags = [f"-max_total_time={seconds}", f"-max_len={seeds.MAX_MODEL_BYTES}", "-timeout=60", "-malloc_limit_mb=256"]
    flags.append("-entropic_scale_per_exec_time=1")  # Otherwise a few slow inputs take most of the time.
    with (directory / "log").open("w") as log:
        status = subprocess.run([program, *flags, "corpus"], cwd=directory, stderr=log).returncode
    output = (directory / "log").read_text(errors="replace")
    print(f"{target}:", re.search("Done .*", output)[0] if status == 0 else f"failed; see {directory / 'log'}")
    return status == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int, default=60, help="fuzzing time for each target")
    parser.add_argument("--targets", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument("--jobs", type=int, default=1, help="number of targets to run concurrently")
    arguments = parser.parse_args()
    build = arguments.build.absolute()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda target: run_fuzzer(target, build, arguments.seconds), arguments.targets))
    sys.exit(not all(passed))
