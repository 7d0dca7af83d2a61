"""The layer-by-layer bound: the minimum memory needed to run a model's operators sequentially, in file order."""

from dataclasses import dataclass

from bench.layers import Network


def _split_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Lowercase and without underscores, so that most ONNX and TFLite operator names match.
RESHAPE_OPS = _split_names("reshape flatten squeeze unsqueeze expanddims identity dropout")
IN_PLACE_OPS = _split_names("""
    abs add batchnormalization cast ceil clip cos dequantize dequantizelinear div elu erf exp floor gelu hardsigmoid
    hardswish leakyrelu log logistic max maximum min minimum mirrorpad mish mul neg pad padv2 pow prelu qlinearadd
    qlinearleakyrelu qlinearmul qlinearsigmoid quantize quantizelinear reciprocal relu relu6 relun1to1 round rsqrt
    select selectv2 selu sigmoid sign sin softmax softplus sqrt square squareddifference sub sum tanh where
""")
SHAPE_OPS = _split_names("shape size")


@dataclass(eq=False)
class Buffer:
    nbytes: int
    last_use: int = 0  # The index of the last layer that uses the buffer.


def compute_layer_by_layer_bound(network: Network) -> int:
    """Returns the peak bytes of live intermediates, with elementwise operators, softmax, reshapes and pads in place.
    Inputs, outputs, scratch, weights and tensors computed only from weights or shapes are not counted."""
    layers = network.layers
    last_uses = {tensor.id: index for index, layer in enumerate(layers) for tensor in layer.inputs}
    buffers = {tensor: Buffer(0, len(layers)) for tensor in network.inputs}
    live: set[Buffer] = set()
    peak = 0
    for index, layer in enumerate(layers):
        op = layer.op.lower().replace("_", "")
        input_buffers = [buffers[tensor.id] for tensor in layer.inputs if tensor.id in buffers]
        for tensor in layer.outputs if input_buffers and op not in SHAPE_OPS else []:
            reusable = [buffer for buffer in input_buffers if buffer.last_use == index]
            if op in RESHAPE_OPS:
                buffer = input_buffers[0]
            elif tensor.id in network.outputs:
                buffer = Buffer(0, len(layers))
            elif op in IN_PLACE_OPS and reusable:
                buffer = max(reusable, key=lambda buffer: buffer.nbytes)
                peak = max(peak, sum(buffer.nbytes for buffer in live))
                buffer.nbytes = tensor.size * tensor.itemsize
            else:
                buffer = Buffer(tensor.size * tensor.itemsize)
            buffer.last_use = max(buffer.last_use, last_uses.get(tensor.id, index))
            buffers[tensor.id] = buffer
            live.add(buffer)
        peak = max(peak, sum(buffer.nbytes for buffer in live))
        live = {buffer for buffer in live if buffer.last_use > index}
    return peak
