"""The ONNX backend conformance tests from the `onnx` package."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import check_model, load, parse, run

import intarsia
from intarsia import onnx_backend

OPERATOR_DOCS = Path(__file__).parents[3] / "docs/operators.md"
DATA_DIRECTORY = Path(onnx.backend.test.__file__).parent / "data"
CASES = [
    case
    for suite in ("node", "simple", "pytorch-converted", "pytorch-operator")
    for case in sorted((DATA_DIRECTORY / suite).iterdir())
]

SUPPORTED_TYPES = {
    getattr(TensorProto, name)
    for name in [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "BOOL",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT8",
        "UINT16",
        "UINT32",
        "UINT64",
    ]
}
OUT_OF_SCOPE_OPERATORS = re.compile(r"Sequence(?<!ReverseSequence)|^Optional$|^ai\.onnx\.ml\.|\.training\.")

# Expected failures among the in-scope cases. These must be rejected as unsupported.
UNSUPPORTED = {
    "test_image_decoder_": "image decoding is not supported",
}
# Only the output types and shapes of these are checked.
RANDOM = {
    "test_bernoulli": "the expected values were sampled without a seed",
}
# These must match with atol=1e-5.
NOISY = {
    "test_dft_inverse": "the expected values contain NumPy's rounding error, 1.9e-7, where the exact result is 0",
}

# These require the filter or `size` input to have a static shape at load time.
STATIC_SHAPE_OPERATORS = {"AffineGrid", "CausalConvWithState", "DeformConv"}


def find_reason(case, reasons):
    return next((reason for pattern, reason in reasons.items() if re.match(pattern, case.name)), None)


def uses_supported_types(graph):
    """Whether `graph` is in scope: no strings, sequences, optionals, sub-byte or float8 types, training or ML ops."""
    types = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output) if value.HasField("type")]
    return set(types) <= SUPPORTED_TYPES and not any(
        OUT_OF_SCOPE_OPERATORS.search(f"{node.domain}.{node.op_type}".lstrip("."))
        or not all(uses_supported_types(attribute.g) for attribute in node.attribute if attribute.HasField("g"))
        for node in graph.node
    )


def load_tensors(directory, kind):
    paths = [directory / f"{kind}_{i}.pb" for i in range(len(list(directory.glob(f"{kind}_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def load_data_sets(case, model):
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    for directory in sorted(case.glob("test_data_set_*")):
        yield dict(zip(names, load_tensors(directory, "input"), strict=True)), load_tensors(directory, "output")


def assert_unsupported(model):
    with pytest.raises(intarsia.Error) as caught:
        load(model)
    assert caught.value.code == "unsupported", caught.value


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_conformance_case(case):
    model = onnx.load(case / "model.onnx")
    if not uses_supported_types(model.graph):
        return assert_unsupported(model)
    if reason := find_reason(case, UNSUPPORTED):
        assert_unsupported(model)
        pytest.xfail(reason)
    for inputs, expected in load_data_sets(case, model):
        if reason := find_reason(case, RANDOM):
            assert [(y.dtype, y.shape) for y in run(model, inputs)] == [(y.dtype, y.shape) for y in expected]
            pytest.xfail(reason)
        if reason := find_reason(case, NOISY):
            check_model(model, inputs, *expected, rtol=0, atol=1e-5)
            pytest.xfail(reason)
        # The tolerances of the ONNX backend test runner.
        rtol = 2**-6 if expected[0].dtype.name == "bfloat16" else 1e-3
        dynamic_dims = model.graph.node[0].op_type not in STATIC_SHAPE_OPERATORS
        check_model(model, inputs, *expected, dynamic_dims=dynamic_dims, rtol=rtol, atol=1e-7)


def test_pass_rate_is_documented_and_at_least_97_percent():
    in_scope = [
        case
        for case in CASES
        if case.parent.name == "node" and uses_supported_types(onnx.load(case / "model.onnx").graph)
    ]
    failing = [case for case in in_scope if find_reason(case, UNSUPPORTED | RANDOM | NOISY)]
    assert f"{len(in_scope) - len(failing):,} of the {len(in_scope):,}" in OPERATOR_DOCS.read_text()
    assert len(failing) <= 0.03 * len(in_scope)


def test_all_default_domain_operators_are_documented():
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert names - set(re.findall(r"`(\w+)`", OPERATOR_DOCS.read_text())) == set()


def test_backend_api_accepts_array_list_and_dict_inputs():
    model = parse("g (float[2] x) => (float[2] y, float[2] z) { y = Neg(x) z = Abs(y) }")
    x = np.float32([1, -2])
    for inputs in (x, [x], {"x": x}):
        outputs = onnx_backend.prepare(model, backends=["reference"]).run(inputs)
        assert outputs[0].tolist() == [-1, 2]
        assert outputs["z"].tolist() == [1, 2]
    with pytest.raises(intarsia.Error, match=r"expected 1 inputs \(x\), got 2"):
        onnx_backend.run_model(model, [x, x])


def test_backend_api_run_node():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert onnx_backend.run_node(node, [np.float32([1, 5]), np.float32(2)])[0].tolist() == [1, 2]
    old = helper.make_node("Clip", ["x"], ["y"], max=3.0)
    assert onnx_backend.run_node(old, [np.float32([1, 5])], opset_version=6)[0].tolist() == [1, 3]


def test_backend_api_supports_device_and_is_compatible():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA:0")
    assert onnx_backend.is_compatible(parse("g (float x) => (float y) { y = Neg(x) }"))
    assert not onnx_backend.is_compatible(parse("g (float x) => (float y) { y = local.Unknown(x) }"))
