import pytest

import intarsia


@pytest.fixture(scope="session")
def runtime():
    """One for all tests, so that each program is compiled once."""
    return intarsia.Runtime(threads=1)
