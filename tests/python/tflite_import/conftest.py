import pytest
from tflite_models import reseed


@pytest.fixture(autouse=True)
def _reseed_random_generator():
    reseed()
