import concurrent.futures
import gc
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

import intarsia
from tests.python.scripts import run_script
from tests.python.small_models import AFFINE, COUNTER, DIGITS, POWER, parse_model

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class BlockingStrategy:
    """A memory strategy that blocks the first run that needs a plan until `released` is set."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def pack(self, blocks):
        self.entered.set()
        self.released.wait(60)
        return [intarsia.MemBin([block], block.size) for block in blocks]


@pytest.fixture
def busy_runtime():
    """Yields a runtime whose only worker is blocked, and a function that unblocks it."""
    runtime, strategy = intarsia.Runtime(async_workers=1), BlockingStrategy()
    runtime.load(POWER, memory_strategy=strategy).submit({"x": np.eye(2, dtype=np.float32)})
    assert strategy.entered.wait(60)
    yield runtime, strategy.released.set
    strategy.released.set()


def test_multithreaded_output_is_bit_exact():
    model = intarsia.load(DIGITS / "digits.onnx", threads=1)
    images = np.random.default_rng(0).uniform(0, 255, (8, 20, 1, 1, 8, 8)).astype(np.float32)

    def classify(stream, memory=None):
        return [model.run({"image": image}, memory=memory)["probabilities"] for image in stream]

    memories = [model.working_memory() if i % 2 else None for i in range(8)]
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        np.testing.assert_array_equal(list(threads.map(classify, images, memories)), list(map(classify, images)))


def test_run_releases_gil_and_locks_memory_until_timeout():
    model = intarsia.load(COUNTER)
    memory = model.working_memory()

    def run_infinite_loop():
        with pytest.raises(intarsia.Error) as raised:
            model.run({"n": 2**62}, memory=memory, timeout=0.5)
        return raised.value.code

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(run_infinite_loop) for _ in range(2)]
    assert sorted(run.result() for run in runs) == ["cancelled", "invalid_state"]
    assert model.run({"n": 5}, memory=memory)["total"] == 5


def test_error_affects_only_its_own_future():
    model = intarsia.load(AFFINE)
    y = np.zeros_like(X)
    valid, invalid, bound = (
        model.submit({"x": X}),
        model.submit({"x": X.T}),
        model.submit({"x": X + 1}, outputs={"y": y}),
    )
    assert isinstance(valid, concurrent.futures.Future)
    assert isinstance(invalid.exception(), intarsia.Error)
    np.testing.assert_array_equal(valid.result()["y"], 2 * X + 1)
    assert bound.result()["y"] is y
    np.testing.assert_array_equal(y, 2 * X + 3)
    with pytest.raises(intarsia.Error, match='"high", "normal", "low"'):
        model.submit({"x": X}, priority="urgent")


def test_priorities_order_the_queue(busy_runtime):
    runtime, unblock_worker = busy_runtime
    model, order = runtime.load(AFFINE), []
    for priority in ("low", "normal", "high"):
        model.submit({"x": X}, priority=priority).add_done_callback(lambda _, name=priority: order.append(name))
    unblock_worker()
    runtime.drain()
    assert order == ["high", "normal", "low"]


def test_cancelled_request_never_runs(busy_runtime):
    runtime, unblock_worker = busy_runtime
    model, y = runtime.load(AFFINE), np.zeros_like(X)
    cancelled, remaining = model.submit({"x": X}, outputs={"y": y}), model.submit({"x": X})
    assert cancelled.cancel()
    assert concurrent.futures.wait([cancelled], timeout=60).done == {cancelled}
    unblock_worker()
    np.testing.assert_array_equal(remaining.result()["y"], 2 * X + 1)
    assert not remaining.cancel()
    assert not y.any()


def test_request_retains_references_until_completion(busy_runtime):
    runtime, unblock_worker = busy_runtime
    model, x = runtime.load(AFFINE), X.copy()
    future = model.submit({"x": x}, memory=model.working_memory())
    references = [weakref.ref(model), weakref.ref(x)]
    del model, x
    gc.collect()
    unblock_worker()
    runtime.drain()
    np.testing.assert_array_equal(future.result()["y"], 2 * X + 1)
    assert [reference() for reference in references] == [None, None]


def test_exit_finishes_pending_requests():
    script = """
        for _ in range(20):
            future = intarsia.load(COUNTER).submit({"n": 5000})
            future.add_done_callback(lambda completed: os.write(1, b"%d " % completed.result()["total"]))
    """
    assert run_script(script) == "5000 " * 20


def test_exit_with_daemon_threads_inside_run():
    script = """
        model, started = intarsia.load(COUNTER), threading.Semaphore(0)
        def serve():
            while True:
                model.run({"n": 100})
                started.release()
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        for _ in range(20):
            started.acquire()
    """
    assert run_script(script) == ""


def test_forked_child_runs_submits_and_exits():
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Forking with threads.
        model = intarsia.load(COUNTER, threads=2)
        model.submit({"n": 1}).result()
        if os.fork() == 0:
            print(model.run({"n": 3})["total"], model.submit({"n": 4}).result(60)["total"])
        else:
            assert os.wait()[1] == 0
    """
    assert run_script(script) == "3.0 4.0\n"


def test_models_sharing_runtime_are_isolated_and_preserve_input():
    x = np.random.default_rng(0).normal(size=(96, 96)).astype(np.float32)
    sources = [POWER, *(parse_model(f"g (float[N,N] x) => (y) {{ y = {op}(x) }}") for op in ("Tanh", "Softmax"))]
    expected = [intarsia.load(source, threads=2).run({"x": x.copy()})["y"] for source in sources]
    runtime = intarsia.Runtime(threads=2)
    models, before = [runtime.load(source) for source in sources], x.copy()
    for thread_count in (1, 2):
        with concurrent.futures.ThreadPoolExecutor(thread_count) as threads:
            outputs = list(threads.map(lambda model: model.run({"x": x})["y"], models * 10))
        np.testing.assert_array_equal(outputs, expected * 10)
    np.testing.assert_array_equal(x, before)


def test_idle_workers_sleep():
    tasks = Path("/proc/self/task")
    existing_threads = set(tasks.iterdir())
    model = intarsia.load(POWER, threads=3)
    model.run({"x": np.eye(256, dtype=np.float32)})
    workers = set(tasks.iterdir()) - existing_threads
    assert workers
    deadline = time.monotonic() + 60
    while not all("(sleeping)" in (worker / "status").read_text() for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.01)
