"""The reference outputs must not saturate, on any CPU."""

import numpy as np
import onnx
import pytest

from bench.baselines import compute_reference_outputs
from bench.cases import Case

# Each output is 64 * 255 * 127 = 2,072,640, or 127 after division by y_scale. Saturation would halve it.
CONSTANTS = "float one = {1}, float y_scale = {16320}, uint8 zero = {0}, int8 w_zero = {0}"
GRAPHS = {
    "MatMulInteger": ("sums = MatMulInteger(x, w) y = Cast<to = 1>(sums)", 2_072_640),
    "QLinearMatMul": ("q = QLinearMatMul(x, one, zero, w, one, w_zero, y_scale, zero) y = Cast<to = 1>(q)", 127),
    "QDQ": (
        """a = DequantizeLinear(x, one, zero) b = DequantizeLinear(w, one, w_zero) c = MatMul(a, b)
        q = QuantizeLinear(c, y_scale, zero) y = Cast<to = 1>(q)""",
        127,
    ),
}


@pytest.mark.parametrize("unoptimized", [False, True])
@pytest.mark.parametrize(("nodes", "expected"), GRAPHS.values(), ids=GRAPHS)
def test_int8_weights_do_not_saturate(nodes, expected, unoptimized, tmp_path):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 19]>
        matmul (uint8[4, 64] x) => (float[4, 16] y) <{CONSTANTS}> {{ {nodes} }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((64, 16), 127, np.int8), "w"))
    onnx.save(model, tmp_path / "matmul.onnx")
    inputs = {"x": np.full((4, 64), 255, np.uint8)}
    outputs = compute_reference_outputs(Case("matmul", tmp_path / "matmul.onnx"), inputs, unoptimized)
    np.testing.assert_array_equal(outputs["y"], expected)
