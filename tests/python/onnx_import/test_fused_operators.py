"""Fused contrib operators that onnxruntime's optimizers emit, compared with onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from onnx_models import assert_raises_error, assert_same, load, one_node, run, with_constants

_random = np.random.default_rng(0)


def random_normal(*shape):
    return _random.normal(0, 0.5, shape).astype(np.float32)


def random_quantized(dtype, *shape):
    return _random.integers(0, 60, shape).astype(dtype)


def make_contrib_model(op, arrays, outputs=1, **attributes):
    model, inputs = one_node(op, arrays, outputs, 17, **attributes)
    model.ir_version = 10
    if op != "SimplifiedLayerNormalization":
        model.graph.node[0].domain = "com.microsoft"
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, inputs


def assert_matches_onnxruntime(model, inputs):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    first, *weights = inputs.items()
    for outputs in run(model, inputs), run(with_constants(model, dict(weights)), dict([first])):
        for actual, expected_output in zip(outputs, expected, strict=True):
            assert_same(actual, expected_output, rtol=1e-4, atol=2e-5)


X = random_normal(2, 3, 8)
CONV_INPUTS = [random_normal(1, 2, 5, 5), random_normal(3, 2, 3, 3), random_normal(3)]
ATTENTION_INPUTS = [X, random_normal(8, 24), random_normal(24)]
MASK = np.int32([[1, 1, 0], [1, 0, 1]])
SCALE = np.float32(0.02)
EMBEDDING_INPUTS = [
    random_quantized(np.int32, 2, 3),
    MASK,
    random_normal(60, 8),
    random_normal(5, 8),
    random_normal(2, 8),
    random_normal(8),
    random_normal(8),
]
QUANTIZED_EMBEDDING_INPUTS = [random_quantized(np.uint8, *table.shape) for table in EMBEDDING_INPUTS[2:]]
KEY_AND_VALUE = [random_normal(2, 5, 8), random_normal(2, 5, 4)]
CASES = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, random_normal(8)], {}),
    ("FastGelu", [X], {}),
    ("FastGelu", [X, random_normal(8)], {}),
    ("QuickGelu", [X], {}),
    ("FusedConv", CONV_INPUTS, {"activation": "Clip", "activation_params": [-0.5, 0.25], "pads": [1] * 4}),
    ("FusedConv", [*CONV_INPUTS, random_normal(1, 3, 3, 3)], {"activation": "LeakyRelu", "activation_params": [0.3]}),
    ("FusedConv", CONV_INPUTS, {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]}),
    (
        "FusedGemm",
        [X[0], X[1], random_normal(3)],
        {"transB": 1, "alpha": 2.0, "activation": "Elu", "activation_alpha": 0.5},
    ),
    ("FusedMatMul", [X, X], {"transB": 1, "alpha": 0.5}),
    ("FusedMatMul", [X, random_normal(2, 3, 4)], {"transA": 1, "transBatchA": 1, "transBatchB": 1}),
    ("SimplifiedLayerNormalization", [X, random_normal(8)], {"epsilon": 0.1}),
    ("SkipLayerNormalization", [X, random_normal(2, 3, 8), random_normal(8), random_normal(8), random_normal(8)], {}),
    (
        "SkipSimplifiedLayerNormalization",
        [X, random_normal(2, 3, 8), random_normal(8), random_normal(8)],
        {"epsilon": 0.1},
    ),
    ("EmbedLayerNormalization", [*EMBEDDING_INPUTS, np.int32([[1, 1, 0], [1, 0, 0]])], {"outputs": 3}),
    ("EmbedLayerNormalization", [*EMBEDDING_INPUTS, None, np.int32([[4, 0, 1]])], {"outputs": 2}),
    (
        "QEmbedLayerNormalization",
        [*EMBEDDING_INPUTS[:2], *QUANTIZED_EMBEDDING_INPUTS, None, *[SCALE] * 5, *np.uint8([9, 30, 0, 4, 50])],
        {"outputs": 2},
    ),
    ("DynamicQuantizeMatMul", [X, random_quantized(np.uint8, 8, 5), SCALE, np.uint8(20), random_normal(5)], {}),
    (
        "MatMulIntegerToFloat",
        [random_quantized(np.uint8, 3, 8), random_quantized(np.int8, 8, 5), SCALE, random_normal(5), np.uint8(9)],
        {},
    ),
    ("Attention", ATTENTION_INPUTS, {"num_heads": 2, "unidirectional": 1}),
    ("Attention", [*ATTENTION_INPUTS, np.int32([3, 1])], {"num_heads": 4, "scale": 0.3}),
    (
        "Attention",
        [*ATTENTION_INPUTS, MASK, None, random_normal(1, 2, 3, 3)],
        {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 12]},
    ),
    (
        "QAttention",
        [
            random_quantized(np.uint8, 2, 3, 8),
            random_quantized(np.int8, 8, 24),
            random_normal(24),
            SCALE,
            SCALE,
            MASK,
            np.uint8(30),
            np.int8(30),
        ],
        {"num_heads": 2},
    ),
    ("MultiHeadAttention", [X, *KEY_AND_VALUE, random_normal(20), np.int32([5, 2])], {"num_heads": 2}),
    ("MultiHeadAttention", [X, random_normal(2, 2, 5, 4), random_normal(2, 2, 5, 4)], {"num_heads": 2}),
    (
        "MultiHeadAttention",
        [X, X, X, random_normal(24), None, None, random_normal(2, 2, 5, 4), random_normal(2, 2, 5, 4)],
        {"num_heads": 2, "unidirectional": 1, "outputs": 3},
    ),
]


@pytest.mark.parametrize(("op", "arrays", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_matches_onnxruntime(op, arrays, attributes):
    assert_matches_onnxruntime(*make_contrib_model(op, arrays, **attributes))


def test_skip_layer_norm_outputs_input_skip_bias_sum():
    model, inputs = make_contrib_model(
        "SkipLayerNormalization", [X, random_normal(2, 3, 8), random_normal(8), None, random_normal(8)], 4
    )
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    assert_matches_onnxruntime(model, inputs)


def test_rejects_unsupported_variants():
    assert_raises_error(
        "do_rotary", load, make_contrib_model("Attention", ATTENTION_INPUTS, num_heads=2, do_rotary=1)[0]
    )
    assert_raises_error(
        "Attention", load, make_contrib_model("Attention", [*ATTENTION_INPUTS, np.int32([3, 3, 1, 1])], num_heads=2)[0]
    )
    assert_raises_error('activation "Loop"', load, make_contrib_model("FusedConv", CONV_INPUTS, activation="Loop")[0])
