"""Checks that apply to every model in the --models directory."""

import re

import numpy as np
import pytest

import intarsia
from bench.accuracy import ExpectedOutputs
from bench.baselines import BaselineError, compute_reference_outputs
from bench.cases import make_inputs
from bench.speed import count_reference_operators

COMPUTE_INTENSIVE_OPS = re.compile(
    "Conv|MatMul|Attention|LSTM|GRU|RNN|MaxPool|AveragePool|Resize|Softmax|LayerNorm|RMSNorm"
)


def test_outputs_match_reference_runtime(case):
    model = case.load()
    inputs = make_inputs(case, model)
    outputs = model.run(inputs)
    try:
        expected = compute_reference_outputs(case, inputs)
    except BaselineError as error:
        pytest.skip(f"Intarsia runs the model, but {error}")
    worst = ExpectedOutputs(case, model, inputs, expected).find_worst_error(outputs)
    assert worst.is_within_tolerance, str(worst)


def test_runs_are_deterministic_and_use_optimized_kernels(case):
    model = case.load()
    inputs = make_inputs(case, model)
    memory, report = model.working_memory(), intarsia.RunReport()
    first = model.run(inputs, memory=memory)
    memory.reset()
    np.testing.assert_equal(model.run(inputs, memory=memory, report=report), first)
    np.testing.assert_equal(inputs, make_inputs(case, model))
    assert [op for op in count_reference_operators(model, report) if COMPUTE_INTENSIVE_OPS.search(op)] == []
