"""Models in ONNX text format, for the tests of the Python package and the CLI."""

from pathlib import Path

import onnx

DIGITS = Path(__file__).parents[2] / "examples/digits"


def parse_model(graph):
    header = '<ir_version: 10, opset_import: ["": 21, "com.example": 1, "example": 1]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


def make_identity_model(tensor_type):
    return parse_model(f"g ({tensor_type} x) => ({tensor_type} y) {{ y = Identity(x) }}")


# y = 2x + 1
AFFINE = parse_model("""g (float[N,3] x) => (float[N,3] y) <float two = {2}, float one = {1}> {
    doubled = Mul(x, two)
    y = Add(doubled, one)
}""")

SUM_AND_DIFFERENCE = parse_model("""g (float[2,3] a, float[2,3] b) => (float[2,3] sum, float[2,3] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}""")

# y = x^8, by MatMul, so that the memory planner has intermediate tensors.
POWER = parse_model("""g (float[N,N] x) => (float[N,N] y) {
    square = MatMul(x, x)
    fourth = MatMul(square, square)
    y = MatMul(fourth, fourth)
}""")

# Counts to n, one iteration at a time.
COUNTER = parse_model("""g (int64 n) => (float total) <float zero = {0}, bool go = {1}> {
    total = Loop(n, go, zero) <body = step (int64 i, bool going, float before) => (bool again, float after) {
        one = Constant<value = float {1}>()
        again = Identity(going)
        after = Add(before, one)
    }>
}""")
