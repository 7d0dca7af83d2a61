import multiprocessing

import numpy as np

import intarsia
from tests.python.small_models import parse_model
from tests.stress.large import ROW, make_external_data_model, measure_load


def test_tensor_larger_than_2_gib_is_fully_read():
    # Zero pages that are only read use no physical memory.
    x = np.zeros((2**15 + 1, 2**14), np.float32)
    x[-1, -1], x[2**14, 0] = 3, 5
    model = intarsia.load(
        parse_model("""g (float[M,N] x) => (float[M,1] sums, float[1,N] row) <int64[1] last = {-1}> {
            sums = ReduceSum(x, last)
            row = Gather(x, last)
        }""")
    )
    sums, row = model.run({"x": x}).values()
    assert {index: sums[index, 0] for index in np.flatnonzero(sums)} == {2**14: 5, 2**15: 3}
    np.testing.assert_array_equal(row, x[-1:])


def test_load_does_not_duplicate_weights_in_memory(tmp_path):
    blocks = 16
    (path := tmp_path / "model.onnx").write_bytes(make_external_data_model(tmp_path, blocks))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        _, peak_mebibytes, y = pool.apply(measure_load, (path, [blocks * len(ROW) - 1, 0]))
    np.testing.assert_array_equal(y[0], ROW + ROW[-1] * ROW)
    assert peak_mebibytes < 1.25 * 8 * blocks
