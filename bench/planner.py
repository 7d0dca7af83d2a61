"""Compares the memory planner with SuperMalloc: python -m bench.planner DIRECTORY

DIRECTORY contains problems as CSV files, in hard/ (each named NAME.CAPACITY.csv), networks/ and large/. Intarsia's
times cover the whole `intarsia plan` process on one thread. SuperMalloc's cover only its solver, with one thread for
each of its three orderings. omnimalloc validates every plan and computes the lower bounds.
"""

import argparse
import csv
import dataclasses
import random
import subprocess
import tempfile
import time
from pathlib import Path

import omnimalloc
from omnimalloc import Allocation, _cpp
from omnimalloc.allocators.supermalloc import DEFAULT_HEURISTICS, SupermallocAllocator

Blocks = list[Allocation]


@dataclasses.dataclass
class PlanResult:
    seconds: float
    size: int | None  # None if no plan was found.
    peak_kib: int = 0

    @property
    def milliseconds(self) -> str:
        return f"{self.seconds * 1e3:.0f}"

    def format_gap(self, bound: int) -> str:
        return "none" if not self.size else "0" if self.size == bound else f"{100 * (self.size / bound - 1):.3g}%"


def read_blocks(path: Path) -> Blocks:
    with path.open() as file:
        return [
            Allocation(i, int(r["size"]), int(r["lower"]), int(r["upper"]), int(r["offset"]) if "offset" in r else None)
            for i, r in enumerate(csv.DictReader(file))
        ]


def get_lifetime(block: Allocation) -> tuple[int, int]:
    assert isinstance(block.start, int) and isinstance(block.end, int)
    return block.start, block.end


def shuffle_and_mirror(blocks: Blocks) -> Blocks:
    end_time = max(get_lifetime(block)[1] for block in blocks)
    mirrored = [Allocation(b.id, b.size, end_time - get_lifetime(b)[1], end_time - get_lifetime(b)[0]) for b in blocks]
    return random.Random(0).sample(mirrored, len(mirrored))


def repeat_problem(blocks: Blocks, repeat_count: int) -> Blocks:
    """Returns `repeat_count` copies of the problem, concatenated in time."""
    length = max(get_lifetime(block)[1] for block in blocks)
    return [
        Allocation(
            f"{repetition}.{b.id}",
            b.size,
            get_lifetime(b)[0] + repetition * length,
            get_lifetime(b)[1] + repetition * length,
        )
        for repetition in range(repeat_count)
        for b in blocks
    ]


def run_intarsia(program: Path, blocks: Blocks, *options: str) -> PlanResult:
    with tempfile.TemporaryDirectory() as directory:
        problem, plan, usage = (Path(directory) / name for name in ("problem.csv", "plan.csv", "usage"))
        rows = (f"{b.id},{b.start},{b.end},{b.size}\n" for b in blocks)
        problem.write_text("id,lower,upper,size\n" + "".join(rows))
        command = ["time", "--format=%M", f"--output={usage}", str(program), "plan", str(problem), "-o", str(plan)]
        start = time.perf_counter()
        process = subprocess.run([*command, *options], stdout=subprocess.DEVNULL, check=False)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            return PlanResult(seconds, None)
        planned_blocks = read_blocks(plan)
        if len(planned_blocks) != len(blocks) or _cpp.find_collision(planned_blocks):
            raise SystemExit("Intarsia's plan has missing or overlapping blocks")
        return PlanResult(seconds, max(block.height or 0 for block in planned_blocks), int(usage.read_text()))


def fit_with_supermalloc(blocks: Blocks, capacity: int, timeout: float) -> PlanResult:
    # SuperMalloc searches until it reaches the lower bound, so an isolated final block raises that bound to `capacity`.
    end_time = max(get_lifetime(block)[1] for block in blocks)
    filler = Allocation(len(blocks), capacity, end_time, end_time + 1)
    start = time.perf_counter()
    problem = _cpp.Partition.from_allocations([*blocks, filler])
    limit = capacity + 1  # Its bounds are exclusive.
    members = [problem.reorder("".join(keys)).with_bound(limit) for keys in DEFAULT_HEURISTICS]
    solution = _cpp.try_solve_many(members, limit, None, True, True, True, True, True, timeout, len(members))
    return PlanResult(time.perf_counter() - start, solution.peak if solution else None)


def minimize_with_supermalloc(blocks: Blocks, timeout: float) -> PlanResult:
    start = time.perf_counter()
    peak = SupermallocAllocator(timeout, num_threads=len(DEFAULT_HEURISTICS)).solve(tuple(blocks)).peak
    return PlanResult(time.perf_counter() - start, peak)


def print_row(name: str, *cells: object) -> None:
    print(f"{name:24}", *(f"{cell!s:>14}" for cell in cells), flush=True)


def report_hard(paths: list[Path], program: Path, timeout: float) -> None:
    print_row("ms to fit the capacity", "Intarsia", "SuperMalloc", "mirrored: ours", "SuperMalloc")
    rows = []
    for path in paths:
        capacity = int(path.stem.split(".")[1])
        blocks = read_blocks(path)
        row = []
        for variant in (blocks, shuffle_and_mirror(blocks)):
            row.append(run_intarsia(program, variant, f"--capacity={capacity}"))
            row.append(fit_with_supermalloc(variant, capacity, timeout))
        print_row(path.stem, *(("" if o.size and o.size <= capacity else "none in ") + o.milliseconds for o in row))
        rows.append(row)
    print_row("all", *(f"{sum(o.seconds for o in column) * 1e3:.0f}" for column in zip(*rows, strict=True)))


def report_gaps(paths: list[Path], program: Path, timeout: float | None) -> None:
    baseline_titles = ["SuperMalloc", "ms"] if timeout else []
    print_row("over the bound", "blocks", "single_axis", "greedy", "search", "ms", *baseline_titles)
    for path in paths:
        blocks = read_blocks(path)
        bound = _cpp.antichain_pressure(blocks, None)
        results = [run_intarsia(program, blocks, f"--strategy={name}") for name in ("single_axis", "greedy", "search")]
        results += [minimize_with_supermalloc(blocks, timeout)] if timeout else []
        searches = (cell for result in results[2:] for cell in (result.format_gap(bound), result.milliseconds))
        print_row(path.stem, len(blocks), *(result.format_gap(bound) for result in results[:2]), *searches)


def report_scaling(path: Path, program: Path) -> None:
    print_row(f"{path.stem}, repeated", "blocks", "ms", "peak MiB")
    for repeat_count in (1, 10):
        blocks = repeat_problem(read_blocks(path), repeat_count)
        result = run_intarsia(program, blocks)
        print_row(f"{repeat_count} times", len(blocks), result.milliseconds, f"{result.peak_kib / 1024:.0f}")


def main() -> None:
    parts = ["hard", "networks", "large", "scaling"]
    parser = argparse.ArgumentParser("python -m bench.planner", description="Compare the planner with SuperMalloc.")
    parser.add_argument("directory", type=Path, help="contains the subdirectories hard, networks and large")
    parser.add_argument("--program", type=Path, default=Path("build/release/bin/intarsia"))
    parser.add_argument("--timeout", type=float, default=5, help="SuperMalloc's seconds for each problem (default 5)")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    hard, networks, large = (sorted((arguments.directory / name).glob("*.csv")) for name in parts[:3])
    if not (hard and networks and large):
        parser.error(f"{arguments.directory} needs CSV files in each of hard, networks and large")

    print(f"omnimalloc {omnimalloc.__version__}")
    if "hard" in arguments.only:
        report_hard(hard, arguments.program, arguments.timeout)
    if "networks" in arguments.only:
        report_gaps(networks, arguments.program, arguments.timeout)
    if "large" in arguments.only:
        report_gaps(large, arguments.program, None)  # SuperMalloc's timeout does not cover its setup.
    if "scaling" in arguments.only:
        report_scaling(max(large, key=lambda path: path.stat().st_size), arguments.program)


if __name__ == "__main__":
    main()
