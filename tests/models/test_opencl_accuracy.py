"""Runs every model with the OpenCL plug-in as the preferred backend."""

import pytest

import intarsia
from bench.accuracy import ExpectedOutputs
from bench.baselines import BaselineError, compute_reference_outputs
from bench.cases import make_inputs

FULLY_OFFLOADED_MODELS = {"resnet18", "mobilenet_v2", "minilm_l6", "blazeface_fp16"}


@pytest.fixture(scope="module")
def runtime():
    """Shared by all models, so that each OpenCL program is compiled once. Fails if there is no device."""
    return intarsia.Runtime(plugins=["opencl"])


def test_opencl_outputs_match_reference_runtime(runtime, case):
    model = runtime.load(case.path, signature=case.signature, backends=["opencl", "cpu"])
    inputs, report = make_inputs(case, model), intarsia.RunReport()
    outputs = model.run(inputs, report=report)
    if case.name in FULLY_OFFLOADED_MODELS:
        assert {node.backend for node in model.describe().nodes} == {"opencl"}
        kinds = [timed.step.kernel.partition(".")[0] for timed in report.steps]
        kernel_count = kinds.count("opencl")
        assert kinds == ["transfer"] * len(inputs) + ["opencl"] * kernel_count + ["transfer"] * len(outputs)
    try:
        expected = compute_reference_outputs(case, inputs)
    except BaselineError:
        expected = case.load().run(inputs)
    worst = ExpectedOutputs(case, model, inputs, expected).find_worst_error(outputs)
    assert worst.is_within_tolerance, str(worst)
