"""Test cases for each stateless TFLite operator."""

import struct
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers
from tflite_models import bias, const, normal, result, table, weights

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
# The integer types that LiteRT has kernels for.
INT8, INT8_UINT8, INT8_INT16, ALL_TYPES = ("int8",), ("int8", "uint8"), ("int8", "int16"), ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Case:
    name: str
    inputs: list
    options: object
    outputs: list
    types: tuple
    is_exact: bool  # All tensors share quantization parameters, so the quantized result must be exact.


CASES = []


def add_case(name, *inputs, options=None, outputs=(np.float32,), types=(), is_exact=False):
    outputs = [y if hasattr(y, "value") else result(y) for y in outputs]
    CASES.append(Case(name, list(inputs), options, outputs, types, is_exact))


def add_exact_case(name, *inputs, types=ALL_TYPES, **kwargs):
    add_case(name, *inputs, types=types, is_exact=True, **kwargs)


def make_options(kind, **fields):
    return table(f"{kind}Options", **fields)


def ints(*values):
    return np.int32(values)


x, y, image = normal(2, 3, 4), normal(3, 1), normal(2, 7, 6, 4)
positive = np.abs(x) + 0.5
integers, divisors = ints(-7, 7, -8, 9, 0), ints(2, -2, -3, 3, 5)
mask = x > 0

for name in ("CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"):
    add_case(name, 3 * x)
for name in ("LOGISTIC", "RELU", "RELU6", "TANH"):
    add_case(name, 3 * x, types=ALL_TYPES)
for name in ("HARD_SWISH", "LOG_SOFTMAX", "L2_NORMALIZATION", "RELU_0_TO_1", "RELU_N1_TO_1"):
    add_case(name, 2 * x, types=INT8_UINT8, options=make_options("L2Norm") if name.startswith("L2") else None)
for name in ("ABS", "EXP"):
    add_case(name, x, types=INT8_INT16)
for name in ("LOG", "RSQRT", "SQRT"):
    add_case(name, positive, types=INT8)
add_case("ELU", x, types=INT8)
add_case("LEAKY_RELU", x, options=make_options("LeakyRelu", alpha=0.3), types=ALL_TYPES)
for approximate in (False, True):
    add_case("GELU", x, options=make_options("Gelu", approximate=approximate), types=INT8_UINT8)
for beta in (1, 0.5):
    add_case("SOFTMAX", x, options=make_options("Softmax", beta=beta), types=ALL_TYPES)
add_case("LOGICAL_NOT", mask, outputs=[bool])
add_case("BUCKETIZE", x, options=make_options("Bucketize", boundaries=[-1, float(x[0, 0, 0]), 3]), outputs=[np.int32])
for source, target in ((3 * x, np.int32), (x, bool), (integers, np.float32), (mask, np.int64), (x, np.float16)):
    add_case("CAST", source, outputs=[target])
add_case("BITCAST", x, outputs=[np.int32])
add_case("DEQUANTIZE", x.astype(np.float16))

for name, kind in (("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul")):
    add_case(name, x, y, options=make_options(kind), types=ALL_TYPES)
    add_case(name, x, const(y), options=make_options(kind, fusedActivationFunction=RELU_N1_TO_1), types=INT8_UINT8)
    add_case(name, integers, divisors, options=make_options(kind, fusedActivationFunction=RELU6), outputs=[np.int32])
add_case("DIV", x, positive, options=make_options("Div", fusedActivationFunction=RELU), types=("uint8",))
add_case("DIV", integers, divisors, options=make_options("Div"), outputs=[np.int32])
for name in ("FLOOR_DIV", "FLOOR_MOD"):
    add_case(name, 5 * x, y)
for name in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "MAXIMUM"):
    add_case(name, integers, divisors, outputs=[np.int32])
add_case("RIGHT_SHIFT", integers, abs(divisors), outputs=[np.int32])
for name in ("MAXIMUM", "MINIMUM"):
    add_exact_case(name, x, y)
for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
    add_exact_case(name, np.round(x), np.round(y), outputs=[bool], types=INT8_UINT8)
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    add_case(name, mask, y > 0, outputs=[bool])
add_case("POW", positive, y)
add_case("ATAN2", x, normal(2, 3, 4))
add_case("PRELU", x, const(y), types=INT8_UINT8)
add_case("SQUARED_DIFFERENCE", x, y, types=INT8)
add_case("ADD_N", x, positive, x)
add_exact_case("SELECT", mask, x, positive)
add_exact_case("SELECT", np.array([True, False]), x, positive)
add_exact_case("SELECT_V2", y > 0, x, normal(4))

for padding, stride, dilation, activation in (
    (SAME, (1, 1), (1, 1), 0),
    (SAME, (2, 3), (1, 1), RELU6),
    (VALID, (2, 1), (1, 1), RELU),
    (SAME, (1, 1), (2, 3), 0),
):
    window = {"padding": padding, "strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": activation}
    dilated = window | {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    add_case(
        "CONV_2D",
        image,
        weights(5, 3, 2, 4, axis=0),
        bias(5),
        options=make_options("Conv2D", **dilated),
        types=ALL_TYPES,
    )
    depthwise = make_options("DepthwiseConv2D", depthMultiplier=2, **dilated)
    add_case("DEPTHWISE_CONV_2D", image, weights(1, 3, 2, 8, axis=3), bias(8), options=depthwise, types=ALL_TYPES)
    pool = make_options("Pool2D", filterHeight=3, filterWidth=2, **window)
    add_case("AVERAGE_POOL_2D", image, options=pool, types=ALL_TYPES)
    add_exact_case("MAX_POOL_2D", image, options=pool)
    add_case("L2_POOL_2D", image, options=pool)
    conv3d_options = make_options("Conv3D", strideD=2, **dilated)
    add_case("CONV_3D", normal(1, 4, 7, 6, 2), weights(2, 3, 2, 2, 3), bias(3), options=conv3d_options)
unit_stride = make_options("Conv2D", strideH=1, strideW=1)
add_case("CONV_2D", image, weights(6, 1, 1, 2, axis=0), bias(6), options=unit_stride, types=INT8)
add_case("CONV_2D", image, normal(3, 2, 2, 4), normal(3), options=unit_stride)
for padding, shape in (
    (SAME, (2, 14, 12, 3)),
    (SAME, (2, 13, 11, 3)),
    (VALID, (2, 15, 14, 3)),
    (VALID, (2, 16, 15, 3)),
):
    transpose_conv_options = make_options(
        "TransposeConv", padding=padding, strideH=2, strideW=2, fusedActivationFunction=RELU * padding
    )
    add_case(
        "TRANSPOSE_CONV",
        const(shape),
        weights(3, 3, 4, 4, axis=0),
        image,
        bias(3),
        options=transpose_conv_options,
        types=ALL_TYPES,
    )
    add_case("TRANSPOSE_CONV", ints(*shape), weights(3, 3, 4, 4), image, options=transpose_conv_options)
conv3d_options = make_options("Conv3D", strideD=2, strideH=1, strideW=2)
add_case(
    "CONV_3D_TRANSPOSE",
    const([1, 4, 3, 5, 3]),
    weights(2, 3, 3, 3, 2),
    normal(1, 2, 3, 3, 2),
    bias(3),
    options=conv3d_options,
)
for padding, shape in ((1, (2, 14, 12, 3)), (2, (2, 16, 14, 3))):
    add_case(
        "Convolution2DTransposeBias",
        image,
        weights(3, 4, 4, 4),
        bias(3),
        options=struct.pack("<3i", padding, 2, 2),
        outputs=[result(np.float32, *shape)],
    )
for flags in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
    for size in ([14, 9], [4, 1]):
        add_case(
            "RESIZE_BILINEAR", image, const(size), options=make_options("ResizeBilinear", **flags), types=ALL_TYPES
        )
        add_exact_case(
            "RESIZE_NEAREST_NEIGHBOR", image, const(size), options=make_options("ResizeNearestNeighbor", **flags)
        )

add_case(
    "FULLY_CONNECTED",
    x,
    weights(5, 4),
    bias(5),
    options=make_options("FullyConnected", keepNumDims=True),
    types=ALL_TYPES,
)
add_case(
    "FULLY_CONNECTED",
    x,
    weights(5, 12, axis=0),
    None,
    options=make_options("FullyConnected", fusedActivationFunction=RELU),
    types=INT8_INT16,
)
add_case("BATCH_MATMUL", x, weights(4, 5), options=make_options("BatchMatMul"), types=INT8_INT16)
add_case(
    "BATCH_MATMUL", x, normal(5, 1, 2, 3), options=make_options("BatchMatMul", adjX=True, adjY=True), types=INT8_INT16
)

for keep, axes in ((False, [1, 2]), (True, [-1, 0, 3])):
    reducer = make_options("Reducer", keepDims=keep)
    add_case("MEAN", image, const(axes), options=reducer, types=ALL_TYPES)
    add_case("SUM", image, const(axes), options=reducer, types=ALL_TYPES)
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        add_exact_case(name, image, const(axes), options=reducer)
    for name, threshold in (("REDUCE_ANY", 2), ("REDUCE_ALL", -2)):
        add_case(name, image > threshold, const(axes), options=reducer, outputs=[bool])
add_case("MEAN", image, ints(1), options=make_options("Reducer"))
add_case("SUM", x, const([], np.int32), options=make_options("Reducer"))
add_case("REDUCE_PROD", x, const(1), options=make_options("Reducer"), types=INT8)
add_exact_case(
    "ARG_MAX", x, const(-1), options=make_options("ArgMax", outputType=4), outputs=[np.int64], types=INT8_UINT8
)
add_exact_case(
    "ARG_MIN", x, const([1]), options=make_options("ArgMin", outputType=2), outputs=[np.int32], types=INT8_UINT8
)
add_exact_case("TOPK_V2", x, const(2), outputs=[np.float32, np.int32], types=INT8_UINT8)
add_case("UNIQUE", ints(4, 1, 4, 2, 1), options=make_options("Unique"), outputs=[np.int32, np.int32])
add_case("CUMSUM", x, const(1), options=make_options("Cumsum", exclusive=True, reverse=True))
add_case(
    "LOCAL_RESPONSE_NORMALIZATION",
    image,
    options=make_options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.6),
)

add_exact_case("RESHAPE", x, const([4, -1]))
add_exact_case("RESHAPE", x, ints(-1, 2), types=())
add_exact_case("RESHAPE", x, options=make_options("Reshape", newShape=[6, 4]))
add_exact_case("SQUEEZE", normal(1, 3, 1), options=make_options("Squeeze", squeezeDims=[-1]))
add_exact_case("SQUEEZE", normal(1, 3, 1), options=make_options("Squeeze"), types=())
add_exact_case("EXPAND_DIMS", x, const(-2))
add_exact_case("TRANSPOSE", x, const([2, 0, 1]))
add_exact_case("CONCATENATION", x, normal(2, 1, 4), const(x), options=make_options("Concatenation", axis=-2))
add_case("CONCATENATION", x, positive, options=make_options("Concatenation"), types=("uint8",))
add_exact_case("PACK", x, positive, options=make_options("Pack", valuesCount=2, axis=-1))
add_exact_case("UNPACK", x, options=make_options("Unpack", num=3, axis=1), outputs=[np.float32] * 3)
add_exact_case("SPLIT", const(-1), x, options=make_options("Split", numSplits=2), outputs=[np.float32] * 2)
add_exact_case(
    "SPLIT_V", x, const([1, -1, 1]), const(2), options=make_options("SplitV", numSplits=3), outputs=[np.float32] * 3
)
add_exact_case("SLICE", x, const([0, 1, 1]), const([1, -1, 2]))
add_exact_case("SLICE", x, ints(1, 0, 1), ints(-1, 2, 2), types=())
for begin, end, strides, masks in (
    ([0, 1, -3], [2, 3, 100], [1, 1, 2], {}),
    ([1, -1, 0], [0, 0, 0], [-1, -2, -1], {"beginMask": 4, "endMask": 5}),
    ([-1, 1], [0, 2], [1, 1], {"shrinkAxisMask": 3}),
    ([0, 1], [0, 3], [1, 1], {"ellipsisMask": 1}),
    ([1, 0, 0, 1], [2, 0, 0, 4], [1, 1, 1, 2], {"shrinkAxisMask": 1, "newAxisMask": 2, "ellipsisMask": 4}),
    ([0, 1, 1], [1, 2, 2], [1, 1, 1], {"offset": True}),
):
    add_exact_case(
        "STRIDED_SLICE",
        x,
        const(begin),
        const(end),
        const(strides),
        options=make_options("StridedSlice", **masks),
        types=INT8,
    )
    add_exact_case(
        "STRIDED_SLICE",
        x,
        ints(*begin),
        ints(*end),
        ints(*strides),
        options=make_options("StridedSlice", **masks),
        types=(),
    )
pads = const([[0, 1], [2, 0], [1, 3]])
add_exact_case("PAD", x, pads)
add_exact_case("PADV2", x, pads, const(-0.5))
for mode in (0, 1):
    add_exact_case("MIRROR_PAD", x, pads, options=make_options("MirrorPad", mode=mode))
add_exact_case("SPACE_TO_BATCH_ND", image, const([2, 3]), const([[1, 0], [2, 1]]))
add_exact_case("SPACE_TO_BATCH_ND", x, const([2]), const([[0, 1]]), types=())
add_exact_case("BATCH_TO_SPACE_ND", normal(12, 2, 3, 2), const([2, 3]), const([[1, 0], [2, 1]]))
add_exact_case(
    "SPACE_TO_DEPTH", normal(2, 4, 6, 3), options=make_options("SpaceToDepth", blockSize=2), types=INT8_UINT8
)
add_exact_case(
    "DEPTH_TO_SPACE", normal(2, 2, 3, 8), options=make_options("DepthToSpace", blockSize=2), types=INT8_UINT8
)
add_exact_case("TILE", x, const([2, 1, 3]), types=INT8_UINT8)
add_exact_case("BROADCAST_TO", y, const([2, 3, 4]))
add_exact_case("REVERSE_V2", x, const([1, 2]))
add_case("REVERSE_SEQUENCE", x, ints(3, 2), options=make_options("ReverseSequence", seqDim=2, batchDim=0))

add_exact_case("GATHER", x, ints([2, 0], [1, 1]), options=make_options("Gather", axis=1))
add_exact_case("GATHER", x, ints([2, 0], [1, 3]), options=make_options("Gather", axis=-1, batchDims=-1), types=())
add_exact_case("GATHER_ND", x, ints([1, 2], [0, 0]))
add_case("EMBEDDING_LOOKUP", ints(3, 0, 3), weights(5, 4, axis=0))
add_case("SCATTER_ND", ints([3], [1], [3]), normal(3, 2), const([5, 2]))
add_case(
    "SPARSE_TO_DENSE", ints([0, 1], [2, 0]), const([3, 2]), normal(2), const(0.5), options=make_options("SparseToDense")
)
add_case("SPARSE_TO_DENSE", ints(1, 3), const([5]), const(1.0), const(0.0), options=make_options("SparseToDense"))
add_case("SEGMENT_SUM", normal(4, 2), ints(0, 0, 1, 2))
for kind in ("MAX", "MIN", "PROD", "SUM"):
    add_case(f"UNSORTED_SEGMENT_{kind}", normal(5, 2), ints(2, 0, -1, 2, 0), const([4]))
for start in (ints(1, 1, 1), ints(-1, 5, 0)):
    add_exact_case("DYNAMIC_UPDATE_SLICE", x, normal(1, 2, 2), start, types=INT8)
add_case("ONE_HOT", ints([0, -1], [2, 5]), const(3), const(2.0), const(-1.0), options=make_options("OneHot", axis=1))
add_case("MATRIX_DIAG", x)
add_case("MATRIX_SET_DIAG", x, normal(2, 3))
add_case("MATRIX_SET_DIAG", normal(4, 2), normal(2))
add_case("FILL", ints(2, 3), np.float32(1.5))
add_case("RANGE", np.int32(7), const(1), const(-2), outputs=[np.int32])
add_case("RANK", x, outputs=[np.int32])
add_case("SHAPE", x, options=make_options("Shape", outType=2), outputs=[np.int32])
add_case("BROADCAST_ARGS", ints(3, 1), ints(2, 1, 4), outputs=[np.int32])
add_case("WHERE", mask, outputs=[np.int64])
add_case("ZEROS_LIKE", x)

for lengths in ([4, 8], [2, 2]):
    add_case("RFFT2D", x, const(lengths), outputs=[np.complex64])
add_case("CAST", x, outputs=[np.complex64])
for name in ("REAL", "IMAG", "COMPLEX_ABS", "CAST"):
    add_case(name, const((x + 1j * positive).astype(np.complex64)))

corners = np.abs(normal(30, 2))
boxes, scores = np.hstack([corners, corners + 1]), np.abs(normal(30))
for limit in (3, 30):
    selection = (boxes, scores, const(limit), const(0.3), const(0.4))
    add_case("NON_MAX_SUPPRESSION_V4", *selection, outputs=[np.int32, np.int32])
    add_case("NON_MAX_SUPPRESSION_V5", *selection, const(0.0), outputs=[np.int32, np.float32, np.int32])
detector = {
    "num_classes": 3,
    "max_detections": 5,
    "nms_score_threshold": 0.5,
    "nms_iou_threshold": 0.3,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}
for variant in (
    {"max_classes_per_detection": 1},
    {"max_classes_per_detection": 2},
    {"max_classes_per_detection": 1, "use_regular_nms": True, "detections_per_class": 2},
):
    add_case(
        "TFLite_Detection_PostProcess",
        normal(1, 30, 4),
        np.abs(normal(1, 30, 4)),
        const(boxes),
        options=bytes(flexbuffers.Dumps(detector | variant)),
        outputs=[np.float32] * 4,
    )
