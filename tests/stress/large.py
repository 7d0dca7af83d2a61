"""Measures how load time and memory scale with the node count, and with external data larger than 2 GiB."""

import argparse
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import intarsia
from bench.process_memory import read_memory_usage

ROW = np.arange(1024, dtype=np.float32)


def build_model(nodes, weights, x_type, x_shape, y):
    x = helper.make_tensor_value_info("x", x_type, x_shape)
    graph = helper.make_graph(nodes, "g", [x], [helper.make_empty_tensor_value_info(y)], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def make_residual_model(node_count):
    """Blocks of five nodes, which all share three constants."""
    nodes, x = [], "x"
    for block in range(node_count // 5):
        a, b, c, d, y = (f"{letter}{block}" for letter in "abcdy")
        steps = [
            ("MatMul", [x, "w"], a),
            ("Add", [a, "b"], b),
            ("Tanh", [b], c),
            ("Mul", [c, "half"], d),
            ("Add", [d, x], y),
        ]
        nodes += [helper.make_node(op, inputs, [output]) for op, inputs, output in steps]
        x = y
    constants = {"w": np.eye(8, dtype=np.float32), "b": np.ones(8, np.float32), "half": np.float32(0.5)}
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    return build_model(nodes, weights, TensorProto.FLOAT, [4, 8], x).SerializeToString()


def make_external_data_model(directory, count):
    """An embedding table and `count` dense layers, `count` * 4 MiB each, in a sparse file with two nonzero rows."""
    width, block = len(ROW), len(ROW) * ROW.nbytes
    with (directory / "weights").open("wb") as file:
        for end in (count * block, 2 * count * block):
            file.seek(end - ROW.nbytes)
            file.write(ROW.tobytes())

    def make_external_tensor(name, rows, offset):
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[rows, width], data_location="EXTERNAL")
        for key, value in {"location": "weights", "offset": offset, "length": rows * ROW.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    weights = [make_external_tensor("table", count * width, 0)] + [
        make_external_tensor(f"w{i}", width, (count + i) * block) for i in range(count)
    ]
    nodes = [helper.make_node("Gather", ["table", "x"], ["y0"])]
    for i in range(count):
        nodes += [helper.make_node("MatMul", [f"y{i}", f"w{i}"], [f"p{i}"])]
        nodes += [helper.make_node("Add", [f"p{i}", f"y{i}"], [f"y{i + 1}"])]
    return build_model(nodes, weights, TensorProto.INT64, [2], f"y{count}").SerializeToString()


def measure_load(path, x):
    before, start = read_memory_usage("Rss"), time.process_time()
    model = intarsia.load(path, threads=1)
    seconds = time.process_time() - start
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024 - before / 2**20
    (y,) = model.run({"x": x}).values()
    return seconds, peak, y


def report_load(title, path, x):
    """Prints the fastest of three loads, and returns its output. Each runs in a new process, to isolate peak RSS."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        seconds, peak, y = min((pool.apply(measure_load, (path, x)) for _ in range(3)), key=lambda result: result[0])
    print(f"{title}: {seconds:.3f} s, {peak:.0f} MiB peak RSS", flush=True)
    return y


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000, 100_000, 1_000_000])
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.onnx"
        for count in parser.parse_args().nodes:
            path.write_bytes(make_residual_model(count))
            # Tanh is zero at -1 + 1, so that is a fixed point.
            np.testing.assert_array_equal(report_load(f"{count} nodes", path, np.full((4, 8), -1, np.float32)), -1)
        for count in (30, 300):
            path.write_bytes(make_external_data_model(path.parent, count))
            y = report_load(f"{8 * count} MiB of external data", path, [count * len(ROW) - 1, 0])
            np.testing.assert_array_equal(y, [ROW + ROW[-1] * ROW, 0 * ROW])
