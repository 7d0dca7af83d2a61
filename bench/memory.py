"""Working memory against the layer-by-layer bound: python -m bench.memory DIRECTORY_OR_FILE..."""

import argparse
import ctypes
import functools
import math
import statistics
from dataclasses import dataclass

import intarsia
from bench.baselines import BaselineError
from bench.cases import Arrays, Case, add_case_arguments, make_inputs, select_cases
from bench.layers import read_network
from bench.memory_lower_bound import compute_layer_by_layer_bound
from bench.process_memory import read_memory_usage
from bench.timing import measure_interleaved_medians

MIN_COUNTED_BOUND = 1 << 20
WORKING_MEMORY_COUNT = 8  # Growth is averaged over this many working memories, since it has page granularity.


@dataclass(frozen=True)
class Footprint:
    bound: int
    nbytes: int
    growth: int
    unbanded_nbytes: int
    time_ratio: float | None  # Latency with bands divided by latency without.
    is_convolutional: bool

    @property
    def bound_ratio(self) -> float | None:
        return self.nbytes / self.bound if self.bound else None

    @property
    def is_counted(self) -> bool:
        return self.is_convolutional and self.bound >= MIN_COUNTED_BOUND


def make_warm_memory(model: intarsia.Model, inputs: Arrays, outputs: Arrays) -> intarsia.WorkingMemory:
    memory = model.working_memory()
    model.run(inputs, memory=memory, outputs=outputs)
    return memory


def measure_growth_per_memory(model: intarsia.Model, inputs: Arrays, outputs: Arrays) -> int:
    ctypes.CDLL(None).malloc_trim(0)  # Free pages retained by the heap would hide the growth.
    before = read_memory_usage("Anonymous")
    memories = [make_warm_memory(model, inputs, outputs) for _ in range(WORKING_MEMORY_COUNT)]
    return (read_memory_usage("Anonymous") - before) // len(memories)


def measure_band_time_ratio(case: Case, inputs: Arrays, budget: float) -> float:
    """Returns the latency with bands divided by the latency without. Each variant is loaded twice, in ABBA order,
    because large weights run a few percent slower on the fragmented pages that an earlier load receives."""
    models = [case.load(threads=1, bands=bands) for bands in (True, False, False, True)]
    calls = {str(i): functools.partial(model.run, inputs) for i, model in enumerate(models)}
    first, second, third, fourth = measure_interleaved_medians(calls, budget).values()
    return math.sqrt(first * fourth / (second * third))


def measure_footprint(case: Case, budget: float) -> Footprint:
    banded, unbanded = case.load(threads=1), case.load(threads=1, bands=False)
    inputs = make_inputs(case, banded)
    network = read_network(case, inputs)
    outputs = banded.run(inputs)
    return Footprint(
        bound=compute_layer_by_layer_bound(network),
        nbytes=make_warm_memory(banded, inputs, outputs).nbytes,
        growth=measure_growth_per_memory(banded, inputs, outputs),
        unbanded_nbytes=make_warm_memory(unbanded, inputs, {}).nbytes,
        time_ratio=measure_band_time_ratio(case, inputs, budget) if budget else None,
        is_convolutional=any("conv" in layer.op.lower() for layer in network.layers),
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.memory", description="Working memory on one thread, in KiB.")
    add_case_arguments(parser)
    parser.add_argument("--budget", type=float, default=2, help="seconds of timing for each model, or 0 (default 2)")
    arguments = parser.parse_args()
    cases = select_cases(arguments)
    width = max(len(case.name) for case in cases)

    def print_row(name: str, *cells: str) -> None:
        print(name.ljust(width), *(cell.rjust(9) for cell in cells), flush=True)

    print_row("KiB", "bound", "nbytes", "of bound", "growth", "unbanded", "time")
    results = {}
    for case in cases:
        try:
            results[case.name] = result = measure_footprint(case, arguments.budget)
        except (intarsia.Error, BaselineError) as error:
            print_row(case.name, f"not measured: {error}")
            continue
        bound, nbytes, growth, unbanded = (
            f"{size / 1024:,.0f}" for size in (result.bound, result.nbytes, result.growth, result.unbanded_nbytes)
        )
        bound_ratio = (
            "-" if result.bound_ratio is None else f"{result.bound_ratio:.3f}{'*' if result.is_counted else ' '}"
        )
        print_row(
            case.name,
            bound,
            nbytes,
            bound_ratio,
            growth,
            unbanded,
            f"{result.time_ratio:.3f}" if result.time_ratio else "-",
        )

    print("growth: private memory per additional working memory; time: latency with bands / latency without")
    if bound_ratios := [result.bound_ratio for result in results.values() if result.is_counted and result.bound_ratio]:
        mean = statistics.geometric_mean(bound_ratios)
        print(f"* convolutional, with a bound of 1 MiB or more: geometric mean {mean:.3f} over {len(bound_ratios)}")
    if times := {name: result.time_ratio for name, result in results.items() if result.time_ratio}:
        worst = max(times, key=times.__getitem__)
        print(f"time: geometric mean {statistics.geometric_mean(times.values()):.3f}, max {times[worst]:.3f} ({worst})")


if __name__ == "__main__":
    main()
