"""Error metrics and tolerances for comparing outputs with the reference runtime's."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite
from numpy.typing import NDArray

import intarsia
from bench.baselines import BaselineError, compute_reference_outputs
from bench.cases import Arrays, Case

FLOAT_TOLERANCE = 1e-4
FP16_TOLERANCE = 1e-2
QUANTIZED_TOLERANCE = 0.1


def compute_relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Returns the relative L2 error, or infinity if the shapes or the non-finite values differ."""
    if actual.shape != expected.shape:
        return math.inf
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(actual) & np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    error, norm = (np.linalg.norm(actual[finite] - expected[finite]), np.linalg.norm(expected[finite]))
    return float(error / norm) if norm else math.inf if error else 0.0


def is_quantized(case: Case) -> bool:
    """Whether the model quantizes its activations. An ONNX model with weight-only quantization counts as float."""
    if case.path.suffix == ".onnx":
        nodes = onnx.load(case.path, load_external_data=False).graph.node
        return any(node.op_type.startswith(("Quantize", "DynamicQuantize", "QLinear")) for node in nodes)
    graphs = tflite.ModelT.InitFromPackedBuf(case.path.read_bytes()).subgraphs
    scales = (tensor.quantization.scale for graph in graphs for tensor in graph.tensors if tensor.quantization)
    return any(scale is not None and len(scale) > 0 for scale in scales)


def has_fp16_activations(case: Case) -> bool:
    """Whether an ONNX model has float16 inputs, outputs or casts. Each engine rounds such a model at different ops."""
    if case.path.suffix != ".onnx":
        return False
    graph = onnx.load(case.path, load_external_data=False).graph
    types = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)]
    types += [attribute.i for node in graph.node if node.op_type == "Cast" for attribute in node.attribute]
    return onnx.TensorProto.FLOAT16 in types


@dataclass(frozen=True)
class OutputError:
    output: str
    error: float
    tolerance: float

    @property
    def is_within_tolerance(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        return f'output "{self.output}" has relative L2 error {self.error:.2g} (tolerance {self.tolerance:.2g})'


class ExpectedOutputs:
    """Reference outputs, each with a tolerance: 1e-4 for a float32 model, 1% for float16 and 10% for quantized, or
    twice the error between the reference runtime's unoptimized and optimized outputs if that is larger."""

    def __init__(self, case: Case, model: intarsia.Model, inputs: Arrays, expected: Arrays) -> None:
        self._infos = {info.name: info for info in model.outputs}
        self._expected = expected
        min_tolerance = (
            QUANTIZED_TOLERANCE
            if is_quantized(case)
            else FP16_TOLERANCE
            if has_fp16_activations(case)
            else FLOAT_TOLERANCE
        )
        self._tolerances = dict.fromkeys(expected, min_tolerance)
        with contextlib.suppress(BaselineError):
            unoptimized_outputs = compute_reference_outputs(case, inputs, unoptimized=True)
            reference_errors = {name: self._compute_error(name, unoptimized_outputs) for name in expected}
            self._tolerances |= {
                name: max(min_tolerance, 2 * error) for name, error in reference_errors.items() if math.isfinite(error)
            }

    def _compute_error(self, name: str, outputs: Arrays) -> float:
        if name not in outputs or outputs[name].dtype != self._expected[name].dtype:
            return math.inf
        info = self._infos[name]
        return compute_relative_error(info.dequantize(outputs[name]), info.dequantize(self._expected[name]))

    def find_worst_error(self, outputs: Arrays) -> OutputError:
        """Returns the output with the largest ratio of error to tolerance."""
        output_errors = [
            OutputError(name, self._compute_error(name, outputs), tolerance)
            for name, tolerance in self._tolerances.items()
        ]
        return max(output_errors, key=lambda output_error: output_error.error / output_error.tolerance)
