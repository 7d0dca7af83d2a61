import numpy as np
import pytest


@pytest.fixture
def write_model(tmp_path):
    def write(model):
        (tmp_path / "model.onnx").write_bytes(model)
        return "model.onnx"

    return write


@pytest.fixture
def run_and_load_outputs(run_cli, write_model, tmp_path):
    """Runs `intarsia run` on a model with extra arguments, and returns the saved outputs."""

    def run(model, *arguments):
        run_cli("run", write_model(model), *arguments, "-o", "out.npz")
        with np.load(tmp_path / "out.npz") as saved:
            return dict(saved)

    return run
