"""Builds and runs small ONNX models for the importer and operator tests."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import intarsia

OPSET = onnx.defs.onnx_opset_version()
PATHS = {"default": {}, "reference": {"backends": ["reference"], "optimize": False}}


def parse(text, opset=OPSET):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')


def load(model, **options):
    return intarsia.load(model.SerializeToString(), threads=1, **options)


def run(model, inputs, **options):
    loaded = load(model, **options)
    outputs = loaded.run({name: np.asarray(value) for name, value in inputs.items()})
    return [outputs[info.name] for info in loaded.outputs]


def with_dynamic_dims(model):
    """Returns a copy of `model` in which every input dimension is dynamic."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for value in copy.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    return copy


def with_constants(model, constants):
    """Returns a copy of `model` with `constants` as initializers. They remain graph inputs too, as in older files."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    return copy


def run_all_configurations(model, inputs, dynamic_dims):
    """Yields (name, outputs) for each of PATHS, with dynamic dimensions, and with inputs as initializers."""
    for path, options in PATHS.items():
        yield path, run(model, inputs, **options)
    if dynamic_dims:
        yield "dynamic dims", run(with_dynamic_dims(model), inputs)
    first, rest = dict(list(inputs.items())[:1]), dict(list(inputs.items())[1:])
    if rest:
        yield "constant weights", run(with_constants(model, rest), first)
    if first:
        yield "all constant", run(with_constants(model, inputs), {})


def assert_same(actual, expected, rtol=1e-5, atol=1e-6, context=""):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=context)
    else:
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol, err_msg=context)


def check_model(model, inputs, *expected, dynamic_dims=True, **tolerances):
    for config_name, outputs in run_all_configurations(model, inputs, dynamic_dims):
        for actual, expected_output in zip(outputs, expected, strict=True):
            assert_same(actual, expected_output, context=config_name, **tolerances)


def one_node(op, arrays, outputs=1, opset=OPSET, **attributes):
    """Returns a single-node model and its inputs by name. None in `arrays` omits that input."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    inputs = {name: np.asarray(array) for name, array in zip(names, arrays, strict=True) if name}
    output_names = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, output_names, **attributes)],
        op,
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in output_names],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), inputs


def check_node(op, arrays, *expected, **attributes):
    check_model(*one_node(op, arrays, len(expected), **attributes), *expected)


def assert_raises_error(message, action, *args, **options):
    """Asserts that `action` raises an intarsia.Error that matches the regex `message`, and returns the error."""
    with pytest.raises(intarsia.Error, match=message) as caught:
        action(*args, **options)
    return caught.value
