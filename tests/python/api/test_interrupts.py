"""Ctrl-C and signal handling."""

import concurrent.futures
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

import intarsia
from tests.python.scripts import ROOT, make_script_arguments
from tests.python.small_models import COUNTER

# With the timeout, an ignored signal fails the test instead of hanging it.
INFINITE_RUN = {"inputs": {"n": 2**62}, "timeout": 60}


@contextmanager
def schedule_sigint(handler):
    previous_handler = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous_handler)


@contextmanager
def expect_keyboard_interrupt():
    with schedule_sigint(signal.default_int_handler), pytest.raises(KeyboardInterrupt) as raised:
        yield
    assert raised.value.__context__ is None


BLOCKING_CALLS = {
    "run": lambda model, memory: model.run(**INFINITE_RUN, memory=memory),
    "result": lambda model, memory: model.submit(**INFINITE_RUN, memory=memory).result(),
    "exception": lambda model, memory: model.submit(**INFINITE_RUN, memory=memory).exception(),
}


@pytest.mark.parametrize("call_name", BLOCKING_CALLS)
def test_ctrl_c_stops_infinite_loop_and_leaves_memory_usable(call_name):
    model = intarsia.load(COUNTER)
    memory = model.working_memory()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        other = thread.submit(model.run, {"n": 2**62}, timeout=0.6)
        with expect_keyboard_interrupt():
            BLOCKING_CALLS[call_name](model, memory)
    assert model.run({"n": 5}, memory=memory)["total"] == 5
    assert "deadline" in str(other.exception())


def test_run_continues_if_signal_handler_returns():
    model, seen = intarsia.load(COUNTER), []
    memory = model.working_memory()
    with schedule_sigint(lambda *_: seen.append(repr(memory))), pytest.raises(intarsia.Error, match="deadline"):
        model.run({"n": 2**62}, memory=memory, timeout=1.5)
    assert seen == ["<intarsia.WorkingMemory in use>"]


def test_ctrl_c_interrupts_queue_wait_without_cancelling_requests():
    runtime = intarsia.Runtime(async_workers=1)
    model, queued = runtime.load(COUNTER), []
    infinite_request = model.submit(**INFINITE_RUN)
    with expect_keyboard_interrupt():
        runtime.drain()
    with expect_keyboard_interrupt():
        while True:  # Fills the queue, then blocks.
            queued.append(model.submit({"n": 2}))
    assert infinite_request.running()
    queued.pop().stop()
    infinite_request.stop()
    assert "was cancelled" in str(infinite_request.exception())
    assert {future.result()["total"].item() for future in queued} == {2}


@pytest.mark.parametrize(
    ("last_statement", "signal_count"),
    [
        ("print(flush=True); threading.Event().wait()", 1),
        # Another module's exit handler may swallow the first.
        ("import atexit; atexit.register(os.write, 1, b'\\n')", 60),
    ],
    ids=["before exit", "during exit"],
)
def test_ctrl_c_exits_process_with_queued_infinite_requests(last_statement, signal_count):
    body = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = intarsia.load(COUNTER)
        futures = [model.submit({{"n": 2**62}}, timeout=120) for _ in range(50)]
        {last_statement}
    """
    with subprocess.Popen(
        [sys.executable, *make_script_arguments(body)], cwd=ROOT, stdout=-1, stderr=-1, text=True
    ) as child:
        child.stdout.readline()
        for _ in range(signal_count):
            child.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(60 / signal_count)
        assert child.poll() is not None
        assert "KeyboardInterrupt" in child.stderr.read()
    assert child.returncode in (0, -signal.SIGINT)
