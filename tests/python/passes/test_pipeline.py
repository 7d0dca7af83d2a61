"""Passes can be logged and disabled by name."""

import pickle
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from nets import FLOAT, INT64, Net, assert_agrees
from onnx import TensorProto, helper
from random_graphs import RandomGraph

import intarsia

PASS_NAMES = intarsia.get_pass_names()
SEEDS = range(4)


class PassRecord(NamedTuple):
    subgraph_depth: int
    name: str
    node_count_before: int
    node_count_after: int


def parse_pass_log(text):
    records = []
    for line in text.splitlines():
        match = re.fullmatch(r"( *)pass ([\w-]+): (\d+) -> (\d+) nodes, \d+\.\d{3} ms", line)
        assert match, line
        records.append(PassRecord(len(match[1]) // 2, match[2], int(match[3]), int(match[4])))
    return records


def count_ops(model):
    return Counter(node.op for node in model.describe().nodes)


def assert_matches_unoptimized(net, outputs, tolerance, **options):
    for actual, expected in zip(net.run(*outputs, **options), net.run_reference(*outputs), strict=True):
        assert_agrees(actual, expected, tolerance)


def add_duplicate_nodes(net, x):
    return net.Add(net.Abs(x), net.Abs(x))


def make_duplicate_nodes_net():
    net = Net()
    return net, add_duplicate_nodes(net, net.input(3))


@pytest.mark.parametrize("name", PASS_NAMES)
def test_disabled_pass_preserves_random_float_graphs(name):
    for seed in SEEDS:
        graph = RandomGraph(seed)
        assert_matches_unoptimized(graph.net, graph.outputs, 1e-4, disabled_passes=[name])


@pytest.mark.parametrize("name", PASS_NAMES)
def test_disabled_pass_preserves_random_quantized_graphs(name):
    # Without "fuse-qdq", convolutions are in float32, where the cpu backend's Winograd algorithm is not bit-exact.
    backends = ["reference" if name == "fuse-qdq" else "cpu"]
    for seed in SEEDS:
        graph = RandomGraph(seed, "binary")
        assert_matches_unoptimized(graph.net, graph.outputs, 0, disabled_passes=[name], backends=backends)


@pytest.mark.parametrize("name", PASS_NAMES)
def test_disabled_pass_preserves_quantized_conv(name):
    net, scale = Net(), 0.05
    x = net.DequantizeLinear(net.QuantizeLinear(net.input(1, 3, 8, 8), scale, np.int8(3)), scale, np.int8(3))
    weights = net.DequantizeLinear(net.random.integers(-128, 128, (4, 3, 3, 3)).astype(np.int8), 0.002)
    y = net.QuantizeLinear(net.Relu(net.Conv(x, weights, net.normal(4))), scale, np.int8(-128))
    model = net.load(y, disabled_passes=[name])
    assert count_ops(model)["QuantizedConv"] == (name != "fuse-qdq")
    assert np.abs(model.run(net.feeds)[y].astype(int) - net.run_reference(y)[0]).max() <= 1


@pytest.mark.parametrize("name", PASS_NAMES)
def test_disabled_pass_preserves_fp16_graph(name):
    net = Net()
    x = net.input(value=np.float16(net.normal(1, 4, 6, 6)))
    y = net.Relu(net.Conv(x, np.float16(net.normal(8, 4, 3, 3, scale=0.2)), np.float16(net.normal(8))))
    y = net.MatMul(net.Flatten(net.Mul(y, net.Sigmoid(y))), np.float16(net.normal(128, 5, scale=0.1)))
    assert_matches_unoptimized(net, [net.Add(y, np.float16(net.normal(5)))], 4e-3, disabled_passes=[name])


@pytest.mark.parametrize("name", PASS_NAMES)
def test_disabled_pass_preserves_conv3d_and_subgraphs(name):
    net = Net()
    x = net.Relu(net.Conv(net.input(1, 2, 4, 5, 5), net.normal(3, 2, 2, 3, 3)))
    branches = {
        "then_branch": net.subgraph(lambda: [net.Pow(x, 2.0)]),
        "else_branch": net.subgraph(lambda: [net.Neg(x)]),
    }
    y = net.If(net.input(value=np.array(True)), **branches)
    assert_matches_unoptimized(net, [y], 2e-5, disabled_passes=[name])


def test_disabled_passes_and_log_apply_to_subgraphs(capsys):
    net = Net()
    body = net.subgraph(
        lambda: [net.Identity("condition"), add_duplicate_nodes(net, "state")],
        helper.make_tensor_value_info("iteration", INT64, []),
        helper.make_tensor_value_info("condition", TensorProto.BOOL, []),
        helper.make_tensor_value_info("state", FLOAT, [4]),
    )
    y = net.Loop(3, True, net.input(4), body=body)
    assert count_ops(net.load(y))["Abs"] == 1
    assert count_ops(net.load(y, disabled_passes=["cse"], log_passes=True))["Abs"] == 2
    records = parse_pass_log(capsys.readouterr().err)
    for depth in (0, 1):
        assert {record.name for record in records if record.subgraph_depth == depth} == set(PASS_NAMES) - {"cse"}


def test_log_has_node_counts_in_pipeline_order(capsys):
    net, y = make_duplicate_nodes_net()
    net.load(y, log_passes=True)
    records = parse_pass_log(capsys.readouterr().err)
    assert list(dict.fromkeys(record.name for record in records)) == PASS_NAMES
    assert [record for record in records if record.node_count_before != record.node_count_after] == [(0, "cse", 3, 2)]


def test_options_do_not_affect_later_loads(capfd):
    net, y = make_duplicate_nodes_net()
    runtime = intarsia.Runtime(threads=1)
    runtime.load(net.serialized(y), disabled_passes=["cse"], log_passes=True)
    assert capfd.readouterr().err
    assert count_ops(runtime.load(net.serialized(y)))["Abs"] == 1
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("optimize", [True, False])
def test_unknown_pass_error_lists_pass_names(optimize):
    net, y = make_duplicate_nodes_net()
    with pytest.raises(intarsia.Error) as error:
        net.load(y, disabled_passes=["cse", "inline"], optimize=optimize)
    assert error.value.code == "invalid_argument"
    assert str(error.value) == f'disabled_passes: unknown pass "inline"; expected one of {", ".join(PASS_NAMES)}'


def test_pickle_preserves_disabled_passes():
    net, y = make_duplicate_nodes_net()
    assert count_ops(pickle.loads(pickle.dumps(net.load(y, disabled_passes=["cse"]))))["Abs"] == 2


def test_cache_key_includes_set_of_disabled_passes(tmp_path):
    net = Net()
    y = net.conv(net.input(1, 8, 6, 6), 8, 8)

    def load_and_count_entries(**options):
        net.load(y, cache_dir=tmp_path, **options)
        return len(list(tmp_path.iterdir()))

    assert load_and_count_entries() == 1
    assert load_and_count_entries(log_passes=True) == 1
    assert load_and_count_entries(disabled_passes=["cse"]) == 2
    assert load_and_count_entries(disabled_passes=["cse", "fuse-qdq"]) == 3
    assert load_and_count_entries(disabled_passes=["fuse-qdq", "cse", "cse"]) == 3


def test_cli_logs_and_disables_passes(run_cli, tmp_path):
    net, y = make_duplicate_nodes_net()
    (tmp_path / "model.onnx").write_bytes(net.serialized(y))
    log = run_cli("inspect", "--disable-passes", "cse,fuse-qdq", "model.onnx", "--log-passes").stderr
    assert {record.name for record in parse_pass_log(log)} == set(PASS_NAMES) - {"cse", "fuse-qdq"}
    assert 'unknown pass "inline"' in run_cli("inspect", "model.onnx", "--disable-passes", "inline", status=1).stderr
