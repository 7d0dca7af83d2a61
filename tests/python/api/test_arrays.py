import collections
import sys

import ml_dtypes
import numpy as np
import pytest

import intarsia
from tests.python.scripts import run_script
from tests.python.small_models import AFFINE, SUM_AND_DIFFERENCE, make_identity_model, parse_model

X = np.arange(12, dtype=np.float32).reshape(4, 3)
ELEMENT_TYPES = {"float": np.float32, "double": np.float64, "bfloat16": ml_dtypes.bfloat16} | {
    name: np.dtype(name) for name in ["float16", "bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]
}


class DlpackTensor:
    """A third-party tensor that exposes only the DLPack protocol."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def make_misaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


def make_read_only_copy(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


COPY_REQUIRED_LAYOUTS = {
    "transposed": np.asfortranarray,
    "sliced": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "misaligned": make_misaligned,
    "byte-swapped": lambda x: x.astype(">f4"),
    "strided-dlpack": lambda x: DlpackTensor(np.asfortranarray(x)),
}


@pytest.fixture(scope="module")
def model():
    return intarsia.load(AFFINE)


@pytest.mark.parametrize("name", ELEMENT_TYPES)
def test_every_element_type_round_trips(name):
    x = np.arange(5).astype(ELEMENT_TYPES[name])
    model = intarsia.load(make_identity_model(f"{name}[5]"))
    assert model.inputs[0].dtype == x.dtype
    np.testing.assert_array_equal(model.run({"x": x})["y"], x, strict=True)


@pytest.mark.parametrize(
    "wrap", [np.copy, make_read_only_copy, DlpackTensor, lambda x: DlpackTensor(make_read_only_copy(x))]
)
def test_contiguous_inputs_are_not_copied(model, wrap):
    report = intarsia.RunReport()
    np.testing.assert_array_equal(model.run({"x": wrap(X)}, zero_copy="require", report=report)["y"], 2 * X + 1)
    assert report.copies == ()
    assert all(timed.duration >= 0 for timed in report.steps)
    assert report.steps


@pytest.mark.parametrize("kind", COPY_REQUIRED_LAYOUTS)
def test_unsupported_input_layouts_are_copied_only_when_allowed(model, kind):
    report = intarsia.RunReport()
    np.testing.assert_array_equal(model.run({"x": COPY_REQUIRED_LAYOUTS[kind](X)}, report=report)["y"], 2 * X + 1)
    assert [(copy.tensor, copy.nbytes) for copy in report.copies] == [("x", X.nbytes)]
    with pytest.raises(intarsia.Error, match='"x"') as raised:
        model.run({"x": COPY_REQUIRED_LAYOUTS[kind](X)}, zero_copy="require")
    assert report.copies[0].reason in str(raised.value)


def test_broadcast_and_empty_inputs(model):
    np.testing.assert_array_equal(model.run({"x": np.broadcast_to(X[1], (5, 3))})["y"], [2 * X[1] + 1] * 5)
    assert model.run({"x": X[:0]})["y"].shape == (0, 3)


def test_pytorch_tensors_are_not_copied(model):
    torch = pytest.importorskip("torch")
    y = torch.empty(4, 3)
    assert model.run({"x": torch.from_numpy(X)}, outputs={"y": y}, zero_copy="require")["y"] is y
    np.testing.assert_array_equal(y, 2 * X + 1)
    bf16_outputs = intarsia.load(make_identity_model("bfloat16[2]")).run(
        {"x": torch.tensor([0.5, 1.5], dtype=torch.bfloat16)}
    )
    assert bf16_outputs["y"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize("kind", ["transposed", "sliced", "reversed", "misaligned"])
def test_strided_and_misaligned_outputs_are_written(model, kind):
    y = COPY_REQUIRED_LAYOUTS[kind](np.zeros_like(X))
    assert model.run({"x": X}, outputs={"y": y})["y"] is y
    np.testing.assert_array_equal(y, 2 * X + 1)


@pytest.mark.parametrize("wrap", [lambda array: array, DlpackTensor])
def test_bound_output_is_written_in_place_and_in_bounds(model, wrap):
    guarded_buffer = np.full((6, 3), -7, np.float32)
    model.run({"x": X}, outputs={"y": wrap(guarded_buffer[1:5])}, zero_copy="require")
    np.testing.assert_array_equal(guarded_buffer, [[-7] * 3, *(2 * X + 1), [-7] * 3])


def test_bound_output_may_alias_input():
    a, b = X[:2].copy(), X[2:]
    outputs = intarsia.load(SUM_AND_DIFFERENCE).run({"b": b, "a": a}, outputs={"sum": a})
    np.testing.assert_array_equal(outputs["sum"], X[:2] + b)
    np.testing.assert_array_equal(outputs["difference"], X[:2] - b)


def test_returned_array_owns_its_memory():
    model = intarsia.load(make_identity_model("float[4,3]"))
    x, memory = X.copy(), model.working_memory()
    first = model.run({"x": x}, memory=memory)["y"]
    x += 1
    model.run({"x": x}, memory=memory)["y"] += 1
    del model, memory
    np.testing.assert_array_equal(first, X)
    np.testing.assert_array_equal(x, X + 1)


def test_scalars_and_lists_convert_to_input_dtype(model):
    assert model.run(collections.UserDict(x=[[0, 1, 2.5]]))["y"].tolist() == [[1, 3, 6]]
    scalar = intarsia.load(make_identity_model("uint8"))
    np.testing.assert_array_equal(scalar.run({"x": 200})["y"], np.array(200, np.uint8), strict=True)
    for invalid_value in (256, -1, 1.5, np.int32(1)):
        with pytest.raises(intarsia.Error, match='input "x"'):
            scalar.run({"x": invalid_value})


def test_data_dependent_output_shape():
    model = intarsia.load(parse_model("g (float[4] x) => (int64[1,N] y) { y = NonZero(x) }"))
    assert model.run({"x": [0, 2, 0, 5]})["y"].tolist() == [[1, 3]]
    assert model.run({"x": [0, 0, 0, 0]})["y"].shape == (1, 0)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({}, {}, '"x"'),
        ({"z": X}, {}, '"z".*"?x'),
        ({"x": X.astype(np.float64)}, {}, "float32.*float64"),
        ({"x": X.T.copy()}, {}, r"\[N,3\].*\[3,4\]"),
        ({"x": X.astype(np.complex64)}, {}, "complex64"),
        ({"x": "text"}, {}, 'input "x"'),
        ({"x": None}, {}, "NoneType"),
        ({"x": [[1], [2, 3]]}, {}, 'input "x"'),
        ({0: X}, {}, "expected a str"),
        (X, {}, "dict of arrays"),
        ({"x": X}, {"outputs": {"z": X.copy()}}, '"z"'),
        ({"x": X}, {"outputs": {"y": X[:2].copy()}}, r'"y".*\[2,3\]'),
        ({"x": X}, {"outputs": {"y": make_read_only_copy(X)}}, "read-only"),
        ({"x": X}, {"outputs": {"y": DlpackTensor(make_read_only_copy(X))}}, "read-only"),
        ({"x": X}, {"outputs": {"y": X.astype(">f4")}}, "byte order"),
        ({"x": X}, {"outputs": {"y": X.tolist()}}, "NumPy array"),
        ({"x": X}, {"report": []}, "RunReport, got list"),
        ({"x": X}, {"timeout": float("nan")}, "timeout"),
        ({"x": X}, {"zero_copy": "always"}, '"prefer", "require"'),
    ],
)
def test_invalid_call_raises_and_leaves_memory_usable(model, inputs, options, message):
    memory = model.working_memory()
    with pytest.raises(intarsia.Error, match=message):
        model.run(inputs, memory=memory, **options)
    np.testing.assert_array_equal(model.run({"x": X}, memory=memory)["y"], 2 * X + 1)


def test_empty_output_with_dimensions_too_large_for_numpy():
    stack = parse_model("""g (int64 n, int64[3] dims) => (y) {
        y = Loop(n, "") <body = step (int64 i, bool condition_in) => (bool condition_out, row) {
            condition_out = Identity(condition_in)
            row = ConstantOfShape(dims)
        }>
    }""")
    model = intarsia.load(stack, limits={"memory": 2**63})
    for call in (model.run, lambda inputs: model.submit(inputs).result()):
        for rows, dim in ((1, 2**31), (4, 2**30)):
            with pytest.raises(intarsia.Error, check=lambda error: error.code == "resource_exhausted"):
                call({"n": rows, "dims": [0, dim, dim]})
        assert call({"n": 2, "dims": [0, 2**20, 2**20]})["y"].shape == (2, 0, 2**20, 2**20)


def test_out_of_memory_error_is_recoverable():
    body = """
        import resource, numpy as np
        from tests.python.small_models import AFFINE, POWER, parse_model
        filled = intarsia.load(parse_model("g (int64[1] n) => (y) { y = ConstantOfShape(n) }"))
        affine, power = intarsia.load(AFFINE), intarsia.load(POWER)
        filled.submit({"n": [1]}).result()
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28, resource.RLIM_INFINITY))
        for call in [
            lambda: filled.run({"n": [2**28]}),
            lambda: filled.submit({"n": [2**28]}).result(),
            lambda: affine.run({"x": np.broadcast_to(np.float32(1), (2**27, 3))}),
            lambda: affine.run({"x": np.broadcast_to(np.ones(1, ">f4"), (2**27, 3))}),
            lambda: power.working_memory().allocate({"x": (2**14, 2**14)}),
        ]:
            try:
                call()
            except intarsia.Error as error:
                print(error.code)
        print(filled.run({"n": [2]})["y"])
    """
    assert run_script(body) == "resource_exhausted\n" * 5 + "[0. 0.]\n"


def test_runs_do_not_leak_references(model):
    x, y = X.copy(), X.copy()
    before = [sys.getrefcount(retained) for retained in (x, y, x.dtype)]
    for _ in range(20):
        model.run({"x": DlpackTensor(x)}, outputs={"y": y})
        model.run({"x": x})
    assert [sys.getrefcount(retained) for retained in (x, y, x.dtype)] == before


def test_large_output_buffer_is_reused_only_after_release():
    model = intarsia.load(AFFINE)
    name = model.inputs[0].name

    def run(value):
        return next(iter(model.run({name: np.full((20_000, 3), value, np.float32)}).values()))

    retained = run(1)[::2]
    expected = retained.copy()
    address = run(2).ctypes.data
    last = run(3)
    assert last.ctypes.data == address
    last_values = last.copy()
    model = None
    np.testing.assert_array_equal(retained, expected)
    np.testing.assert_array_equal(last, last_values)
