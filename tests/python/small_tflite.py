"""TFLite models for the tests of the Python package, its examples and its documentation."""

import numpy as np

from tests.python.tflite_import.tflite_models import (
    Writer,
    as_int8_weights,
    as_tensor,
    bias,
    encoded,
    normal,
    one_operator,
    reseed,
    result,
    state,
    table,
    weights,
)

FRAME = 16


def make_quantized_classifier():
    """Returns a model from int8[1,8,8,3], with dequantized values in [-1, 1], to int8[1,10]."""
    reseed()
    x, y = encoded(as_tensor(normal(1, 8, 8, 3)), "int8", 1 / 128, -1), encoded(result("f", 1, 10), "int8", 0.1, 3)
    operands = [x, as_int8_weights(weights(10, 192)), None]
    return one_operator("FULLY_CONNECTED", operands, [y], table("FullyConnectedOptions"))[0].bytes()


def make_recurrent_codec():
    """Returns a model with signatures "encode" and "decode", each a stateful RNN from "audio" to "features"."""
    reseed()
    writer, tanh = Writer(), table("RNNOptions", fusedActivationFunction=4)
    writer.model.signatureDefs = []
    for index, key in enumerate(("encode", "decode")):
        if index:
            writer.subgraph()
        x = writer.input(np.zeros((1, FRAME), np.float32))
        y = writer.op("RNN", [x, weights(4, FRAME), weights(4, 4), bias(4), state(1, 4)], [result("f", 1, 4)], tanh)
        writer.output(y)
        inputs, outputs = (
            [table("TensorMap", name=name, tensorIndex=i)] for name, i in (("audio", x), ("features", y))
        )
        signature = table("SignatureDef", signatureKey=key, subgraphIndex=index, inputs=inputs, outputs=outputs)
        writer.model.signatureDefs.append(signature)
    return writer.bytes()
