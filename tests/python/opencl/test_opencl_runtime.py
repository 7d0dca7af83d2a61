"""Device selection, working memories, the program cache and errors."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from nets import Net, assert_agrees

import intarsia


def make_softmax_net(*shape):
    net = Net()
    return net, net.Softmax(net.input(*shape))


def get_node_backends(model):
    return {node.backend for node in model.describe().nodes}


def test_plugin_is_loaded_only_on_request(runtime):
    net, y = make_softmax_net(3, 5)
    assert get_node_backends(runtime.load(net.serialized(y), backends=["opencl"])) == {"opencl"}
    assert get_node_backends(runtime.load(net.serialized(y))) == {"cpu"}


def test_device_listing_and_selection(runtime, run_cli):
    net, y = make_softmax_net(3, 5)
    device = intarsia.devices()[-1]
    for name in (device.backend, f"opencl:{device.kind}", f"opencl:{device.name[1:].upper()}"):
        assert get_node_backends(runtime.load(net.serialized(y), backends=[name])) == {"opencl"}
    assert device.name in run_cli("devices").stdout
    assert json.loads(run_cli("devices", "--json").stdout)[-1]["name"] == device.name
    with pytest.raises(intarsia.Error, match=r'no OpenCL device "99"; choose from 0 \('):
        runtime.load(net.serialized(y), backends=["opencl:99"])
    with pytest.raises(intarsia.Error, match="is already open"):
        runtime.load(net.serialized(y), backends=["opencl", "opencl:0"])


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"OCL_ICD_VENDORS": "."}, "no OpenCL driver is installed"),
        ({"OCL_ICD_VENDORS": "pocl.icd", "POCL_DEVICES": "none"}, "have no device"),
        ({"OCL_ICD_VENDORS": "pocl.icd", "POCL_MEMORY_LIMIT": "1"}, "a buffer of 1073741824 bytes is needed"),
    ],
)
def test_unavailable_device_fails_unless_a_fallback_backend_is_listed(run_cli, tmp_path, environment, message):
    net, y = make_softmax_net(1, 1)
    (tmp_path / "net.onnx").write_bytes(net.serialized(net.Expand(y, [2**14, 2**14])))
    env = os.environ | environment
    assert message in run_cli("inspect", "net.onnx", "--backends", "opencl", env=env, status=1).stderr
    assert message in run_cli("inspect", "net.onnx", "--backends", "opencl,cpu", env=env).stdout


def test_device_listing_reports_missing_driver(run_cli):
    listing = run_cli("devices", env=os.environ | {"OCL_ICD_VENDORS": "."}, status=1)
    assert "could not list its devices: no OpenCL driver is installed" in listing.stderr


def test_out_of_range_index_fails_and_working_memory_stays_usable(runtime):
    net = Net()
    y = net.Gather(np.float32([5, 6, 7]), net.input(value=np.array([0, 3])))
    model = runtime.load(net.serialized(y), backends=["opencl"])
    memory = model.working_memory()
    with pytest.raises(intarsia.Error, match="index of a Gather is out of range"):
        model.run(net.feeds, memory=memory)
    assert model.run({"x0": np.array([-1, 1])}, memory=memory)[y].tolist() == [7, 6]


def test_concurrent_working_memories_with_changing_shapes(runtime):
    net = Net()
    y = net.Softmax(net.conv(net.Relu(net.conv(net.input(1, 4, 9, 9, free=[2]), 4, 12)), 12, 6, 1))
    model = runtime.load(net.serialized(y), backends=["opencl"])
    feeds = [{"x0": net.normal(1, 4, rows, 9)} for rows in range(3, 33)]
    serial = [model.run(feed)[y] for feed in feeds]

    def stream(order):
        memory = model.working_memory()
        for i in order:
            np.testing.assert_array_equal(model.run(feeds[i], memory=memory)[y], serial[i])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(stream, [range(30), range(29, -1, -1)]))


def test_program_cache_is_reused_and_corrupt_entry_is_replaced(tmp_path):
    net, y = make_softmax_net(3, 5)

    def run():
        assert_agrees(net.run(y, backends=["opencl"], cache_dir=tmp_path)[0], net.run_reference(y)[0], 1e-5)
        [file] = tmp_path.glob("*.opencl")
        return file, file.stat().st_ino

    file, inode = run()
    assert run() == (file, inode)
    corrupt = file.read_bytes()[:-100]
    file.write_bytes(corrupt)
    run()
    assert file.read_bytes() != corrupt
    with pytest.raises(intarsia.Error, match="cannot write to the cache"):
        net.load(y, backends=["opencl"], cache_dir=file / "under_a_file")
