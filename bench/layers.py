"""A model's operators in file order, with the tensor shapes that the reference runtime reports."""

import math
from dataclasses import dataclass

import onnx

from bench.baselines import (
    BaselineError,
    create_litert_interpreter,
    create_onnxruntime_session,
    get_reference_runtime,
    load_onnx_for_baselines,
    translate_baseline_errors,
)
from bench.cases import Arrays, Case


@dataclass(frozen=True)
class Tensor:
    id: str | int
    shape: tuple[int, ...]
    itemsize: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Layer:
    op: str
    inputs: list[Tensor]  # Excludes omitted optional inputs.
    outputs: list[Tensor]


@dataclass(frozen=True)
class Network:
    layers: list[Layer]
    inputs: set[str | int]
    outputs: set[str | int]


def read_onnx_network(case: Case, inputs: Arrays) -> Network:
    model = load_onnx_for_baselines(case)
    graph = model.graph
    names = [name for node in graph.node for name in node.output if name]
    declared = {output.name for output in graph.output}
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in declared)
    arrays = (
        dict(zip(names, create_onnxruntime_session(model, unoptimized=True).run(names, inputs), strict=True)) | inputs
    )
    tensors = {name: Tensor(name, array.shape, array.itemsize) for name, array in arrays.items()}
    for weight in graph.initializer:
        itemsize = onnx.helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize
        tensors[weight.name] = Tensor(weight.name, tuple(weight.dims), itemsize)
    layers = [
        Layer(node.op_type, [tensors[n] for n in node.input if n], [tensors[n] for n in node.output if n])
        for node in graph.node
    ]
    return Network(layers, set(inputs), declared)


def read_tflite_network(case: Case, inputs: Arrays) -> Network:
    interpreter, feed, outputs = create_litert_interpreter(case, inputs)
    tensors = {
        t["index"]: Tensor(t["index"], tuple(t["shape"].tolist()), getattr(t["dtype"](), "itemsize", 0))
        for t in interpreter.get_tensor_details()
    }
    layers = [
        Layer(op["op_name"], *([tensors[i] for i in op[side] if i in tensors] for side in ("inputs", "outputs")))
        for op in interpreter._get_ops_details()
        if op["op_name"] != "DELEGATE"
    ]
    return Network(layers, set(feed), set(outputs.values()))


def read_network(case: Case, inputs: Arrays) -> Network:
    """Returns the operators of the main graph, in file order."""
    if case.signature is not None:
        raise BaselineError("litert does not list the operators of a signature")
    with translate_baseline_errors(get_reference_runtime(case)):
        return read_onnx_network(case, inputs) if case.path.suffix == ".onnx" else read_tflite_network(case, inputs)
