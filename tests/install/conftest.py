import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def run_command():
    """Runs a program that must succeed, and returns its stdout. Keyword arguments set environment variables."""

    def run(*command, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        completed = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True, timeout=1200
        )
        assert completed.returncode == 0, completed.stdout + completed.stderr
        return completed.stdout

    return run
