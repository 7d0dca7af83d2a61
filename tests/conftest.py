import subprocess

import pytest

from bench.cases import BUILD_DIRECTORY  # Importing `bench` also disables the baseline runtimes' telemetry.


@pytest.fixture
def cli_path():
    return BUILD_DIRECTORY / "bin/intarsia"


@pytest.fixture
def run_cli(cli_path, tmp_path):
    """Runs the `intarsia` CLI in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0, **options):
        completed = subprocess.run(
            [cli_path, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True, timeout=300, **options
        )
        assert completed.returncode == status, completed.stderr
        return completed

    return run
