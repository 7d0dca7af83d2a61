"""Latency of greedy decoding with a growing KV cache, against the baselines: python -m bench.decoding MODEL

MODEL's inputs are token ids and the past cache, and its outputs are logits and the new cache (see bench.export_hub).
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import intarsia
from bench.baselines import create_onnxruntime_session, create_openvino_request, load_onnx_for_baselines
from bench.cases import Arrays, make_case
from bench.speed import SPIN_DOWN_SECONDS

FIRST_TOKEN = 464
TOKENS_PER_ROUND = 16
TABLE_ROW_COUNT = 4


def generate_tokens(
    step: Callable[[Arrays], Iterable[Any]], input_infos: Sequence[intarsia.TensorInfo]
) -> Iterator[tuple[int, float]]:
    """Yields each generated token and its latency in seconds."""
    token = FIRST_TOKEN
    cache = [np.zeros([size or 0 for size in info.shape or ()], info.dtype) for info in input_infos[1:]]
    while True:
        arrays = [np.array([[token]], input_infos[0].dtype), *cache]
        inputs = {info.name: array for info, array in zip(input_infos, arrays, strict=True)}
        start = time.perf_counter()
        logits, *cache = step(inputs)
        seconds = time.perf_counter() - start
        token = int(logits[0, -1].argmax())
        yield token, seconds


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.decoding", description="Compare decoding latency with baselines.")
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=256)
    arguments = parser.parse_args()
    case, threads = make_case(arguments.model), arguments.threads
    model = case.load(threads=threads)
    session = create_onnxruntime_session(load_onnx_for_baselines(case), threads)
    request = create_openvino_request(case, {}, threads)
    decoders = {
        "intarsia": generate_tokens(lambda inputs: model.run(inputs).values(), model.inputs),
        "onnxruntime": generate_tokens(lambda inputs: session.run(None, inputs), model.inputs),
        "openvino": generate_tokens(lambda inputs: request.infer(inputs, share_inputs=True).to_tuple(), model.inputs),
    }

    steps: dict[str, list[tuple[int, float]]] = {name: [] for name in decoders}
    for generated_count in range(0, arguments.tokens, TOKENS_PER_ROUND):
        for name, decoder in decoders.items():
            time.sleep(SPIN_DOWN_SECONDS if threads > 1 else 0)
            steps[name] += islice(decoder, min(TOKENS_PER_ROUND, arguments.tokens - generated_count))

    print(f"Median ms per token on {threads} thread(s)")
    print(f"{'cache':>10}", *(f"{title:>12}" for title in (*steps, "ratio")))
    all_lengths, lengths_per_row = range(arguments.tokens), math.ceil(arguments.tokens / TABLE_ROW_COUNT)
    for lengths in [
        *(all_lengths[start : start + lengths_per_row] for start in all_lengths[::lengths_per_row]),
        all_lengths,
    ]:
        intarsia_ms, *baseline_ms = (
            1e3 * statistics.median(samples[i][1] for i in lengths) for samples in steps.values()
        )
        print(
            f"{lengths[0]}-{lengths[-1]}".rjust(10),
            *(f"{t:12.3f}" for t in (intarsia_ms, *baseline_ms)),
            f"{min(baseline_ms) / intarsia_ms:11.2f}x",
        )
    if [token for token, _ in steps["intarsia"]] != [token for token, _ in steps["onnxruntime"]]:
        sys.exit("Intarsia and onnxruntime generated different tokens")


if __name__ == "__main__":
    main()
