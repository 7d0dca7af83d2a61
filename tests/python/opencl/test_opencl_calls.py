"""The OpenCL calls of a warm run, as tests/backends/opencl/simulated_gpu.c counts them."""

import ctypes

import numpy as np
import pytest
from nets import Net, assert_agrees

COUNTERS = ("created_object_count", "argument_count", "launch_count", "synchronization_count")
PROCESS = ctypes.CDLL(None)

pytestmark = pytest.mark.skipif(not hasattr(PROCESS, "launch_count"), reason="simulated_gpu is not preloaded")


def count_calls(function):
    counters = {name: ctypes.c_int.in_dll(PROCESS, name) for name in COUNTERS}
    for counter in counters.values():
        counter.value = 0
    function()
    return {name: counter.value for name, counter in counters.items()}


def test_warm_run_only_launches_and_synchronizes_once(runtime):
    net = Net()
    x = net.Add(net.Gather(net.normal(9, 8), net.input(value=np.array([3, 0, 7]))), net.input(3, 8))
    outputs = [net.Softmax(x), net.Relu(net.MatMul(x, net.normal(8, 4)))]
    model = runtime.load(net.serialized(*outputs), backends=["opencl"])
    memory = model.working_memory()
    model.run(net.feeds, memory=memory)

    net.feeds["x1"] = net.normal(3, 8)
    results = {}
    counts = count_calls(lambda: results.update(model.run(net.feeds, memory=memory)))
    assert counts == {"created_object_count": 0, "argument_count": 0, "launch_count": 4, "synchronization_count": 1}
    for name, expected in zip(outputs, net.run_reference(*outputs), strict=True):
        assert_agrees(results[name], expected, 2e-5)


def test_each_partition_synchronizes_once_beside_the_cpu(runtime):
    net = Net()
    y = net.Neg(net.CumSum(net.Abs(net.input(3, 8)), np.int64(1)))
    model = runtime.load(net.serialized(y), backends=["opencl", "cpu"])
    assert [node.backend for node in model.describe().nodes] == ["opencl", "cpu", "opencl"]
    model.run(net.feeds)

    net.feeds["x0"] = net.normal(3, 8)
    results = {}
    counts = count_calls(lambda: results.update(model.run(net.feeds)))
    assert counts == {"created_object_count": 0, "argument_count": 0, "launch_count": 2, "synchronization_count": 2}
    assert_agrees(results[y], net.run_reference(y)[0], 2e-5)
