"""Runs many audio streams through one model that has internal recurrent state, such as Lyra's encoder.

python examples/python/audio_streams.py lyra_encoder.tflite first.wav second.wav ... -o features.npz

The streams share the weights. Each needs only a working memory, which carries its state from frame to frame.
"""

import argparse
import math
import sys
import wave

import numpy as np
from numpy.typing import NDArray

import intarsia


def read_frames(path: str, shape: list[int]) -> NDArray[np.float32]:
    with wave.open(path) as wav_file:
        if (wav_file.getnchannels(), wav_file.getsampwidth()) != (1, 2):
            sys.exit(f"{path}: expected one channel of 16-bit samples")
        samples = np.frombuffer(wav_file.readframes(wav_file.getnframes()), "<i2") / np.float32(32768)
    return np.pad(samples, (0, -len(samples) % math.prod(shape))).reshape(-1, *shape)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run each WAV file as a separate stream, concurrently.")
    parser.add_argument("model", help="a model whose input is one frame of samples")
    parser.add_argument("wav_files", nargs="+")
    parser.add_argument("-o", "--output", required=True, help="an .npz file, with an array for each stream in order")
    arguments = parser.parse_args()

    # A frame is too small to split between threads, so the streams run in parallel instead.
    model = intarsia.load(arguments.model, threads=1)
    audio, features = model.inputs[0], model.outputs[0]
    streams = [read_frames(path, [size or 1 for size in audio.shape or ()]) for path in arguments.wav_files]
    memories = [model.working_memory() for _ in streams]

    # Frames arrive interleaved, as from live sources. Requests on one memory run in the order of submission.
    futures: list[list[intarsia.Future]] = [[] for _ in streams]
    for frame_index in range(max(map(len, streams))):
        for frames, memory, submitted in zip(streams, memories, futures, strict=True):
            if frame_index < len(frames):
                submitted.append(model.submit({audio.name: audio.quantize(frames[frame_index])}, memory=memory))

    results = [features.dequantize([future.result()[features.name] for future in submitted]) for submitted in futures]
    np.savez(arguments.output, *results)
    for path, result, memory in zip(arguments.wav_files, results, memories, strict=True):
        print(f"{path}: {len(result)} frames in {memory.nbytes:,} bytes of working memory")


if __name__ == "__main__":
    main()
