"""A pytest plug-in that saves the first few small models that each test loads in the `--capture-models` directory."""

import hashlib
import time
from pathlib import Path

import pytest

import intarsia

MAX_MODELS_PER_TEST = 2
MAX_MODEL_BYTES = 16384
MAX_LOAD_SECONDS = 0.05  # A seed is loaded thousands of times.


def pytest_addoption(parser):
    parser.addoption("--capture-models", type=Path)


@pytest.fixture(autouse=True)
def capture_models(request, monkeypatch):
    load, captured = intarsia.load, set()

    def load_and_capture(source, *arguments, **options):
        start = time.process_time()
        model = load(source, *arguments, **options)
        is_fast = time.process_time() - start < MAX_LOAD_SECONDS
        if (
            is_fast
            and isinstance(source, bytes)
            and len(source) <= MAX_MODEL_BYTES
            and len(captured) < MAX_MODELS_PER_TEST
        ):
            captured.add(name := hashlib.sha1(source).hexdigest())
            (request.config.option.capture_models / name).write_bytes(source)
        return model

    monkeypatch.setattr(intarsia, "load", load_and_capture)
