import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import intarsia
from bench.accuracy import compute_relative_error
from tests.python.small_models import parse_model

RANDOM = np.random.default_rng(0)
WEIGHTS = (RANDOM.normal(size=(401, 301)) / 20).astype(np.float32)
BIAS = RANDOM.normal(size=301).astype(np.float32)
X = RANDOM.normal(size=(40, 401)).astype(np.float32)
EXPECTED = np.tanh(X.astype(np.float64) @ WEIGHTS + BIAS)


def load_dense_layer(**options):
    model = onnx.load_from_string(
        parse_model("g (float[N,401] x) => (float[N,301] y) { sums = Gemm(x, w, b) \n y = Tanh(sums) }")
    )
    model.graph.initializer.extend([numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(BIAS, "b")])
    return intarsia.load(model.SerializeToString(), **options)


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_row_is_bit_exact_across_batch_sizes(rows):
    model = load_dense_layer()
    full_batch = model.run({"x": X})["y"]
    assert compute_relative_error(full_batch, EXPECTED) < 1e-6
    np.testing.assert_array_equal(model.run({"x": X[:rows]})["y"], full_batch[:rows])


def test_bf16_error_is_within_8_bit_precision():
    assert compute_relative_error(load_dense_layer(precision="bf16").run({"x": X})["y"], EXPECTED) < 2**-8
