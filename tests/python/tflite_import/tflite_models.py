"""Writes small TFLite models, and runs them with LiteRT and with Intarsia."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import intarsia

PATHS = {"default": {}, "reference": {"backends": ["reference"], "optimize": False}}
_random = np.random.default_rng(0)


def reseed():
    _random.bit_generator.state = np.random.default_rng(0).bit_generator.state


def normal(*shape):
    return _random.normal(0, 1, shape).astype(np.float32)


@dataclass(frozen=True)
class Tensor:
    """A graph input or operator output with an example `value`, a constant, or a variable."""

    value: np.ndarray
    constant: bool = False
    variable: bool = False
    role: str = "data"  # Or "weights" or "bias", which use different quantization schemes.
    axis: int | None = None  # The per-channel quantization axis.
    scales: tuple = ()
    zero_point: int = 0
    fields: dict = field(default_factory=dict)  # Overrides for the schema's TensorT.


def const(value, dtype=None):
    """Returns a constant tensor. Python ints and floats default to int32 and float32."""
    array = np.asarray(value, dtype)
    if dtype is None and not isinstance(value, np.ndarray):
        array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
    return Tensor(array, constant=True)


def weights(*shape, axis=None):
    return Tensor(normal(*shape) / 3, constant=True, role="weights", axis=axis)


def bias(size):
    return Tensor(normal(size) / 3, constant=True, role="bias")


def state(*shape):
    return Tensor(np.zeros(shape, np.float32), variable=True)


def result(dtype=np.float32, *shape):
    return Tensor(np.zeros(shape, dtype))


def as_tensor(value):
    return value if value is None or isinstance(value, Tensor) else Tensor(np.asarray(value))


def encoded(tensor, dtype, scales, zero_point=0):
    """Returns `tensor` with its value quantized to `dtype`."""
    scales = np.atleast_1d(scales).astype(np.float32)
    shape = [-1 if axis == tensor.axis else 1 for axis in range(tensor.value.ndim)]
    limits = np.iinfo(dtype)
    quantized = np.rint(tensor.value / scales.reshape(shape).astype(float)) + zero_point
    value = np.asarray(np.clip(quantized, limits.min, limits.max)).astype(dtype)
    return replace(tensor, value=value, scales=tuple(scales.tolist()), zero_point=zero_point)


def compute_quantization_params(values, dtype):
    """Returns a scale and a zero point whose range includes `values` and zero."""
    low, high = min(np.min(values), 0), max(np.max(values), 1e-3)
    if np.dtype(dtype).itemsize > 1:
        return max(-low, high) / 32767, 0
    scale = (high - low) / 255
    return scale, int(np.iinfo(dtype).min - np.rint(low / scale))


def as_int8_weights(tensor):
    reduction_axes = tuple(axis for axis in range(tensor.value.ndim) if axis != tensor.axis)
    return encoded(tensor, np.int8, np.abs(tensor.value).max(reduction_axes) / 127)


def table(kind, **fields):
    """Creates the FlatBuffers table `kind` with the given fields."""
    schema_object = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(schema_object, name), name
        setattr(schema_object, name, value)
    return schema_object


class Writer:
    """Builds a TFLite model. Tensors and operators are added to the current subgraph, `graph`."""

    def __init__(self):
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.subgraph()

    def subgraph(self):
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, value):
        tensor, index = as_tensor(value), len(self.graph.tensors)
        kind = getattr(schema.TensorType, tensor.value.dtype.name.upper())
        schema_object = table(
            "Tensor", name=f"t{index}", type=kind, shape=list(tensor.value.shape), isVariable=tensor.variable
        )
        if tensor.constant:
            schema_object.buffer = len(self.model.buffers)
            self.model.buffers.append(table("Buffer", data=np.frombuffer(tensor.value.tobytes(), np.uint8)))
        if tensor.scales:
            schema_object.quantization = table(
                "QuantizationParameters",
                scale=list(tensor.scales),
                zeroPoint=[tensor.zero_point] * len(tensor.scales),
                quantizedDimension=tensor.axis or 0,
            )
        vars(schema_object).update(tensor.fields)
        self.graph.tensors.append(schema_object)
        return index

    def input(self, value):
        self.graph.inputs.append(self.tensor(value))
        return self.graph.inputs[-1]

    def output(self, *indices):
        self.graph.outputs.extend(indices)

    def op(self, name, inputs, outputs=None, options=None):
        """Adds an operator and returns its output indices, or a single index. Each input is an index, a Tensor or None.
        `options` is a table, or bytes for a custom operator."""
        builtin = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = table("OperatorCode", builtinCode=builtin, deprecatedBuiltinCode=min(builtin, 127))
        code.version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no BROADCAST_TO version 1.
        code.customCode = name if builtin == schema.BuiltinOperator.CUSTOM else None
        schema_object = table("Operator", opcodeIndex=len(self.model.operatorCodes))
        schema_object.inputs = [-1 if x is None else x if isinstance(x, int) else self.tensor(x) for x in inputs]
        schema_object.outputs = [self.tensor(y) for y in ([result()] if outputs is None else outputs)]
        if isinstance(options, bytes):
            schema_object.customOptions = list(options)
        elif options is not None:
            schema_object.builtinOptions = options
            schema_object.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.model.operatorCodes.append(code)
        self.graph.operators.append(schema_object)
        return schema_object.outputs[0] if len(schema_object.outputs) == 1 else schema_object.outputs

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def one_operator(name, inputs, outputs=None, options=None):
    """Returns a Writer for a single-operator model, and the values of its graph inputs."""
    writer, tensors = Writer(), [as_tensor(x) for x in inputs]
    is_graph_input = [x is not None and not x.constant and not x.variable for x in tensors]
    writer.op(
        name,
        [writer.input(x) if is_input else x for x, is_input in zip(tensors, is_graph_input, strict=True)],
        outputs,
        options,
    )
    writer.output(*writer.graph.operators[0].outputs)
    return writer, [x.value for x, is_input in zip(tensors, is_graph_input, strict=True) if is_input]


def litert(content, runs, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    """Runs LiteRT on each input list in `runs`, in order, and returns the outputs of each run."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    results = []
    for inputs in runs:
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        results.append([interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()])
    return results


def run(model, inputs):
    outputs = model.run({info.name: value for info, value in zip(model.inputs, inputs, strict=True)})
    return [outputs[info.name] for info in model.outputs]


def assert_outputs_match(actual, expected, max_lsb_error=0, tolerance=1e-5, context=""):
    if expected.dtype.kind == "c":
        expected = np.stack([expected.real, expected.imag], -1)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=context)
    else:
        np.testing.assert_allclose(
            actual.astype(np.int64), expected.astype(np.int64), 0, max_lsb_error, err_msg=context
        )


def check_model(writer, *runs, expected=None, **tolerances):
    """Compares the outputs with `expected` (default: LiteRT's), for each of PATHS and with dynamic input dimensions."""
    static_model = writer.bytes()
    expected = expected or litert(static_model, runs)
    main = writer.model.subgraphs[0]
    for index in main.inputs:
        if main.tensors[index].type != schema.TensorType.INT32:
            main.tensors[index].shapeSignature = [-1] * len(main.tensors[index].shape)
    models = {path: intarsia.load(static_model, threads=1, **options) for path, options in PATHS.items()}
    models["dynamic dims"] = intarsia.load(writer.bytes(), threads=1)
    for config_name, model in models.items():
        for inputs, outputs in zip(runs, expected, strict=True):
            for actual, expected_output in zip(run(model, inputs), outputs, strict=True):
                assert_outputs_match(actual, expected_output, context=config_name, **tolerances)
