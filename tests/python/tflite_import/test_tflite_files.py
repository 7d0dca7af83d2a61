"""The TFLite file format: weight storage, tensor names, signatures and invalid files."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_cases import make_options
from tflite_models import (
    Writer,
    as_int8_weights,
    bias,
    check_model,
    const,
    encoded,
    litert,
    normal,
    one_operator,
    result,
    run,
    table,
    weights,
)

import intarsia


def assert_load_error(content, code, message, **settings):
    with pytest.raises(intarsia.Error, match=message) as caught:
        intarsia.load(content, **settings)
    assert caught.value.code == code


def make_fully_connected_model():
    return one_operator(
        "FULLY_CONNECTED", [normal(2, 4), weights(3, 4), bias(3)], options=make_options("FullyConnected")
    )


def make_block_csr(dense, block, indices=None):
    """Returns `dense` as a block-CSR constant with blocks of 1 x `block`."""
    blocks = dense.reshape(len(dense), -1, block)
    present = blocks.any(-1)
    compressed = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=table("Int32Vector", values=[0, *np.cumsum(present.sum(1))]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=table("Uint8Vector", values=indices or np.nonzero(present)[1].tolist()),
    )
    levels = [table("DimensionMetadata", denseSize=len(dense)), compressed]
    levels += [table("DimensionMetadata", denseSize=block)] * (block > 1)
    sparsity = table(
        "SparsityParameters", traversalOrder=list(range(len(levels))), blockMap=[1] * (block > 1), dimMetadata=levels
    )
    return replace(const(blocks[present]), fields={"shape": list(dense.shape), "sparsity": sparsity})


@pytest.mark.parametrize("block", [1, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_sparse_weights(block, dtype):
    dense = (normal(5, 6) * (normal(5, 6) > 0.5)).astype(dtype)
    check_model(
        one_operator("DENSIFY", [make_block_csr(dense, block)], [result(dtype, 5, 6)])[0], [], expected=[[dense]]
    )


def test_rejects_sparse_index_out_of_range():
    writer, _ = one_operator("DENSIFY", [make_block_csr(np.eye(2, dtype=np.float32), 1, [0, 2])])
    assert_load_error(writer.bytes(), "invalid_model", "index 2 is out of range")


def test_int4_weights():
    int8_weights = encoded(weights(3, 4), "int8", 0.2)
    nibbles = np.clip(int8_weights.value, -7, 7).reshape(-1, 2).view(np.uint8) & 15
    packed = replace(
        int8_weights, value=nibbles[:, 0] | nibbles[:, 1] << 4, fields={"type": schema.TensorType.INT4, "shape": [3, 4]}
    )
    x, y = (encoded(replace(result(), value=normal(2, 4)), "int8", 0.03, 2) for _ in range(2))
    check_model(
        *one_operator("FULLY_CONNECTED", [x, packed, None], [y], make_options("FullyConnected")), max_lsb_error=1
    )


def test_loads_weights_after_flatbuffer_with_trailing_zip(tmp_path):
    writer, inputs = make_fully_connected_model()
    ((expected,),) = litert(writer.bytes(), [inputs])
    buffer = writer.model.buffers[1]
    data, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = 4097, len(data)
    content = writer.bytes().ljust(4097, b"\0") + data
    path = tmp_path / "model.tflite"
    path.write_bytes(content + b"PK\3\4 labels")
    for source in (path, content):
        np.testing.assert_allclose(run(intarsia.load(source), inputs)[0], expected, atol=1e-6)
    assert_load_error(content[:-1], "invalid_model", "past the end of the file")


def test_reports_dynamic_dims_quantization_and_names():
    x = replace(encoded(result(np.float32, 1, 4), "uint8", 0.5, 7), fields={"shapeSignature": [-1, 4], "name": "x"})
    writer, _ = one_operator("DEQUANTIZE", [x], [replace(result(), fields={"name": None})])
    writer.output(*writer.graph.outputs)
    model = intarsia.load(writer.bytes())
    (info,) = model.inputs
    assert (info.name, tuple(info.shape), info.dtype) == ("x", (None, 4), np.uint8)
    assert (list(info.quantization.scales), list(info.quantization.zero_points)) == ([0.5], [7])
    outputs = model.run({"x": np.full((3, 4), 9, np.uint8)})
    np.testing.assert_equal(outputs, {"output_0": np.ones((3, 4)), "output_1": np.ones((3, 4))})


def test_extra_outputs_accepts_intermediate_tensor_name():
    writer = Writer()
    writer.output(writer.op("ABS", [writer.op("NEG", [writer.input(normal(1))])]))
    assert intarsia.load(writer.bytes(), extra_outputs=["t1"]).run({"t0": np.float32([2])})["t1"].tolist() == [-2]


def test_signatures():
    writer = Writer()
    writer.model.signatureDefs = []
    for index, (name, kind) in enumerate((("ADD", "Add"), ("SUB", "Sub"))):
        if index:
            writer.subgraph()
        a, b = writer.input(normal(1)), writer.input(normal(1))
        writer.output(y := writer.op(name, [a, b], options=make_options(kind)))
        b, a, y = (table("TensorMap", name=key, tensorIndex=i) for key, i in (("b", b), ("a", a), ("y", y)))
        signature = table("SignatureDef", signatureKey=name.lower(), subgraphIndex=index, inputs=[b, a], outputs=[y])
        writer.model.signatureDefs.append(signature)
    content, inputs = writer.bytes(), {"a": np.float32([5]), "b": np.float32([3])}
    assert [intarsia.load(content, signature=key).run(inputs)["y"].item() for key in ("add", "sub")] == [8, 2]
    assert [info.name for info in intarsia.load(content).inputs] == ["t0", "t1"]
    assert_load_error(content, "invalid_argument", 'no signature "mul"; the model has add, sub', signature="mul")
    signature.outputs = [y, y]
    assert_load_error(writer.bytes(), "invalid_model", 'two outputs are named "y"', signature="sub")


def test_accepts_bias_with_filter_quantized_dimension():
    x, y = (encoded(replace(result(), value=normal(1, 3, 3, 2)), "int8", 0.03, 2) for _ in range(2))
    filter_ = as_int8_weights(weights(1, 2, 2, 2, axis=3))
    quantized_bias = encoded(replace(bias(2), axis=0), "int32", 0.03 * np.array(filter_.scales))
    settings = make_options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    writer, inputs = one_operator("DEPTHWISE_CONV_2D", [x, filter_, quantized_bias], [y], settings)
    expected = litert(writer.bytes(), [inputs])
    writer.graph.tensors[2].quantization.quantizedDimension = 3
    check_model(writer, inputs, expected=expected, max_lsb_error=1)


def test_error_lists_all_unsupported_operators():
    writer = Writer()
    x = writer.input(normal(2, 2))
    x = writer.op("TRANSPOSE", [x, writer.input(np.int32([1, 0]))], [result(np.float32, 2, 2)])
    writer.output(writer.op("FlexErf", [writer.op("LSH_PROJECTION", [x])], options=b"\1\2"))
    assert_load_error(writer.bytes(), "unsupported", r"FlexErf, LSH_PROJECTION, TRANSPOSE \(non-constant permutation")
    assert_load_error(one_operator("FlexErf", [normal(2)])[0].bytes(), "unsupported", "FlexErf")
    string_tensor = replace(result(), fields={"type": schema.TensorType.STRING})
    assert_load_error(one_operator("RANK", [string_tensor])[0].bytes(), "unsupported", "STRING")


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        ("operator", "opcodeIndex", 7, "operator code index 7 is out of range"),
        ("operator", "inputs", [0, 9], "tensor index 9 is out of range"),
        ("operator", "inputs", [0], "input 1 is missing"),
        ("operator", "inputs", [3, 1], "read before it is written"),
        ("weights", "buffer", 9, "buffer index 9 is out of range"),
        ("weights", "shape", [3, 5], "needs 60 bytes, got 48"),
        ("weights", "shape", [-3, -4], "negative dimension"),
        ("weights", "shape", [12], "weights must have rank 2"),
    ],
)
def test_invalid_model_error_messages(part, name, value, message):
    writer, _ = make_fully_connected_model()
    setattr(writer.graph.operators[0] if part == "operator" else writer.graph.tensors[1], name, value)
    assert_load_error(writer.bytes(), "invalid_model", message)


def test_corrupt_model_does_not_crash():
    content = make_fully_connected_model()[0].bytes()
    assert_load_error(content[: len(content) // 2], "invalid_model", "truncated or corrupt")
    for offset in range(len(content)):
        for value in (0, 1, 255):
            with contextlib.suppress(intarsia.Error):
                intarsia.load(content[:offset] + bytes([value]) + content[offset + 1 :], threads=1)


def test_nonzero_bool_bytes_are_canonicalized():
    writer = Writer()
    writer.output(writer.tensor(replace(const(np.uint8([0, 2, 255])), fields={"type": schema.TensorType.BOOL})))
    assert run(intarsia.load(writer.bytes()), [])[0].view(np.uint8).tolist() == [0, 1, 1]


def test_rejects_sparse_tensor_with_more_indices_than_values():
    sparsity = table("SparsityParameters", traversalOrder=[0], dimMetadata=[table("DimensionMetadata")])
    huge_tensor = replace(const(np.int8([1])), fields={"shape": [2**31 - 1], "sparsity": sparsity})
    assert_load_error(
        one_operator("DENSIFY", [huge_tensor])[0].bytes(), "invalid_model", "more indices than stored values"
    )


def test_custom_option_key_without_null_terminator():
    # A FlexBuffers map with one integer. Its key starts at byte 0 and has no null terminator.
    unterminated_key = bytes([107, 1, 2, 1, 1, 1, 7, 4, 2, 36, 1])
    assert_load_error(
        one_operator("MaxPool3D", [normal(1)], options=unterminated_key)[0].bytes(), "invalid_model", "padding must be"
    )
