import json
import re

import intarsia
from bench.cases import BUILD_DIRECTORY
from tests.python.small_models import parse_model

PARTITIONED_MODEL = parse_model("""g (float[1,3] x) => (float[1,6] y) {
    negated = Neg(x)
    twice = example.Repeat<times = 2>(negated)
    y = Abs(twice)
}""")
PLUGIN = BUILD_DIRECTORY / "examples/plugin/libsample_plugin.so"


def test_inspect_shows_backends_reasons_and_edges(run_cli, tmp_path):
    (tmp_path / "split.onnx").write_bytes(PARTITIONED_MODEL)
    edges = intarsia.load(PARTITIONED_MODEL, plugins=[PLUGIN]).describe().edges
    text = run_cli("inspect", "split.onnx", "--plugin", PLUGIN).stdout
    assert re.search(r"0 +Neg +not on sample +only Add and example.Repeat are supported", text)
    assert re.search(rf"0 \(cpu\) +-> +1 \(sample\) +{edges[0].kind} +negated", text)
    json_edges = json.loads(run_cli("inspect", "split.onnx", "--plugin", PLUGIN, "--json").stdout)["edges"]
    assert json_edges == [vars(edge) for edge in edges]
