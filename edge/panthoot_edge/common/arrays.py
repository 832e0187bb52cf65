"""The array type that audio, features and scores share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_GLANCE = 64


def as_floats(samples: np.ndarray) -> Floats:
    """Contiguous float32, with signed integers scaled to lie between -1 and 1."""
    floats = np.ascontiguousarray(samples, np.float32)
    if samples.dtype.kind == "i":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats


def as_sound(samples: np.ndarray) -> Floats:
    """As `as_floats` for (samples, channels), but two channels that are alike share one read-only column."""
    own = distinct(samples)
    return as_floats(own) if own is samples else np.broadcast_to(as_floats(own), samples.shape)


def distinct(samples: np.ndarray) -> np.ndarray:
    """One of two channels if they are alike, as are those of a mono microphone behind a stereo card. Else all."""
    if samples.shape[1] != 2:
        return samples
    parts = (samples[:_GLANCE], samples) if samples.strides[1] else ()
    return samples if any(np.count_nonzero(part[:, 0] != part[:, 1]) for part in parts) else samples[:, :1]


def joined(blocks: list[Floats]) -> Floats:
    """End to end. Beside blocks of two channels, a block of one stands for two that are alike."""
    channels = max(block.shape[1] for block in blocks)
    return np.concatenate([own if own.shape[1] == channels else own.repeat(channels, 1) for own in blocks])
