"""Rewrites a quantized ONNX model so that onnxruntime computes it exactly on every CPU.

On x86-64 without VNNI, onnxruntime multiplies uint8 activations by int8 weights with an instruction that saturates
each pair of products to 16 bits. Its kernels for uint8 weights are exact. Adding 128 to both the weights and their zero
point leaves the model's result unchanged.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper


class InputIndices(NamedTuple):
    activation_zero_point: int | None  # None if the operator quantizes its own activations, to uint8.
    weights: int
    weight_zero_point: int


INTEGER_OPERATORS = {
    "ConvInteger": InputIndices(2, 1, 3),
    "DynamicQuantizeMatMul": InputIndices(None, 1, 3),
    "MatMulInteger": InputIndices(2, 1, 3),
    "MatMulIntegerToFloat": InputIndices(4, 1, 5),
    "QGemm": InputIndices(2, 3, 5),
    "QLinearConv": InputIndices(2, 3, 5),
    "QLinearMatMul": InputIndices(2, 3, 5),
}


def get_input_name(node: onnx.NodeProto, index: int | None) -> str:
    """The name of the input at `index`, or "" if it is omitted."""
    return node.input[index] if index is not None and index < len(node.input) else ""


def convert_weights_to_uint8(graph: onnx.GraphProto) -> None:
    """Replaces the int8 initializers that the INTEGER_OPERATORS of `graph` use as weights, in place."""
    signed = {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if tensor.data_type == onnx.TensorProto.INT8
    }
    for node_index, node in enumerate(graph.node):
        indices = INTEGER_OPERATORS.get(node.op_type)
        # onnxruntime has no kernels for int8 activations with uint8 weights.
        if indices is None or get_input_name(node, indices.activation_zero_point) in signed:
            continue
        weights = signed.get(node.input[indices.weights])
        zero_point_name = get_input_name(node, indices.weight_zero_point)
        zero_point = signed.get(zero_point_name) if zero_point_name else np.zeros((), np.int8)
        if weights is None or zero_point is None:
            continue
        node.input.extend([""] * (indices.weight_zero_point + 1 - len(node.input)))
        # New initializers, since other nodes may use the int8 ones.
        for input_index, values in [(indices.weights, weights), (indices.weight_zero_point, zero_point)]:
            node.input[input_index] = f"uint8_input_{input_index}_of_node_{node_index}"
            unsigned = np.asarray(values.astype(np.int16) + 128, np.uint8)
            graph.initializer.append(numpy_helper.from_array(unsigned, node.input[input_index]))
