import numpy as np
import onnx
import pytest

import intarsia
from bench.cases import BUILD_DIRECTORY

SAMPLE_PLUGIN = BUILD_DIRECTORY / "examples/plugin/libsample_plugin.so"

# The model declares no type or shape for the custom operator's outputs.
REPEAT_MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "example": 1]>
g (float[N,2] x, bool repeat_again) => (float[N,M] y) {
    pairs = example.Repeat<times = 2>(x)
    sums = Add(pairs, pairs)
    chosen = If(repeat_again) <
        then_branch = yes () => (float[N,M] more) { triples = example.Repeat<times = 3>(sums) more = Neg(triples) },
        else_branch = no () => (float[N,M] same) { same = Identity(sums) }>
    y = Abs(chosen)
}""").SerializeToString()


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("repeat_again", [False, True])
def test_plugin_runs_custom_operators(rows, repeat_again):
    x = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    outputs = intarsia.load(REPEAT_MODEL, plugins=[SAMPLE_PLUGIN]).run({"x": x, "repeat_again": np.array(repeat_again)})
    np.testing.assert_array_equal(outputs["y"], 2 * x.repeat(6 if repeat_again else 2, axis=1))


@pytest.mark.parametrize("options", [{}, {"plugins": [SAMPLE_PLUGIN], "backends": ["cpu"]}])
def test_missing_plugin_error_names_operator(options):
    with pytest.raises(intarsia.Error, match="Repeat"):
        intarsia.load(REPEAT_MODEL, **options)
