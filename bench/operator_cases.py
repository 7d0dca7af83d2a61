"""Single-operator ONNX models, at a small and a large size that no kernel was tuned for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.cases import Arrays


class GraphBuilder:
    """Builds an ONNX graph with seeded inputs. Tensors are identified by name."""

    def __init__(self) -> None:
        self.inputs: Arrays = {}
        self._random = np.random.default_rng(0)
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def add_input(self, array: NDArray[Any]) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def add_floats(self, *shape: int) -> str:
        return self.add_input(self._random.standard_normal(shape, np.float32))

    def add_ints(self, end: int, *shape: int, dtype: type = np.int64) -> str:
        return self.add_input(self._random.integers(0, end, shape).astype(dtype))

    def add_constant(self, value: Any, dtype: type = np.int64) -> str:
        self._constants.append(numpy_helper.from_array(np.array(value, dtype), f"c{len(self._constants)}"))
        return self._constants[-1].name

    def add_weights(self, *shape: int) -> str:
        return self.add_constant(self._random.standard_normal(shape) * 0.05, np.float32)

    def add_dequantized_input(self, *shape: int) -> str:
        return self.add_node(
            "DequantizeLinear", self.add_ints(256, *shape, dtype=np.uint8), *self._add_quantization_params(0.02)
        )

    def add_quantized_weights(self, *shape: int) -> str:
        quantized_values = self.add_constant(self._random.integers(-63, 64, shape), np.int8)
        return self.add_node(
            "DequantizeLinear", quantized_values, self.add_constant(0.001, np.float32), self.add_constant(0, np.int8)
        )

    def add_quantize(self, x: str, scale: float = 0.03) -> str:
        return self.add_node("QuantizeLinear", x, *self._add_quantization_params(scale))

    def _add_quantization_params(self, scale: float) -> tuple[str, str]:
        return self.add_constant(scale, np.float32), self.add_constant(128, np.uint8)

    def add_node(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"y{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def build_model(self, output: str) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        graph = helper.make_graph(self._nodes, "operator", inputs, [onnx.ValueInfoProto(name=output)], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
        return onnx.shape_inference.infer_shapes(model)


@dataclass(frozen=True)
class Size:
    name: str
    rows: int
    columns: int
    channels: int
    height: int
    width: int

    @property
    def matrix(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def image(self) -> tuple[int, int, int, int]:
        return 1, self.channels, self.height, self.width


SIZES = [Size("small", 23, 88, 20, 13, 17), Size("large", 410, 620, 88, 61, 75)]
BuildFn = Callable[[GraphBuilder, Size], str]


def build_unary(op: str, g: GraphBuilder, s: Size) -> str:
    x = g.add_floats(*s.matrix)
    if op in ("Log", "Sqrt"):
        g.inputs[x] = np.abs(g.inputs[x])
    return g.add_node(op, x)


def build_conv(
    g: GraphBuilder,
    s: Size,
    kernel: int,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    inputs: int = 0,
    outputs: int = 0,
    quantized: bool = False,
) -> str:
    image = (1, inputs or s.channels, s.height, s.width)
    filters = (outputs or s.channels, image[1] // groups, kernel, kernel)
    operands = (
        (g.add_dequantized_input(*image), g.add_quantized_weights(*filters))
        if quantized
        else (g.add_floats(*image), g.add_weights(*filters))
    )
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [kernel // 2 * dilation] * 4}
    y = g.add_node("Conv", *operands, group=groups, **window)
    return g.add_quantize(y) if quantized else y


def build_conv_transpose(g: GraphBuilder, s: Size, kernel: int) -> str:
    weights = g.add_weights(s.channels, s.channels // 2, kernel, kernel)
    return g.add_node("ConvTranspose", g.add_floats(*s.image), weights, strides=[2, 2], pads=[(kernel - 1) // 2] * 4)


def build_pool(op: str, kernel: int, stride: int, g: GraphBuilder, s: Size) -> str:
    return g.add_node(
        op, g.add_floats(*s.image), kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[(kernel - 1) // 2] * 4
    )


def build_resize(mode: str, g: GraphBuilder, s: Size) -> str:
    return g.add_node("Resize", g.add_floats(*s.image), "", g.add_constant([1, 1, 2, 2], np.float32), mode=mode)


def build_recurrent(op: str, gates: int, batch: int, g: GraphBuilder, s: Size) -> str:
    units = 2 * s.channels
    weights = g.add_weights(1, gates * units, s.channels), g.add_weights(1, gates * units, units)
    return g.add_node(op, g.add_floats(s.height, batch, s.channels), *weights, hidden_size=units)


def build_attention(g: GraphBuilder, s: Size, queries: int) -> str:
    q, k, v = (g.add_floats(1, 5, length, 40) for length in (queries, s.rows, s.rows))
    scores = g.add_node("MatMul", q, g.add_node("Transpose", k, perm=[0, 1, 3, 2]))
    return g.add_node("MatMul", g.add_node("Softmax", g.add_node("Mul", scores, g.add_constant(0.16, np.float32))), v)


def build_reduce(op: str, axes: Sequence[int], g: GraphBuilder, s: Size) -> str:
    return g.add_node(op, g.add_floats(*s.matrix), g.add_constant(axes))


def build_grid_sample(g: GraphBuilder, s: Size) -> str:
    return g.add_node("GridSample", g.add_floats(*s.image), g.add_node("Tanh", g.add_floats(1, s.height, s.width, 2)))


UNARY_OPS = ["Relu", "Exp", "Log", "Sqrt", "Sigmoid", "Tanh", "Erf", "Gelu", "HardSwish", "Softplus", "Sin"]
BUILDERS: dict[str, BuildFn] = {
    "Conv 1x1": partial(build_conv, kernel=1),
    "Conv 3x3": partial(build_conv, kernel=3),
    "Conv 3x3 stride 2": partial(build_conv, kernel=3, stride=2),
    "Conv 3x3 dilated": partial(build_conv, kernel=3, dilation=3),
    "Conv 3x3 grouped": partial(build_conv, kernel=3, groups=4),
    "Conv 3x3 to 2 channels": partial(build_conv, kernel=3, outputs=2),
    "Conv 5x5": partial(build_conv, kernel=5),
    "Conv 7x7 from 3 channels": partial(build_conv, kernel=7, stride=2, inputs=3),
    "Conv depthwise 3x3": lambda g, s: build_conv(g, s, 3, groups=s.channels),
    "Conv depthwise 5x5 stride 2": lambda g, s: build_conv(g, s, 5, stride=2, groups=s.channels),
    "Conv depthwise doubling": lambda g, s: build_conv(g, s, 3, groups=s.channels, outputs=2 * s.channels),
    "Conv 1-D": lambda g, s: g.add_node(
        "Conv", g.add_floats(1, s.channels, s.columns), g.add_weights(s.channels, s.channels, 9)
    ),
    "Conv int8 1x1": partial(build_conv, kernel=1, quantized=True),
    "Conv int8 3x3": partial(build_conv, kernel=3, quantized=True),
    "Conv int8 depthwise": lambda g, s: build_conv(g, s, 3, groups=s.channels, quantized=True),
    **{f"ConvTranspose {k}x{k}": partial(build_conv_transpose, kernel=k) for k in (2, 3, 4)},
    "MatMul": lambda g, s: g.add_node("MatMul", g.add_floats(*s.matrix), g.add_weights(s.columns, s.rows)),
    "MatMul vector": lambda g, s: g.add_node("MatMul", g.add_floats(1, s.columns), g.add_weights(s.columns, s.rows)),
    "MatMul batched": lambda g, s: g.add_node(
        "MatMul", g.add_floats(7, s.height, s.width), g.add_floats(7, s.width, s.channels)
    ),
    "MatMul int8": lambda g, s: g.add_quantize(
        g.add_node("MatMul", g.add_dequantized_input(*s.matrix), g.add_quantized_weights(s.columns, s.rows))
    ),
    "Attention": lambda g, s: build_attention(g, s, s.rows),
    "Attention one query": partial(build_attention, queries=1),
    "LSTM": partial(build_recurrent, "LSTM", 4, 1),
    "LSTM batch 6": partial(build_recurrent, "LSTM", 4, 6),
    "GRU": partial(build_recurrent, "GRU", 3, 1),
    **{op: partial(build_unary, op) for op in UNARY_OPS},
    "Add": lambda g, s: g.add_node("Add", g.add_floats(*s.matrix), g.add_floats(*s.matrix)),
    "Mul by channel": lambda g, s: g.add_node("Mul", g.add_floats(*s.image), g.add_floats(s.channels, 1, 1)),
    "Div by column": lambda g, s: g.add_node("Div", g.add_floats(*s.matrix), g.add_floats(s.columns)),
    "Where": lambda g, s: g.add_node(
        "Where", g.add_ints(2, *s.matrix, dtype=bool), g.add_floats(*s.matrix), g.add_floats()
    ),
    "Cast": lambda g, s: g.add_node("Cast", g.add_floats(*s.matrix), to=onnx.TensorProto.INT32),
    "Quantize": lambda g, s: g.add_quantize(g.add_floats(*s.matrix)),
    "Dequantize": lambda g, s: g.add_dequantized_input(*s.matrix),
    "Add int8": lambda g, s: g.add_quantize(
        g.add_node("Add", g.add_dequantized_input(*s.matrix), g.add_dequantized_input(*s.matrix))
    ),
    "Sigmoid int8": lambda g, s: g.add_quantize(g.add_node("Sigmoid", g.add_dequantized_input(*s.matrix)), 1 / 127),
    "Softmax int8": lambda g, s: g.add_quantize(g.add_node("Softmax", g.add_dequantized_input(*s.matrix)), 1e-3),
    "MaxPool 3x3": partial(build_pool, "MaxPool", 3, 2),
    "MaxPool 7x7": partial(build_pool, "MaxPool", 7, 1),
    "AveragePool 2x2": partial(build_pool, "AveragePool", 2, 2),
    "GlobalAveragePool": lambda g, s: g.add_node("GlobalAveragePool", g.add_floats(*s.image)),
    "Resize nearest": partial(build_resize, "nearest"),
    "Resize linear": partial(build_resize, "linear"),
    "GridSample": build_grid_sample,
    "ReduceSum of rows": partial(build_reduce, "ReduceSum", [1]),
    "ReduceMax of rows": partial(build_reduce, "ReduceMax", [1]),
    "ReduceMean of columns": partial(build_reduce, "ReduceMean", [0]),
    "ArgMax": lambda g, s: g.add_node("ArgMax", g.add_floats(*s.matrix), axis=1),
    "Softmax": partial(build_unary, "Softmax"),
    "Softmax of channels": lambda g, s: g.add_node("Softmax", g.add_floats(*s.image), axis=1),
    "LayerNorm": lambda g, s: g.add_node(
        "LayerNormalization", g.add_floats(*s.matrix), g.add_weights(s.columns), g.add_weights(s.columns)
    ),
    "InstanceNorm": lambda g, s: g.add_node(
        "InstanceNormalization", g.add_floats(*s.image), g.add_weights(s.channels), g.add_weights(s.channels)
    ),
    "Transpose": lambda g, s: g.add_node("Transpose", g.add_floats(*s.image), perm=[0, 2, 3, 1]),
    "Concat": lambda g, s: g.add_node("Concat", g.add_floats(*s.matrix), g.add_floats(s.rows, 5), axis=1),
    "DepthToSpace": lambda g, s: g.add_node("DepthToSpace", g.add_floats(*s.image), blocksize=2, mode="CRD"),
    "Pad": lambda g, s: g.add_node("Pad", g.add_floats(*s.image), g.add_constant([0, 0, 2, 2] * 2), mode="reflect"),
    "Gather": lambda g, s: g.add_node("Gather", g.add_weights(1000, s.columns), g.add_ints(1000, s.rows)),
    "GatherElements": lambda g, s: g.add_node(
        "GatherElements", g.add_floats(*s.matrix), g.add_ints(s.columns, s.rows, s.width), axis=1
    ),
    "DFT": lambda g, s: g.add_node("DFT", g.add_floats(s.rows, 480, 1), onesided=1),
}


def list_operator_models() -> Iterator[tuple[str, Callable[[], tuple[onnx.ModelProto, Arrays]]]]:
    """Yields each case's name, and a function that builds its model and inputs."""

    def make_model(build: BuildFn, size: Size) -> tuple[onnx.ModelProto, Arrays]:
        builder = GraphBuilder()
        return builder.build_model(build(builder, size)), builder.inputs

    for name, build in BUILDERS.items():
        for size in SIZES:
            yield f"{name}, {size.name}", partial(make_model, build, size)
