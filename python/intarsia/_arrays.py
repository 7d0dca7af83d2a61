"""Slow path for inputs that cannot be used in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from intarsia.error import Error


def convert_to_array(name: str, value: Any, dtype: np.dtype[Any] | None) -> tuple[NDArray[Any], str | None]:
    """Returns `value` as a native-byte-order array, and the copy reason if an existing array had to be copied.

    Python scalars and sequences have no element type, so they are converted to `dtype` if it can represent them.
    """
    try:
        array = np.asarray(value)
        if dtype is not None and isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic):
            allowed_kinds = "b" if dtype.kind == "b" else "biu" if dtype.kind in "iu" else "biuf"
            if array.dtype.kind in allowed_kinds or not array.size:
                array = np.asarray(value, dtype)
        if not array.dtype.isnative:
            return array.astype(array.dtype.newbyteorder("=")), "the array has non-native byte order"
    except MemoryError as error:
        raise Error(f'input "{name}": out of memory while copying the array', "resource_exhausted") from error
    except (
        TypeError,
        ValueError,
        OverflowError,
        RuntimeError,
    ) as error:  # PyTorch raises RuntimeError for requires_grad.
        raise Error(f'input "{name}": {error}') from error
    if array.dtype.kind == "O":
        raise Error(f'input "{name}": expected an array of numbers, got {type(value).__name__}')
    return array, None
