"""Interleaved latency and throughput measurement."""

import math
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import intarsia
from bench.cases import Arrays

ROUNDS = 7
MIN_SAMPLE_SECONDS = 2e-4  # Faster calls are timed in batches, to amortize the timer overhead.
LONG_CALL_SECONDS = 0.2  # Slower calls need no warm-up: cache misses are a negligible part of their time.


def measure_interleaved_medians(
    calls: Mapping[str, Callable[[], object]], budget: float, pause: float = 0
) -> dict[str, float]:
    """Returns each call's median seconds. Calls run round-robin, so that drift in machine speed affects all equally.

    Each time slice sleeps `pause` seconds, so that the previous call's worker threads stop spinning, and then warms the
    caches with an untimed call. `budget` is the total time in seconds.
    """
    slice_seconds = budget / (ROUNDS * len(calls))
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(pause)
            timer = timeit.Timer(call)
            deadline = time.perf_counter() + slice_seconds
            last = samples[name][-1] if samples[name] else math.inf
            if not LONG_CALL_SECONDS < last < math.inf:
                last = min(last, timer.timeit(1))
            batch = math.ceil(MIN_SAMPLE_SECONDS / last)
            samples[name].append(timer.timeit(batch) / batch)
            while time.perf_counter() < deadline:
                samples[name].append(timer.timeit(batch) / batch)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure_throughput_gain(model: intarsia.Model, inputs: Arrays, requests: int, budget: float) -> float:
    """Returns the throughput of `requests` threads, each with its own working memory, relative to one thread."""
    slice_seconds = budget / (2 * ROUNDS)

    def measure_run_rate(memory: intarsia.WorkingMemory) -> float:
        model.run(inputs, memory=memory)
        start, run_count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < slice_seconds:
            model.run(inputs, memory=memory)
            run_count += 1
        return run_count / elapsed

    memories = [model.working_memory() for _ in range(requests)]
    with ThreadPoolExecutor(requests) as threads:
        return statistics.median(
            sum(threads.map(measure_run_rate, memories)) / measure_run_rate(memories[0]) for _ in range(ROUNDS)
        )
