"""Baseline runtimes behind one interface: each creates a Runner from a case, its inputs and a thread count."""

import contextlib
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.cases import Arrays, Case
from bench.unsigned_weights import convert_weights_to_uint8


class BaselineError(Exception):
    """A baseline runtime could not load or run a model."""


@dataclass(frozen=True)
class Runner:
    first_outputs: Arrays  # From the first run, so a stateful model is in its initial state.
    run: Callable[[], object]


def load_onnx_for_baselines(case: Case) -> onnx.ModelProto:
    """Loads the model and converts each single-element blockwise scale to a scalar, which onnxruntime requires."""
    model = onnx.load(case.path)
    single_element_tensors = {
        tensor.name: tensor for tensor in model.graph.initializer if all(size == 1 for size in tensor.dims)
    }
    for node in model.graph.node:
        block_sizes = [attribute for attribute in node.attribute if attribute.name == "block_size"]
        if (
            node.op_type == "DequantizeLinear"
            and block_sizes
            and all(name in single_element_tensors for name in node.input[1:])
        ):
            block_sizes[0].i = 0
            for name in node.input[1:]:
                del single_element_tensors[name].dims[:]
    return model


def create_onnxruntime_session(
    model: onnx.ModelProto | Path, threads: int = 1, unoptimized: bool = False, exact: bool = False
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if unoptimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if exact:
        # The integer operators that onnxruntime's own fusions create get uint8 weights too.
        options.add_session_config_entry("session.x64quantprecision", "1")
    source = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def create_onnxruntime_runner(
    case: Case, inputs: Arrays, threads: int, unoptimized: bool = False, from_file: bool = False
) -> Runner:
    session = create_onnxruntime_session(
        case.path if from_file else load_onnx_for_baselines(case), threads, unoptimized
    )
    names = [output.name for output in session.get_outputs()]
    return Runner(dict(zip(names, session.run(names, inputs), strict=True)), lambda: session.run(names, inputs))


def create_litert_interpreter(
    case: Case, inputs: Arrays, **options: Any
) -> tuple[Interpreter, dict[int, Any], dict[str, int]]:
    """Returns an interpreter resized for `inputs`, the inputs by tensor index, and each output's tensor index."""
    interpreter = Interpreter(str(case.path), **options)
    details = {detail["name"]: detail for detail in interpreter.get_input_details()}
    for name, array in inputs.items():
        if tuple(details[name]["shape"]) != array.shape:
            interpreter.resize_tensor_input(details[name]["index"], array.shape)
    interpreter.allocate_tensors()
    outputs = {detail["name"]: detail["index"] for detail in interpreter.get_output_details()}
    return (interpreter, {details[name]["index"]: array for name, array in inputs.items()}, outputs)


def create_litert_runner(case: Case, inputs: Arrays, threads: int, unoptimized: bool = False) -> Runner:
    resolver = OpResolverType.BUILTIN_REF if unoptimized else OpResolverType.AUTO
    options = {"num_threads": threads, "experimental_op_resolver_type": resolver}
    if case.signature is not None:
        signature = Interpreter(str(case.path), **options).get_signature_runner(case.signature)
        return Runner(signature(**inputs), lambda: signature(**inputs))
    interpreter, feed, outputs = create_litert_interpreter(case, inputs, **options)

    def run() -> Arrays:
        for index, array in feed.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return Runner(run(), run)


def create_openvino_request(case: Case, static_inputs: Arrays, threads: int, precision: str = "fp32") -> Any:
    """Returns an infer request, compiled with static shapes for `static_inputs`. Other inputs stay dynamic."""
    import openvino  # Only the benchmark installs it.

    core = openvino.Core()
    model = core.read_model(case.path)
    model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in static_inputs.items()})
    options = {
        "INFERENCE_PRECISION_HINT": precision.replace("fp", "f"),
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
        "PERFORMANCE_HINT": "LATENCY",
    }
    return core.compile_model(model, "CPU", options).create_infer_request()


def create_openvino_runner(case: Case, inputs: Arrays, threads: int, precision: str = "fp32") -> Runner:
    request = create_openvino_request(case, inputs, threads, precision)
    results = request.infer(inputs)
    outputs = {name: results[port] for port in request.model_outputs for name in port.get_names()}
    # The request reuses its input and output tensors, which is OpenVINO's fastest path from Python.
    return Runner(outputs, lambda: request.infer(share_outputs=True))


@dataclass(frozen=True)
class Baseline:
    distribution: str
    formats: tuple[str, ...]
    create_runner: Callable[..., Runner]


BASELINES = {
    "onnxruntime": Baseline("onnxruntime", (".onnx",), create_onnxruntime_runner),
    "openvino": Baseline("openvino", (".onnx", ".tflite"), create_openvino_runner),
    "litert": Baseline("ai-edge-litert", (".tflite",), create_litert_runner),
}


def get_reference_runtime(case: Case) -> str:
    """Returns the name of the model format's own runtime, which produces the expected outputs."""
    return "onnxruntime" if case.path.suffix == ".onnx" else "litert"


@contextlib.contextmanager
def translate_baseline_errors(name: str) -> Iterator[None]:
    """Converts any exception from the baseline runtime `name`, except ImportError, to BaselineError."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # The runtimes' exceptions have no more specific common base class.
        reason = textwrap.shorten(str(error).strip().rpartition("\n")[2], 120, placeholder="...")
        raise BaselineError(f"{name} cannot run the model: {reason}") from error


def create_baseline_runner(name: str, case: Case, inputs: Arrays, threads: int = 1, **options: Any) -> Runner:
    with translate_baseline_errors(name):
        return BASELINES[name].create_runner(case, inputs, threads, **options)


def compute_reference_outputs(case: Case, inputs: Arrays, unoptimized: bool = False) -> Arrays:
    """Returns the reference runtime's outputs, from integer kernels that do not saturate."""
    if get_reference_runtime(case) != "onnxruntime":
        return create_baseline_runner(get_reference_runtime(case), case, inputs, unoptimized=unoptimized).first_outputs
    with translate_baseline_errors("onnxruntime"):
        model = load_onnx_for_baselines(case)
        convert_weights_to_uint8(model.graph)
        session = create_onnxruntime_session(model, unoptimized=unoptimized, exact=True)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, inputs), strict=True))
