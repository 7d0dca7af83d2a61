"""Checks one model's outputs, then compares its latency with the baseline runtimes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import intarsia
from bench.accuracy import ExpectedOutputs, is_quantized
from bench.baselines import (
    BASELINES,
    BaselineError,
    Runner,
    compute_reference_outputs,
    create_baseline_runner,
    get_reference_runtime,
)
from bench.cases import Case, make_inputs
from bench.timing import measure_interleaved_medians, measure_throughput_gain

SPIN_DOWN_SECONDS = 0.05


@dataclass(frozen=True)
class Settings:
    peers: Sequence[str]  # Names of baseline runtimes.
    threads: int
    budget: float  # Seconds of timing for each model.
    requests: int
    precision: str


@dataclass
class Result:
    name: str
    kind: str = ""
    seconds: dict[str, float] = field(default_factory=dict)  # By engine.
    error: float | None = None  # Of the worst output, against the format's own runtime.
    multiply_adds: int = 0
    input_elements: int = 0  # Of the first input.
    throughput_gain: float | None = None
    failed: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def ratio(self) -> float | None:
        """The speedup over the fastest baseline, including baselines whose outputs exceed the tolerance."""
        baseline_seconds = [t for name, t in self.seconds.items() if name != "intarsia"]
        return min(baseline_seconds) / self.seconds["intarsia"] if baseline_seconds and not self.failed else None


def count_reference_operators(model: intarsia.Model, report: intarsia.RunReport) -> Counter[str]:
    """Counts, by operator, the nodes that ran on reference kernels."""
    nodes = model.describe().nodes
    steps = (timed.step for timed in report.steps if timed.step.kernel == "reference")
    return Counter(nodes[node].op for step in steps for node in step.nodes)


def check_outputs(
    result: Result, expected_outputs: ExpectedOutputs, runners: dict[str, Runner], precision: str
) -> None:
    for name, runner in runners.items():
        worst = expected_outputs.find_worst_error(runner.first_outputs)
        if name == "intarsia":
            # Reduced precision has no tolerance: its error is only reported.
            result.error = worst.error
            result.failed = not (worst.is_within_tolerance if precision == "fp32" else math.isfinite(worst.error))
        if not worst.is_within_tolerance:
            result.notes.append(f"{name} differs: {worst}")


def fill_result(result: Result, case: Case, settings: Settings) -> None:
    model = case.load(threads=settings.threads, precision=settings.precision)
    inputs = make_inputs(case, model)
    runners = {"intarsia": Runner(model.run(inputs), lambda: model.run(inputs))}
    reference_runtime = get_reference_runtime(case)
    for baseline in dict.fromkeys([reference_runtime, *settings.peers]):
        try:
            if case.path.suffix in BASELINES[baseline].formats:
                options = {"precision": settings.precision} if baseline == "openvino" else {}
                runners[baseline] = create_baseline_runner(baseline, case, inputs, settings.threads, **options)
        except BaselineError as error:
            result.notes.append(str(error))
    if reference_runtime in runners:
        expected_outputs = ExpectedOutputs(case, model, inputs, compute_reference_outputs(case, inputs))
        check_outputs(result, expected_outputs, runners, settings.precision)
    else:
        result.notes.append("outputs not checked")
    result.kind = f"{case.path.suffix[1:]} {'quantized' if is_quantized(case) else 'float'}"

    report = intarsia.RunReport()
    model.run(inputs, report=report)
    result.input_elements = next((array.size for array in inputs.values()), 0)
    result.multiply_adds = sum(timed.step.multiply_adds for timed in report.steps)
    if reference_counts := count_reference_operators(model, report):
        time_fraction = sum(t.duration for t in report.steps if t.step.kernel == "reference")
        time_fraction /= sum(t.duration for t in report.steps)
        counts = ", ".join(f"{count} {op}" for op, count in reference_counts.most_common())
        result.notes.append(f"{time_fraction:.0%} of the time on reference: {counts}")

    calls = {name: runner.run for name, runner in runners.items() if name in ("intarsia", *settings.peers)}
    result.seconds = measure_interleaved_medians(
        calls, settings.budget, SPIN_DOWN_SECONDS if settings.threads > 1 else 0
    )
    if settings.requests > 1:
        result.throughput_gain = measure_throughput_gain(model, inputs, settings.requests, settings.budget)


def benchmark_case(case: Case, settings: Settings) -> Result:
    result = Result(case.name)
    try:
        fill_result(result, case, settings)
    except intarsia.Error as error:
        result.failed = True
        result.notes.append(f"intarsia FAILS: {error}")
    return result
