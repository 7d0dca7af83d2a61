import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import intarsia
from bench.accuracy import compute_relative_error
from tests.python.small_models import POWER, parse_model

HEIGHT = 512


def make_bottleneck_model():
    """An inverted bottleneck. Bands avoid materializing its large intermediate tensors."""
    model = onnx.load_from_string(
        parse_model(f"""g (float[1,4,{HEIGHT},12] x) => (float[1,8,1,1] y) {{
            expanded = Conv(x, expand)
            rectified = Relu(expanded)
            filtered = Conv<group = 64, pads = [1, 1, 1, 1]>(rectified, depthwise)
            projected = Conv(filtered, project)
            y = GlobalAveragePool(projected)
        }}""")
    )
    random = np.random.default_rng(0)
    for name, shape in {"expand": (64, 4, 1, 1), "depthwise": (64, 1, 3, 3), "project": (8, 64, 1, 1)}.items():
        model.graph.initializer.append(numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name))
    return model.SerializeToString()


STATIC_MODEL = make_bottleneck_model()
IMAGE = {"x": np.random.default_rng(1).normal(size=(1, 4, HEIGHT, 12)).astype(np.float32)}


def run_and_measure_memory(**options):
    model = intarsia.load(STATIC_MODEL, threads=1, **options)
    memory = model.working_memory()
    return model.run(IMAGE, memory=memory)["y"], memory.nbytes


def get_minimum_memory_limit():
    with pytest.raises(intarsia.Error, match="memory_limit=0 is below") as raised:
        intarsia.load(STATIC_MODEL, threads=1, memory_limit=0)
    assert raised.value.code == "resource_exhausted"
    return int(re.search(r"minimum arena size of (\d+)", str(raised.value))[1])


def test_bands_can_be_disabled():
    (banded, banded_bytes), (unbanded, unbanded_bytes) = run_and_measure_memory(), run_and_measure_memory(bands=False)
    assert banded_bytes < unbanded_bytes / 2
    assert compute_relative_error(banded, unbanded) < 1e-6


def test_reported_minimum_limit_is_achievable():
    expected, default_bytes = run_and_measure_memory()
    minimum = get_minimum_memory_limit()
    assert minimum < default_bytes
    actual, nbytes = run_and_measure_memory(memory_limit=minimum)
    assert nbytes == minimum
    assert compute_relative_error(actual, expected) < 1e-6
    with pytest.raises(intarsia.Error, match=f"minimum arena size of {minimum} bytes for these input shapes$"):
        run_and_measure_memory(memory_limit=minimum - 1)


def test_satisfied_limit_does_not_change_memory_size():
    default_bytes = run_and_measure_memory()[1]
    assert run_and_measure_memory(memory_limit=default_bytes)[1] == default_bytes


def test_limit_applies_to_each_run_with_dynamic_shapes():
    limit = intarsia.load(POWER, threads=1).describe_program({"x": [40, 40]}).arenas[0].size
    model = intarsia.load(POWER, threads=1, memory_limit=limit)
    memory = model.working_memory()
    with pytest.raises(intarsia.Error, match="memory_limit"):
        model.run({"x": np.eye(200, dtype=np.float32)}, memory=memory)
    for size in range(1, 41):
        model.run({"x": np.eye(size, dtype=np.float32)}, memory=memory)
    assert memory.nbytes == limit


@pytest.mark.parametrize("limit", [-1, "1 MiB", 1.5])
def test_limit_must_be_a_byte_count(limit):
    with pytest.raises(intarsia.Error, match="memory_limit: expected a number of bytes"):
        intarsia.load(STATIC_MODEL, memory_limit=limit)


def test_cli_accepts_memory_limit_and_no_bands(run_cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(STATIC_MODEL)
    inspect = ("inspect", "model.onnx", "--threads", 1)
    assert "memory_limit=2048 is below" in run_cli(*inspect, "--memory-limit", "2KiB", status=1).stderr
    assert "band(" in run_cli(*inspect, "--json", "--memory-limit", get_minimum_memory_limit()).stdout
    assert "band(" not in run_cli(*inspect, "--json", "--no-bands").stdout
