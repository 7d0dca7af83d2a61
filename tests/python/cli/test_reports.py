import json
import os
import re

import numpy as np
import onnx
import pytest

import intarsia
from tests.python.small_models import AFFINE, COUNTER, DIGITS, POWER

MODEL = DIGITS / "digits.onnx"


def test_version_names_the_instruction_set(run_cli):
    completed = run_cli("--version", env=os.environ | {"INTARSIA_ISA": "baseline"})
    assert completed.stdout == f"intarsia {intarsia.__version__} (baseline)\n"


@pytest.mark.parametrize("name", ["", "run", "inspect", "bench", "compare", "devices", "plan"])
def test_help_examples_use_only_existing_options(run_cli, name):
    examples = re.findall(r"^  intarsia (\w+) (.*)", run_cli(*name.split(), "--help").stdout, re.MULTILINE)
    assert examples
    for subcommand, arguments in examples:
        listed_options = re.findall(r"--?[a-z-]+", run_cli(subcommand, "--help").stdout.split("Example")[0])
        assert {"--json", *(word for word in arguments.split() if word.startswith("-"))} <= set(listed_options)


def test_inspect_lists_inputs_outputs_nodes_and_memory(run_cli):
    text = run_cli("inspect", MODEL).stdout
    assert re.search(r"Inputs\n +image +float32\[1,1,8,8\]\nOutputs\n +probabilities +float32\[1,10\]\n", text)
    assert len(re.findall(r"\d+ +Conv +cpu ", text)) == 2
    assert "host arena" in text
    assert "of them using a reference kernel" in text
    assert re.search(r"\d+ +Conv +reference ", run_cli("inspect", MODEL, "--backends", "reference").stdout)


def test_inspect_plans_memory_when_shapes_are_known(run_cli, write_model):
    dynamic = json.loads(run_cli("inspect", write_model(POWER), "--json").stdout)
    assert dynamic["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, None], "dim_names": ["N", "N"]}]
    assert [node["op"] for node in dynamic["nodes"]] == ["MatMul"] * 3
    assert dynamic["program"] is None
    program = json.loads(run_cli("inspect", "model.onnx", "--json", "--shape", "x=5,5").stdout)["program"]
    assert sum(step["multiply_adds"] for step in program["steps"]) == 3 * 5**3


def test_inspect_shows_subgraphs_and_fallback_reason(run_cli, write_model):
    assert re.search(r" Loop +runtime.*\n(.*\n)* +\d+    Add ", run_cli("inspect", write_model(COUNTER)).stdout)
    float64_model = onnx.load_from_string(POWER)
    for value_info in (*float64_model.graph.input, *float64_model.graph.output):
        value_info.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    assert re.search(
        r"0 +MatMul +not on cpu +\w+", run_cli("inspect", write_model(float64_model.SerializeToString())).stdout
    )


def test_names_are_escaped_in_text_dot_and_json(run_cli, write_model, tmp_path):
    name = 'a"]; evil [label="\\N &lt;\x1b[2J\n'
    model = onnx.load_from_string(AFFINE)
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    file = write_model(model.SerializeToString())
    assert "\x1b" not in run_cli("inspect", file, "--dot", "graph.dot").stdout
    dot = (tmp_path / "graph.dot").read_text()
    assert r'input0 [label="a\"]; evil [label=\"\\N &amp;lt;\\x1b[2J\\x0a",' in dot
    assert "input0 -> node0" in dot
    assert "-> output0" in dot
    assert json.loads(run_cli("inspect", file, "--json").stdout)["inputs"][0]["name"] == name


def test_bench_times_runs_and_steps(run_cli, tmp_path):
    completed = run_cli("bench", MODEL, "--seconds", 0.02, "--threads", 1, "--json", "--trace", "trace.json")
    result = json.loads(completed.stdout)
    assert 0 < result["min_ms"] <= result["p50_ms"] <= result["p90_ms"] <= result["p99_ms"] <= result["max_ms"]
    assert result["threads"] == 1
    assert {"Conv", "MatMul", "Softmax"} <= {op for step in result["steps"] for op in step["ops"]}
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["kernel"] for step in result["steps"]]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_bench_requires_shape_and_shows_reference_backend(run_cli, write_model):
    assert "--shape" in run_cli("bench", write_model(POWER), status=1).stderr
    text = run_cli("bench", "model.onnx", "--shape", "4x4", "--seconds", 0, "--backends", "reference").stdout
    assert len(re.findall(r"reference +reference +MatMul", text)) == 3
    assert re.search(r"median .*, min .*, max ", text)


def test_compare_reports_matching_backends(run_cli):
    assert "cpu and reference agree on all" in run_cli("compare", MODEL, "-i", DIGITS / "seven.png").stdout


@pytest.mark.parametrize(
    ("tolerance", "status", "expected_text"), [(0, 1, "first diverge at node 0, MatMul"), (1e-4, 0, "agree")]
)
def test_compare_reports_first_node_exceeding_tolerance(
    run_cli, write_model, tmp_path, tolerance, status, expected_text
):
    # The backends accumulate a MatMul in different precisions, so the low-order bits differ.
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(0, 0.1, (64, 64)).astype(np.float32))
    assert (
        expected_text
        in run_cli("compare", write_model(POWER), "-i", "x.npy", "--tolerance", tolerance, status=status).stdout
    )
    completed = run_cli("compare", "model.onnx", "-i", "x.npy", "--tolerance", tolerance, "--json", status=status)
    comparison = json.loads(completed.stdout)
    assert 0 < comparison["largest_error"] < 1e-4
    assert comparison["agreeing_tensors"] == (0 if status else 3)
    assert (comparison["first_difference"] or {}).get("tensor") == ("square" if status else None)
