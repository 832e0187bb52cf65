"""The array type that audio, features and scores share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def as_floats(samples: np.ndarray) -> Floats:
    """Contiguous float32, with signed integers scaled to lie between -1 and 1."""
    floats = np.ascontiguousarray(samples, np.float32)
    if samples.dtype.kind == "i":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats
