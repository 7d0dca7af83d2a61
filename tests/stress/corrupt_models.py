"""Loads and runs truncated, zero-filled and bit-flipped copies of models, each in a process with resource limits."""

import argparse
import collections
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import intarsia
from bench.cases import find_cases, make_inputs

CPU_SECONDS = 10
WALL_SECONDS = 120
MAX_ADDRESS_SPACE_BYTES = 4 << 30
LIMITS = {"memory": 512 << 20}
OUTCOMES = {0: "ran", 1: "rejected", 2: "internal error", -signal.SIGXCPU: "timed out", -signal.SIGALRM: "timed out"}


def choose_offset(content, rng):
    """Returns a random offset biased toward both ends, where the graph structure is stored. The rest is weights."""
    distance = int(len(content) * rng.random() ** 4)
    return rng.choice([distance, len(content) - 1 - distance])


def corrupt_bytes(content, rng):
    copy, start = bytearray(content), choose_offset(content, rng)
    match rng.choices(["truncate", "zeros", "flips"], [1, 2, 5])[0]:
        case "truncate":
            del copy[start:]
        case "zeros":
            end = min(start + (1 << rng.randrange(13)), len(copy))
            copy[start:end] = bytes(end - start)
        case "flips":
            for _ in range(rng.randint(1, 4)):
                copy[choose_offset(content, rng)] ^= 1 << rng.randrange(8)
    return copy


def load_and_run(case, content, inputs):
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))
    signal.alarm(WALL_SECONDS)
    try:
        model = intarsia.load(content, threads=1, signature=case.signature, limits=LIMITS)
        model.run(dict(zip((info.name for info in model.inputs), inputs.values(), strict=False)), timeout=5)
    except intarsia.Error as error:
        if error.code != "internal":
            return 1
        raise
    return 0


def run_in_child_process(case, content, inputs):
    if (child := os.fork()) == 0:
        try:
            os._exit(load_and_run(case, content, inputs))
        except BaseException:
            traceback.print_exc()
            os._exit(2)
    return OUTCOMES.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "crashed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--copies", type=int, default=300, help="corrupted copies of each model")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts = collections.Counter()
    for case in find_cases([arguments.directory]):
        original, inputs = case.path.read_bytes(), make_inputs(case, case.load(threads=1))
        if run_in_child_process(case, original, inputs) != "ran":
            print(f"{case.name}: skipped, since the original does not run from memory within the resource limits")
            continue
        for copy_index in range(arguments.copies):
            copy = corrupt_bytes(original, random.Random(f"{arguments.seed} {case.name} {copy_index}"))
            counts[outcome := run_in_child_process(case, copy, inputs)] += 1
            if outcome not in ("ran", "rejected"):
                with tempfile.NamedTemporaryFile(
                    prefix=case.path.stem, suffix=case.path.suffix, delete=False
                ) as saved_file:
                    saved_file.write(copy)
                print(f"{saved_file.name}: {outcome}", flush=True)
    print(f"{counts.total()} copies:", ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    sys.exit(not counts or counts["ran"] + counts["rejected"] < counts.total())
