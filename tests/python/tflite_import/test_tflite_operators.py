"""Each stateless operator compared with LiteRT: in float32, and to within 1 LSB in each quantized type."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers
from tflite_cases import CASES, make_options
from tflite_models import (
    as_int8_weights,
    as_tensor,
    bias,
    check_model,
    compute_quantization_params,
    encoded,
    litert,
    normal,
    one_operator,
    result,
    weights,
)

# The dequantized output range that TFLite prescribes for these operators.
FIXED_RANGES = {"LOGISTIC": (0, 1), "SOFTMAX": (0, 1), "TANH": (-1, 1), "L2_NORMALIZATION": (-1, 1)}
# These are inexact, but TFLite requires the same quantization parameters for their input and output.
KEEP_QUANTIZATION = {"AVERAGE_POOL_2D", "RESIZE_BILINEAR"}


# LiteRT's int16 kernels for these interpolate a small LUT or round coordinates to 10 bits, so their error is up to
# 170 LSB. LiteRT's float kernel is the reference instead.
INACCURATE_IN_INT16 = {"EXP", "RESIZE_BILINEAR", "TANH"}


def get_test_id(value):
    return getattr(value, "name", value)


def is_float(tensor):
    return tensor is not None and tensor.value.dtype == np.float32


def run_baseline(name, writer, inputs, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    # Only LiteRT's default delegate has MediaPipe's operator.
    return litert(writer.bytes(), [inputs], OpResolverType.AUTO if name == "Convolution2DTransposeBias" else resolver)


def get_output_quantization(name, values, dtype):
    limits = np.iinfo(dtype)
    if name == "LOG_SOFTMAX":
        return 16 / 256, limits.max
    if name not in FIXED_RANGES:
        return compute_quantization_params(values, dtype)
    low, high = FIXED_RANGES[name]
    return (2**-15, 0) if dtype == "int16" else ((high - low) / 256, limits.min + (128 if low else 0))


def quantize_case(case, dtype):
    """Returns the inputs and outputs of `case`, quantized as the TFLite converter would."""
    inputs = [as_tensor(x) for x in case.inputs]
    (float_outputs,) = run_baseline(case.name, *one_operator(case.name, inputs, case.outputs, case.options))
    shared = None
    if case.is_exact or case.name in KEEP_QUANTIZATION:
        shared = compute_quantization_params(np.concatenate([x.value.ravel() for x in inputs if is_float(x)]), dtype)
    scales = {}
    for index, x in enumerate(inputs):
        if not is_float(x):
            continue
        if x.role == "bias":
            bias_scales = np.float32(scales["data"]) * np.float32(scales["weights"])
            inputs[index] = encoded(replace(x, axis=0), np.int64 if dtype == "int16" else np.int32, bias_scales)
        elif x.role == "weights" and dtype != "uint8":
            inputs[index] = as_int8_weights(x)
        else:
            inputs[index] = encoded(
                replace(x, axis=None), dtype, *(shared or compute_quantization_params(x.value, dtype))
            )
        scales[x.role] = inputs[index].scales
    outputs = [
        encoded(y, dtype, *(shared or get_output_quantization(case.name, float_output, dtype))) if is_float(y) else y
        for y, float_output in zip(case.outputs, float_outputs, strict=True)
    ]
    return inputs, outputs


@pytest.mark.parametrize("case", CASES, ids=get_test_id)
def test_unquantized(case):
    writer, inputs = one_operator(case.name, case.inputs, case.outputs, case.options)
    check_model(writer, inputs, expected=run_baseline(case.name, writer, inputs))


@pytest.mark.parametrize(("case", "dtype"), [(case, dtype) for case in CASES for dtype in case.types], ids=get_test_id)
def test_quantized(case, dtype):
    tensors, outputs = quantize_case(case, dtype)
    writer, inputs = one_operator(case.name, tensors, outputs, case.options)
    if dtype == "int16" and case.name in INACCURATE_IN_INT16:
        x = tensors[0].value * np.float32(tensors[0].scales[0])
        ((y,),) = run_baseline(case.name, *one_operator(case.name, [x, *tensors[1:]], options=case.options))
        expected = [[encoded(as_tensor(y), dtype, outputs[0].scales).value]]
    else:
        expected = run_baseline(case.name, writer, inputs, OpResolverType.BUILTIN_REF)
    check_model(writer, inputs, expected=expected, max_lsb_error=0 if case.is_exact else 1)


HYBRID = {"BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "EMBEDDING_LOOKUP", "FULLY_CONNECTED"}


@pytest.mark.parametrize("case", [case for case in CASES if case.name in HYBRID], ids=get_test_id)
def test_dynamic_range(case):
    """Float activations and int8 weights. LiteRT quantizes the activations, with an error up to 1/254 of the range."""
    tensors = [as_int8_weights(x) if x and x.role == "weights" else x for x in map(as_tensor, case.inputs)]
    check_model(*one_operator(case.name, tensors, case.outputs, case.options), tolerance=0.06)


def test_dynamic_range_fully_connected_matches_litert_rounding():
    rows = np.stack([normal(40), np.abs(normal(40)) * 100, np.zeros(40, np.float32)])
    settings = make_options("FullyConnected", asymmetricQuantizeInputs=True)
    writer, inputs = one_operator(
        "FULLY_CONNECTED", [rows, as_int8_weights(weights(7, 40, axis=0)), bias(7)], options=settings
    )
    check_model(writer, inputs, tolerance=1e-4)


@pytest.mark.parametrize(
    ("name", "statistic"), [("AveragePool3D", np.nanmean), ("AvgPool3D", np.nanmean), ("MaxPool3D", np.nanmax)]
)
def test_pool_3d(name, statistic):
    """The LiteRT package does not include these operators."""
    x = normal(2, 4, 3, 6, 2)
    settings = {"data_format": "NDHWC", "padding": "SAME", "ksize": [1, 2, 2, 3, 1], "strides": [1, 2, 2, 3, 1]}
    padded = np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0), (0, 0)], constant_values=np.nan)
    expected = statistic(padded.reshape(2, 2, 2, 2, 2, 2, 3, 2), (2, 4, 6))
    check_model(*one_operator(name, [x], options=bytes(flexbuffers.Dumps(settings))), expected=[[expected]])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantize_and_dequantize(dtype):
    x = as_tensor(normal(50))
    quantized = encoded(x, dtype, *compute_quantization_params(x.value / 2, dtype))
    check_model(*one_operator("QUANTIZE", [x], [quantized]), max_lsb_error=1)
    check_model(*one_operator("DEQUANTIZE", [quantized]))
    for other in ("int8", "int16"):
        check_model(
            *one_operator("QUANTIZE", [encoded(x, "int8", 0.03, 5)], [encoded(x, other, 0.02)]), max_lsb_error=1
        )


def test_batch_matmul_with_int32_output():
    a, b = (
        encoded(as_tensor(x), "int8", 0.03, zero_point) for x, zero_point in ((normal(2, 3, 4), 3), (normal(4, 2), 0))
    )
    check_model(
        *one_operator("BATCH_MATMUL", [a, b], [result(np.int32)]), expected=[[(a.value.astype(np.int32) - 3) @ b.value]]
    )


def test_all_documented_operators_are_tested():
    test_directory = Path(__file__).parent
    documented = (test_directory.parents[2] / "docs/operators.md").read_text().split("<!-- generated: tflite -->")[1]
    tested = {case.name for case in CASES}
    for file in test_directory.glob("test_*.py"):
        tested.update(re.findall(r'"(\w+)"', file.read_text()))
    assert set(re.findall(r"`(\w+)`", documented)) - tested == set()
