"""An ONNX graph builder, and a check that the passes preserve graph semantics."""

from collections import Counter

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import intarsia

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
RESHAPE_OPS = {"Reshape", "Squeeze", "Unsqueeze", "Flatten"}


class Net:
    """`net.Conv(x, weights, pads=...)` adds a node. A string operand names a tensor; any other becomes a constant."""

    def __init__(self, seed=0, opset=21):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.constants, self.graph_inputs, self.feeds = [], [], [], {}

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def input(self, *shape, free=(), value=None):
        value = self.normal(*shape) if value is None else value
        name = f"x{len(self.feeds)}"
        declared_shape = [None if axis in free else dim for axis, dim in enumerate(value.shape)]
        self.graph_inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), declared_shape)
        )
        self.feeds[name] = value
        return name

    def to_tensor_name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, [self.to_tensor_name(x) for x in operands], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def conv(self, x, channels, outputs, kernel=3, **attributes):
        group_channels = channels // attributes.get("group", 1)
        weights = self.normal(outputs, group_channels, kernel, kernel, scale=(group_channels * kernel**2) ** -0.5)
        return self.Conv(x, weights, self.normal(outputs), **attributes)

    def subgraph(self, build, *graph_inputs):
        """Returns the nodes that `build` adds as a subgraph, which may capture this graph's tensors."""
        first_node_index = len(self.nodes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in build()]
        nodes = self.nodes[first_node_index:]
        self.nodes[first_node_index:] = [None] * len(nodes)  # Placeholders keep later tensor names unique.
        return helper.make_graph([node for node in nodes if node], "subgraph", graph_inputs, outputs)

    def serialized(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(
            [node for node in self.nodes if node], "net", self.graph_inputs, results, self.constants
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def load(self, *outputs, threads=1, **options):
        return intarsia.load(self.serialized(*outputs), threads=threads, **options)

    def run(self, *outputs, **options):
        results = self.load(*outputs, **options).run(self.feeds)
        return [results[name] for name in outputs]

    def run_reference(self, *outputs):
        """Runs the unoptimized graph on the reference backend."""
        return self.run(*outputs, backends=["reference"], optimize=False)

    def check(self, *outputs, tolerance=2e-5):
        """Compares optimized and unoptimized outputs. Returns the optimized op counts, excluding reshapes."""
        model = self.load(*outputs)
        results = model.run(self.feeds)
        for name, expected in zip(outputs, self.run_reference(*outputs), strict=True):
            assert_agrees(results[name], expected, tolerance)
        return Counter(node.op for node in model.describe().nodes if node.op not in RESHAPE_OPS)


def assert_agrees(actual, expected, tolerance):
    """Floats must match within `tolerance` * max(1, largest finite |expected|); integers must be equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        tolerance = 0
    max_magnitude = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max_magnitude)
