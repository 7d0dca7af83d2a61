"""Latency of each optimized operator in isolation, against onnxruntime: python -m bench.operators

Times are end-to-end Python calls with ONNX's NCHW layout. A small case therefore measures mostly call overhead, and an
image operator includes the transposes to and from NHWC that a whole model needs only once.
"""

import argparse
import statistics
import sys

import numpy as np
import onnx

import intarsia
from bench.accuracy import FLOAT_TOLERANCE, compute_relative_error
from bench.baselines import create_onnxruntime_session
from bench.cases import Arrays
from bench.operator_cases import list_operator_models
from bench.speed import SPIN_DOWN_SECONDS
from bench.timing import measure_interleaved_medians


def compare_operator(source: onnx.ModelProto, inputs: Arrays, threads: int, budget: float) -> tuple[float, float, bool]:
    """Returns Intarsia's and onnxruntime's seconds, and whether the outputs match: to 1e-4, or to 1 LSB for uint8."""
    model = intarsia.load(source.SerializeToString(), threads=threads)
    session = create_onnxruntime_session(source, threads)
    (actual,), (expected,) = model.run(inputs).values(), session.run(None, inputs)
    if expected.dtype == np.uint8:
        matches = actual.shape == expected.shape and np.abs(actual.astype(int) - expected).max() <= 1
    else:
        matches = compute_relative_error(actual, expected) <= FLOAT_TOLERANCE
    calls = {"intarsia": lambda: model.run(inputs), "onnxruntime": lambda: session.run(None, inputs)}
    seconds = measure_interleaved_medians(calls, budget, SPIN_DOWN_SECONDS if threads > 1 else 0)
    return seconds["intarsia"], seconds["onnxruntime"], bool(matches)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.operators", description="Compare each operator with onnxruntime.")
    add = parser.add_argument
    add("-k", "--only", type=lambda text: text.split(","), default=[""], help="select cases by substring, such as a,b")
    add("--threads", type=int, default=1)
    add("--budget", type=float, default=0.05, help="seconds of timing for each case (default 0.05)")
    arguments = parser.parse_args()
    cases = [
        (name, make_model)
        for name, make_model in list_operator_models()
        if any(part in name for part in arguments.only)
    ]
    if not cases:
        sys.exit(f"no case name contains any of {arguments.only}")

    width = max(len(name) for name, _ in cases)
    print(f"Median microseconds on {arguments.threads} thread(s)")
    print(f"{'':{width}} {'intarsia':>10} {'onnxruntime':>12} {'ratio':>8}")
    ratios, mismatches = {}, []
    for name, make_model in cases:
        intarsia_seconds, baseline_seconds, matches = compare_operator(
            *make_model(), arguments.threads, arguments.budget
        )
        ratios[name] = baseline_seconds / intarsia_seconds
        if not matches:
            mismatches.append(name)
        print(
            f"{name:{width}} {intarsia_seconds * 1e6:10.1f} {baseline_seconds * 1e6:12.1f} {ratios[name]:7.2f}x",
            flush=True,
        )
    lowest = "; ".join(f"{name} {ratios[name]:.2f}x" for name in sorted(ratios, key=ratios.__getitem__)[:5])
    print(f"geometric mean {statistics.geometric_mean(ratios.values()):.2f}x over {len(ratios)}; lowest: {lowest}")
    if mismatches:
        sys.exit(f"outputs differ from onnxruntime's: {'; '.join(mismatches)}")


if __name__ == "__main__":
    main()
