"""Startup time and memory usage against the baseline runtimes: python -m bench.startup DIRECTORY_OR_FILE..."""

import argparse
import ctypes
import dataclasses
import multiprocessing
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx

import intarsia
from bench.baselines import BASELINES, BaselineError, Runner, create_baseline_runner, load_onnx_for_baselines
from bench.cases import Arrays, Case, add_case_arguments, make_inputs, select_cases
from bench.process_memory import read_memory_usage

INTARSIA_ENGINES = ("intarsia", "cached")
MIB = 1 << 20


@dataclasses.dataclass(frozen=True)
class StartupMetrics:
    ms: float  # The time of the load and the first run, minus a warm run.
    private: float  # Growth of private memory after three runs, in MiB.
    resident: float  # Growth of resident memory, including mapped files, in MiB.


MetricsByEngine = dict[str, StartupMetrics]  # By engine.
METRIC_NAMES = [field.name for field in dataclasses.fields(StartupMetrics)]


def create_runner(engine: str, case: Case, inputs: Arrays, threads: int, directory: Path) -> Runner:
    if engine in INTARSIA_ENGINES:
        model = case.load(threads=threads, cache_dir=directory if engine == "cached" else None)
        return Runner(model.run(inputs), lambda: model.run(inputs))
    return create_baseline_runner(
        engine, case, inputs, threads, **({"from_file": True} if engine == "onnxruntime" else {})
    )


def measure_in_process(engine: str, case: Case, inputs: Arrays, threads: int, directory: Path) -> StartupMetrics:
    ctypes.CDLL(None).malloc_trim(0)  # Free pages retained by the heap would hide the growth.
    private, resident = read_memory_usage("Anonymous"), read_memory_usage("Rss")
    start_time = time.perf_counter()
    runner = create_runner(engine, case, inputs, threads, directory)
    first_seconds = time.perf_counter() - start_time
    warm_seconds = min(timeit.repeat(runner.run, number=1, repeat=2))
    return StartupMetrics(
        1e3 * (first_seconds - warm_seconds),
        (read_memory_usage("Anonymous") - private) / MIB,
        (read_memory_usage("Rss") - resident) / MIB,
    )


def prepare_onnxruntime_case(case: Case, directory: Path) -> Case:
    """If onnxruntime needs a rewritten model, saves it in `directory` so that the rewrite is not timed."""
    model = load_onnx_for_baselines(case)
    if model == onnx.load(case.path):
        return case
    onnx.save(model, directory / case.path.name)
    return dataclasses.replace(case, path=directory / case.path.name)


def measure_startup(
    case: Case, baselines: Sequence[str], threads: int, rounds: int, directory: Path
) -> MetricsByEngine:
    """Returns medians over new processes that have only imported the libraries. Files are in the page cache."""
    inputs = make_inputs(case, case.load(threads=1, cache_dir=directory))
    cases = dict.fromkeys(
        [*INTARSIA_ENGINES, *(baseline for baseline in baselines if case.path.suffix in BASELINES[baseline].formats)],
        case,
    )
    if "onnxruntime" in cases:
        cases["onnxruntime"] = prepare_onnxruntime_case(case, directory)
    samples: dict[str, list[StartupMetrics]] = {engine: [] for engine in cases}
    for _ in range(rounds):
        for engine in list(samples):
            try:
                with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
                    future = process.submit(measure_in_process, engine, cases[engine], inputs, threads, directory)
                    samples[engine].append(future.result())
            except BaselineError:
                del samples[engine]
    return {
        engine: StartupMetrics(
            *(statistics.median(getattr(metrics, name) for metrics in engine_metrics) for name in METRIC_NAMES)
        )
        for engine, engine_metrics in samples.items()
    }


def get_best_baseline(engine_metrics: MetricsByEngine, name: str) -> float | None:
    return min(
        (getattr(metrics, name) for engine, metrics in engine_metrics.items() if engine not in INTARSIA_ENGINES),
        default=None,
    )


def compute_gain(engine_metrics: MetricsByEngine, name: str, engine: str) -> float | None:
    """Returns the best baseline's value of the metric `name`, divided by that of `engine`."""
    best, value = get_best_baseline(engine_metrics, name), getattr(engine_metrics[engine], name)
    return best / value if best and best > 0 and value > 0 else None


def format_cells(engine_metrics: MetricsByEngine, name: str) -> list[str]:
    values = [
        *(getattr(engine_metrics[engine], name) for engine in INTARSIA_ENGINES),
        get_best_baseline(engine_metrics, name),
    ]
    gains = [compute_gain(engine_metrics, name, engine) for engine in INTARSIA_ENGINES]
    return [*("-" if x is None else f"{x:.1f}" for x in values), *("-" if x is None else f"{x:.1f}x" for x in gains)]


def print_table(results: dict[str, MetricsByEngine], name: str, title: str) -> None:
    rows = {title: [*INTARSIA_ENGINES, "baseline", "gain", "cached"]}
    rows |= {model: format_cells(engine_metrics, name) for model, engine_metrics in results.items()}
    gains = [
        [g for engine_metrics in results.values() if (g := compute_gain(engine_metrics, name, engine))]
        for engine in INTARSIA_ENGINES
    ]
    summaries: dict[str, Callable[[list[float]], float]] = {"geometric mean": statistics.geometric_mean, "minimum": min}
    for label, summary in summaries.items():
        rows[label] = [
            "",
            "",
            "",
            *(f"{summary(engine_gains):.2f}x" if engine_gains else "-" for engine_gains in gains),
        ]
    width = max(map(len, rows))
    for label, cells in rows.items():
        print(label.ljust(width), *(cell.rjust(9) for cell in cells))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.startup", description="Startup time and memory, in new processes."
    )
    add_case_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="processes for each model and engine (default 5)")
    parser.add_argument(
        "--peers", nargs="*", choices=list(BASELINES), default=list(BASELINES), help="baseline runtimes (default all)"
    )
    arguments = parser.parse_args()
    multiprocessing.set_forkserver_preload(["bench.baselines", *(["openvino"] * ("openvino" in arguments.peers))])
    results = {}
    for case in select_cases(arguments):
        try:
            with tempfile.TemporaryDirectory() as directory:
                results[case.name] = measure_startup(
                    case, arguments.peers, arguments.threads, arguments.rounds, Path(directory)
                )
        except intarsia.Error as error:
            print(f"{case.name} not measured: {error}")
    print_table(results, "ms", "Startup, ms")
    print_table(results, "private", "Private memory, MiB")
    print_table(results, "resident", "Resident memory, MiB")


if __name__ == "__main__":
    main()
