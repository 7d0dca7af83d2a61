"""Latency of Intarsia and the baseline runtimes on any models: python -m bench DIRECTORY_OR_FILE..."""

import argparse
import dataclasses
import importlib.metadata
import json
import statistics
import subprocess
import sys
from pathlib import Path

import intarsia
from bench.baselines import BASELINES
from bench.cases import BUILD_DIRECTORY, add_case_arguments, select_cases
from bench.chart import render_speedup_chart
from bench.speed import Result, Settings, benchmark_case


def parse_shape(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    peak_flops_program = BUILD_DIRECTORY / "bench/kernels/intarsia_ceiling"
    parser = argparse.ArgumentParser(
        "python -m bench", description="Check outputs, then compare latency with baselines."
    )
    add_case_arguments(parser)
    add = parser.add_argument
    add("--threads", type=int, default=1)
    add("--precision", choices=["fp32", "bf16"], default="fp32", help="for Intarsia and OpenVINO (default fp32)")
    add("--shape", type=parse_shape, action="append", help="1,3,640,640: shape of dynamic inputs; one row each")
    add("--budget", type=float, default=2, help="seconds of timing for each model (default 2)")
    add("--peers", nargs="*", choices=list(BASELINES), default=list(BASELINES), help="baseline runtimes (default all)")
    add("--requests", type=int, default=1, help="also measure throughput with this many concurrent requests")
    add("--ceiling", type=Path, default=peak_flops_program, help="the program that measures peak FLOP/s")
    add("--json", type=Path, help="also write the results to this file")
    add("--chart", type=Path, help="also plot the speedups in this SVG file")
    return parser.parse_args()


def measure_peak_rates(program: Path) -> dict[str, float]:
    """Returns the single-core peak operations per second, by element type."""
    if not program.exists():
        print(f"Cannot measure peak FLOP/s: {program} is not built", file=sys.stderr)
        return {}
    rates = json.loads(subprocess.run([program], check=True, capture_output=True).stdout)
    return {name: 1e9 * rate for name, rate in rates.items()}


def format_cells(result: Result, settings: Settings, peak_rates: dict[str, float]) -> dict[str, str]:
    """Returns the table cells of `result`, by column title."""

    def format_cell(value: float | None, spec: str, suffix: str = "") -> str:
        return "-" if value is None else f"{value:{spec}}{suffix}"

    def format_milliseconds(engine: str) -> str:
        return format_cell(result.seconds.get(engine, 0) * 1e3 or None, "#.4g").rstrip(".")

    peak_rate = peak_rates.get("int8" if result.kind.endswith("quantized") else settings.precision)
    seconds = result.seconds.get("intarsia")
    utilization = 2 * result.multiply_adds / seconds / (peak_rate * settings.threads) if peak_rate and seconds else None
    return {engine: format_milliseconds(engine) for engine in ("intarsia", *settings.peers)} | {
        "ratio": format_cell(result.ratio, ".2f", "x"),
        "ceiling": format_cell(utilization, ".0%"),
        "error": format_cell(result.error, ".0e"),
        "concurrent": format_cell(result.throughput_gain, ".2f", "x"),
        "ns/element": format_cell(
            1e9 * seconds / result.input_elements if seconds and result.input_elements else None, ".1f"
        ),
    }


def print_means(results: list[Result]) -> None:
    kinds = sorted({result.kind for result in results if result.ratio})
    for kind in [*kinds, "all"] if len(kinds) > 1 else kinds:
        ratios = {r.name: r.ratio for r in results if r.ratio and kind in (r.kind, "all")}
        slowest = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"{kind}: geometric mean {mean:.2f}x over {len(ratios)}, min {ratios[slowest]:.2f}x ({slowest})")
    if gains := [result.throughput_gain for result in results if result.throughput_gain]:
        print(f"concurrent requests: geometric mean {statistics.geometric_mean(gains):.2f}x the throughput of one")


def main() -> None:
    arguments = parse_arguments()
    cases = select_cases(arguments)
    if arguments.shape:
        cases = [dataclasses.replace(c, name=f"{c.name} {s}", free_shape=s) for c in cases for s in arguments.shape]
    settings = Settings(arguments.peers, arguments.threads, arguments.budget, arguments.requests, arguments.precision)
    peak_rates = measure_peak_rates(arguments.ceiling)
    versions = {"intarsia": intarsia.__version__}
    versions |= {baseline: importlib.metadata.version(BASELINES[baseline].distribution) for baseline in settings.peers}
    header_fields = [f"{name} {version}" for name, version in versions.items()]
    header_fields += [f"{name} peak {rate / 1e9:.0f} G/s" for name, rate in peak_rates.items()]
    print(f"Median ms on {settings.threads} thread(s), in {settings.precision}; {', '.join(header_fields)}")

    width = max(len(case.name) for case in cases)
    titles = [*versions, "ratio", "ceiling", "error", *(["concurrent"] * (settings.requests > 1))]
    titles += ["ns/element"] * bool(arguments.shape)

    def print_row(name: str, cells: dict[str, str]) -> None:
        print(name.ljust(width), *(cells[title].rjust(max(len(title), 8)) for title in titles), flush=True)

    print_row("", {title: title for title in titles})
    results = []
    for case in cases:
        results.append(result := benchmark_case(case, settings))
        print_row(case.name, format_cells(result, settings, peak_rates))
        for note in result.notes:
            print("   ", note)
    print_means(results)
    if arguments.json:
        rows = [dataclasses.asdict(result) | {"ratio": result.ratio} for result in results]
        document = {"versions": versions, **dataclasses.asdict(settings), "ceilings": peak_rates, "models": rows}
        arguments.json.write_text(json.dumps(document, indent=1) + "\n")
    if arguments.chart:
        arguments.chart.write_text(render_speedup_chart(results))
    if failed := [result.name for result in results if result.failed]:
        sys.exit(f"models that failed or exceeded the tolerance: {', '.join(failed)}")


if __name__ == "__main__":
    main()
