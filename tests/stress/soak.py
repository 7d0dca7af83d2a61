"""Soak test: runs several models from many threads. Every output must be correct, and memory must not grow."""

import argparse
import contextlib
import ctypes
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import intarsia
from bench.cases import find_cases, make_inputs
from bench.process_memory import read_memory_usage
from tests.python.small_models import AFFINE, COUNTER, DIGITS, POWER, parse_model

BLUR = parse_model("""g (float[1,8,H,W] x) => (float[1,8,H,W] y) <int64[4] shape = {8, 8, 3, 3}> {
    ones = ConstantOfShape<value = float[1] {1}>(shape)
    sums = Conv<pads = [1, 1, 1, 1]>(x, ones)
    y = Relu(sums)
}""")
ALLOWED_GROWTH = 1.1
ROUNDS = 10

runtime = intarsia.Runtime(threads=2)
affine, blur, counter, power = (runtime.load(model) for model in (AFFINE, BLUR, COUNTER, POWER))


def make_integer_valued_input(random, *shape):
    return random.integers(-2, 3, shape).astype(np.float32)


def run_conv(random):
    x = make_integer_valued_input(random, 1, 8, *random.integers(1, 64, 2))
    sums = np.lib.stride_tricks.sliding_window_view(np.pad(x.sum((0, 1)), 1), (3, 3)).sum((2, 3))
    assert np.abs(blur.run({"x": x})["y"] - np.maximum(sums, 0)).max() < 0.01


def run_matmul(random):
    x = np.roll(np.eye(random.integers(1, 100), dtype=np.float32), 1, 0)
    assert np.array_equal(power.run({"x": x}, memory=power.working_memory())["y"], np.linalg.matrix_power(x, 8))


def submit_and_maybe_cancel(random):
    x = make_integer_valued_input(random, random.integers(5000), 3)
    future = affine.submit({"x": x})
    assert (random.random() < 0.5 and future.cancel()) or np.array_equal(future.result()["y"], 2 * x + 1)


def run_with_timeout(random):
    with pytest.raises(intarsia.Error, match="deadline"):
        counter.run({"n": 2**62}, timeout=random.random() / 2000)
    assert counter.run({"n": 7})["total"] == 7


def run_with_invalid_input(random):
    with pytest.raises(intarsia.Error, match='input "x"'):
        blur.run({"x": make_integer_valued_input(random, 1, 7, 4, 4)})


def load_truncated_model(random):
    with contextlib.suppress(intarsia.Error):
        runtime.load(BLUR[: random.integers(len(BLUR) + 1)])


class TrainedModel:
    """A model loaded from a file, whose outputs must stay bit-exact with those of its first run."""

    def __init__(self, case):
        self.case, self.model = case, runtime.load(case.path, signature=case.signature)
        self.inputs = make_inputs(case, self.model)
        self.expected = self.compute_output_bytes()

    def compute_output_bytes(self):
        model = self.model
        return [output.tobytes() for output in model.run(self.inputs, memory=model.working_memory()).values()]

    def maybe_reload_and_run(self, random):
        if random.random() < 0.02:
            self.model = runtime.load(self.case.path, signature=self.case.signature)
        assert self.compute_output_bytes() == self.expected, self.case.name


def run_worker(seed, seconds, trained_models):
    def run_trained_model(random):
        trained_models[random.integers(len(trained_models))].maybe_reload_and_run(random)

    actions = [
        run_conv,
        run_matmul,
        submit_and_maybe_cancel,
        run_with_timeout,
        run_with_invalid_input,
        load_truncated_model,
    ]
    actions.append(run_trained_model)
    random, deadline, count = np.random.default_rng(seed), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        actions[random.integers(len(actions))](random)
        count += 1
    return count


class HeapStatistics(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("values", ctypes.c_size_t * 10),)


def get_allocated_heap_bytes():
    """Unlike resident memory, this excludes the free pages that glibc retains in per-thread arenas."""
    values = ctypes.CFUNCTYPE(HeapStatistics)(("mallinfo2", ctypes.CDLL(None)))().values
    return values[4] + values[7]  # hblkhd and uordblks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", default=DIGITS, help="trained models to include")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--threads", type=int, default=16)
    arguments = parser.parse_args()
    trained_models, sizes = [TrainedModel(case) for case in find_cases([arguments.directory])], []
    with ThreadPoolExecutor(arguments.threads) as pool:
        for round_index in range(ROUNDS):
            jobs = [
                pool.submit(run_worker, (round_index, i), arguments.seconds / ROUNDS, trained_models)
                for i in range(arguments.threads)
            ]
            count = sum(job.result() for job in jobs)
            sizes.append(np.array([read_memory_usage("Rss"), get_allocated_heap_bytes()]) / 2**20)
            print(f"{count} actions; {sizes[-1][0]:.1f} MiB resident, {sizes[-1][1]:.1f} MiB allocated", flush=True)
    sys.exit(
        "memory usage grew in the second half of the rounds"
        if any(sizes[-1] > ALLOWED_GROWTH * sizes[ROUNDS // 2 - 1])
        else 0
    )
