"""Edge cases and variants of the neural-network operators that the ONNX conformance tests do not cover."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx_models import assert_raises_error, assert_same, check_model, check_node, load, one_node, run

_random = np.random.default_rng(0)


def random_normal(*shape):
    return _random.normal(0, 1, shape).astype(np.float32)


def make_1d_input(values):
    return np.float32(values).reshape(1, 1, -1)


def assert_matches_onnxruntime(op, arrays, outputs=1, opset=20, **attributes):
    model, inputs = one_node(op, arrays, outputs, opset, **attributes)
    model.ir_version = 10
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    check_model(model, inputs, *expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("opset", [10, 11, 19, 22])
def test_average_pool_counts_only_explicit_padding(opset):
    window = {"kernel_shape": [7], "strides": [3], "pads": [3, 3], "ceil_mode": 1, "count_include_pad": 1}
    check_node("AveragePool", [make_1d_input([1] * 9)], make_1d_input([4 / 7, 1, 6 / 7, 3 / 6]), opset=opset, **window)


def test_ceil_mode_drops_window_starting_in_end_padding():
    check_node(
        "MaxPool",
        [make_1d_input(range(5))],
        make_1d_input([1, 4]),
        kernel_shape=[3],
        strides=[3],
        pads=[1, 1],
        ceil_mode=1,
    )


def test_same_padding_accounts_for_dilation():
    check_node(
        "Conv",
        [make_1d_input([1] * 5), make_1d_input([1] * 3)],
        make_1d_input([2, 2, 3, 2, 2]),
        auto_pad="SAME_UPPER",
        dilations=[2],
    )


def test_resize_nearest_rounds_ties_exactly():
    arrays = [make_1d_input(range(20)), None, None, np.int64([1, 1, 6])]
    check_node("Resize", arrays, make_1d_input([1, 5, 8, 11, 15, 18]), nearest_mode="round_prefer_ceil")


def test_resize_align_corners():
    arrays = [make_1d_input([0, 3]), None, None, np.int64([1, 1, 4])]
    check_node(
        "Resize", arrays, make_1d_input([0, 1, 2, 3]), mode="linear", coordinate_transformation_mode="align_corners"
    )


@pytest.mark.parametrize(("opset", "last"), [(18, 4), (19, 4 / 1.5)])
def test_resize_align_corners_with_fractional_output_size(opset, last):
    settings = {"mode": "linear", "coordinate_transformation_mode": "align_corners", "opset": opset}
    check_node("Resize", [np.float32(range(5)), None, np.float32([0.5])], np.float32([0, last]), **settings)


def test_resize_preserves_int64_and_saturates_uint8():
    wide = np.int64([2**62 + 1, -3])
    check_node("Resize", [wide, None, np.float32([2])], wide.repeat(2))
    edge = np.uint8([0, 0, 255, 255])
    check_node("Resize", [edge, None, np.float32([2])], np.uint8([0, 0, 0, 58, 197, 255, 255, 255]), mode="cubic")


def test_image_scaler():
    x = random_normal(2, 3, 4, 5)
    check_node(
        "ImageScaler", [x], x / 2 + np.float32([1, 2, 3])[:, None, None], opset=8, scale=0.5, bias=[1.0, 2.0, 3.0]
    )


def test_matmul_with_empty_operands():
    check_node("MatMul", [random_normal(0, 2), random_normal(2)], random_normal(0))
    check_node("MatMul", [random_normal(3, 0), random_normal(0, 4)], np.zeros((3, 4), np.float32))


def test_integer_matmul_is_exact():
    a, b = np.int64([[2**40 + 1, 3]]), np.int64([[2**20 + 1], [-1]])
    check_node("MatMul", [a, b], a @ b)


def test_softmax_of_large_and_masked_scores():
    check_node("Softmax", [np.float32([100, 100, -np.inf])], np.float32([0.5, 0.5, 0]))


def test_attention_returns_zeros_for_fully_masked_row():
    q, mask = np.ones((1, 1, 2, 2), np.float32), np.array([[False, False], [True, False]])
    for cap in (0.0, 5.0):
        check_node("Attention", [q, q, q, mask], np.float32([[[[0, 0], [1, 1]]]]), softcap=cap)


image = random_normal(2, 4, 7, 6)
channel_parameters = [random_normal(4) for _ in range(3)]
ONNXRUNTIME_CASES = [
    (
        "Conv",
        [image, random_normal(6, 2, 3, 2), random_normal(6)],
        {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 3]},
    ),
    (
        "Conv",
        [random_normal(1, 2, 4, 5, 3), random_normal(3, 2, 2, 2, 1)],
        {"pads": [1, 0, 2, 0, 3, 1], "dilations": [2, 1, 1]},
    ),
    (
        "ConvTranspose",
        [image, random_normal(4, 3, 3, 2), random_normal(6)],
        {"group": 2, "strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2]},
    ),
    ("ConvTranspose", [image, random_normal(4, 3, 3, 4)], {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", [image, random_normal(4, 3, 3, 4)], {"strides": [2, 2], "output_shape": [14, 11]}),
    ("MaxPool", [image], {"outputs": 2, "kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "dilations": [1, 2]}),
    ("MaxPool", [random_normal(2, 2, 3, 4, 5)], {"outputs": 2, "kernel_shape": [2, 2, 2], "storage_order": 1}),
    ("GlobalLpPool", [image], {"p": 3}),
    ("Gemm", [random_normal(3, 2), random_normal(4, 3), random_normal(4)], {"transA": 1, "transB": 1, "beta": 0.5}),
    ("Gemm", [random_normal(2, 3), random_normal(3, 4), random_normal(2, 1)], {"alpha": 2.0}),
    ("BatchNormalization", [random_normal(3, 4), *channel_parameters, np.abs(channel_parameters[0])], {}),
    ("BatchNormalization", [image, *[np.abs(random_normal(4, 7, 6))] * 4], {"opset": 7, "spatial": 0}),
    ("InstanceNormalization", [random_normal(2, 4, 5), *channel_parameters[:2]], {}),
    ("LRN", [image], {"size": 3, "alpha": 0.5}),
    *[(op, [image], {"opset": 11, "axis": axis}) for op in ("Softmax", "LogSoftmax", "Hardmax") for axis in (1, 3)],
    *[("Upsample", [image], {"opset": 7, "mode": mode, "scales": [1, 1, 1.5, 2.0]}) for mode in ("nearest", "linear")],
    ("Resize", [random_normal(1, 1, 10, 10), np.float32([1, 1, 0.7, 1.2])], {"opset": 10, "mode": "linear"}),
    (
        "Resize",
        [image, np.float32([]), np.float32([]), np.int64([2, 4, 9, 4])],
        {"opset": 11, "coordinate_transformation_mode": "tf_half_pixel_for_nn"},
    ),
    *[
        (
            "GridSample",
            [image, random_normal(2, 3, 5, 2)],
            {"mode": mode, "padding_mode": padding, "align_corners": corners},
        )
        for mode, padding, corners in itertools.product(
            ("linear", "nearest"), ("zeros", "border", "reflection"), (0, 1)
        )
    ],
    (
        "RoiAlign",
        [image, np.float32([[-4, 1, 9, 20], [2, 2, 2.5, 3]]), np.int64([1, 0])],
        {"opset": 16, "output_height": 2, "output_width": 3, "spatial_scale": 0.5},
    ),
    (
        "MaxRoiPool",
        [image, np.float32([[1, -4, 1, 9, 20], [0, 2, 2, 2.5, 3]])],
        {"pooled_shape": [2, 3], "spatial_scale": 0.5},
    ),
    ("STFT", [random_normal(2, 50, 1), np.int64(7), random_normal(12)], {}),
    ("STFT", [random_normal(1, 40, 2), np.int64(8), None, np.int64(16)], {"onesided": 0}),
]


@pytest.mark.parametrize(("op", "arrays", "attributes"), ONNXRUNTIME_CASES, ids=[case[0] for case in ONNXRUNTIME_CASES])
def test_matches_onnxruntime(op, arrays, attributes):
    assert_matches_onnxruntime(op, arrays, **attributes)


@pytest.mark.parametrize(
    ("op", "parameters", "attributes"),
    [
        ("AveragePool", [], {"kernel_shape": [2, 2]}),
        ("BatchNormalization", [*channel_parameters, np.abs(channel_parameters[0])], {}),
        ("Conv", [random_normal(3, 4, 2, 2)], {}),
        ("ConvTranspose", [random_normal(4, 3, 2, 2)], {}),
        ("GlobalAveragePool", [], {}),
        ("GroupNormalization", channel_parameters[:2], {"num_groups": 2}),
        ("InstanceNormalization", channel_parameters[:2], {}),
        ("LayerNormalization", [random_normal(6)], {}),
        ("LRN", [], {"size": 3}),
        ("Resize", [None, np.float32([1, 1, 2, 2])], {}),
        ("Softmax", [], {"opset": 11}),
    ],
)
def test_input_with_unknown_rank(op, parameters, attributes):
    """This occurs after the If that PyTorch exports for a squeeze of a dynamic dimension."""
    model, inputs = one_node(op, [image, *parameters], **attributes)
    (expected,) = run(model, inputs)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert_same(run(model, inputs)[0], expected, atol=1e-5)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "activations", "attributes"),
    [
        ("RNN", ["Relu"], {}),
        ("GRU", ["Sigmoid", "Tanh"], {}),
        ("GRU", ["Sigmoid", "Softsign"], {"linear_before_reset": 1, "clip": 1.5}),
        ("LSTM", ["Sigmoid", "Tanh", "Tanh"], {}),
        (
            "LSTM",
            ["HardSigmoid", "Tanh", "Softsign"],
            {"input_forget": 1, "activation_alpha": [0.3, 0.1], "activation_beta": [0.4, 0.6]},
        ),
    ],
)
def test_recurrent_cells(op, activations, attributes, direction):
    count, rows = 1 + (direction == "bidirectional"), 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    arrays = [
        random_normal(4, 2, 5),
        random_normal(count, rows, 5),
        random_normal(count, rows, 3),
        random_normal(count, 2 * rows),
    ]
    arrays += [np.int32([4, 2]), random_normal(count, 2, 3)] + [random_normal(count, 2, 3), random_normal(count, 9)] * (
        op == "LSTM"
    )
    settings = attributes | {"hidden_size": 3, "direction": direction, "activations": activations * count}
    assert_matches_onnxruntime(op, arrays, 3 if op == "LSTM" else 2, **settings)


@pytest.mark.parametrize("length", [1, 2, 7, 64, 400])
def test_dft_with_arbitrary_length(length):
    def split_complex(z):
        return np.stack([z.real, z.imag], -1)

    x = random_normal(2, 70, 3).astype(np.float64)
    z = x + 1j * x[::-1]
    arguments = [np.int64(length), np.int64(1)]
    check_node("DFT", [split_complex(z), *arguments], split_complex(np.fft.fft(z, length, 1)))
    check_node("DFT", [split_complex(z), *arguments], split_complex(np.fft.ifft(z, length, 1)), inverse=1)
    check_node("DFT", [x[..., None], *arguments], split_complex(np.fft.rfft(x, length, 1)), onesided=1)
    check_node("DFT", [split_complex(z), *arguments], np.fft.irfft(z, length, 1)[..., None], inverse=1, onesided=1)


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "message"),
    [
        ("Conv", [image, random_normal(2, 3, 1, 1)], {}, "expects 3 input channels, but the input has 4"),
        ("Conv", [image, random_normal(2, 4, 9, 1)], {}, "window size 9 exceeds the padded input dimension 7"),
        ("Conv", [image, random_normal(2, 4, 1, 1)], {"strides": [0, 1]}, r"strides must be in \[1, "),
        ("Conv", [image, random_normal(2, 4, 1, 1), random_normal(3)], {}, r"the bias must have shape \[2\]"),
        ("MaxPool", [image], {"kernel_shape": [2]}, "requires an input of rank 3"),
        ("MaxPool", [image], {"kernel_shape": [2, 2], "dilations": [2**62, 1]}, r"dilations must be in \[1, "),
        ("MatMul", [random_normal(2, 3), random_normal(4, 5)], {}, "the inner dimensions are 3 and 4"),
        ("LayerNormalization", [image, random_normal(5)], {}, "does not broadcast"),
        (
            "RNN",
            [random_normal(1, 1, 2), random_normal(1, 3, 2), random_normal(1, 3, 3)],
            {"activations": ["Affine"]},
            "Affine",
        ),
    ],
)
def test_rejects_invalid_node_at_load_time(op, arrays, attributes, message):
    assert_raises_error(message, load, one_node(op, arrays, **attributes)[0])


@pytest.mark.parametrize(
    ("op", "arrays", "message"),
    [
        ("Resize", [random_normal(3), None, np.float32([np.nan])], "scales must be positive"),
        (
            "RoiAlign",
            [image, np.float32([[0, 0, 1, 1]]), np.int64([2])],
            "batch index 2 is out of range for batch size 2",
        ),
        (
            "RNN",
            [random_normal(1, 1, 2), random_normal(1, 3, 2), random_normal(1, 3, 3), None, np.int32([2])],
            r"sequence length must be in \[0, 1\]",
        ),
    ],
)
def test_rejects_invalid_input_at_run_time(op, arrays, message):
    assert_raises_error(message, run, *one_node(op, arrays))
