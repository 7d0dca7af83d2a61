"""Runs Python in a subprocess."""

import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(*arguments):
    completed = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert completed.returncode == 0, completed.stderr
    return completed


def run_example(name, *arguments):
    return run_python(f"examples/python/{name}.py", *arguments).stdout


def make_script_arguments(body):
    """Returns the interpreter arguments that run `body`, with os, threading, intarsia and COUNTER imported."""
    return "-c", "import os, threading, intarsia\nfrom tests.python.small_models import COUNTER\n" + textwrap.dedent(
        body
    )


def run_script(body):
    completed = run_python(*make_script_arguments(body))
    assert completed.stderr == ""
    return completed.stdout
