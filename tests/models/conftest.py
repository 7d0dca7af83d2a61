from pathlib import Path

import pytest

from bench.cases import find_cases


def pytest_addoption(parser):
    parser.addoption("--models", type=Path, default=Path("../shared/models"), help="the directory of models to check")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        directory = metafunc.config.getoption("models")
        cases = find_cases([directory])
        if not cases:
            raise pytest.UsageError(
                f"no .onnx or .tflite file in {directory}; set the directory with make test-models DIR=..."
            )
        metafunc.parametrize("case", cases, ids=[case.name for case in cases])


@pytest.fixture
def find_file(pytestconfig):
    """Returns the path of a file in the --models directory, or skips the test if the file does not exist."""

    def find(name):
        path = pytestconfig.getoption("models").absolute() / name
        if not path.exists():
            pytest.skip(f"{name} is not in the --models directory")
        return path

    return find
