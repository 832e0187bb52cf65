"""One vector for each stretch of a recording, by any model that gives an embedding."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.listening import is_dead
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import Model

STRETCH_S = 8
"""Long enough to hold a whole call or a few of a series, and short enough to judge at a glance."""
LEAST_SHARE = 0.15
"""At a recording's end, less than this of a stretch is not worth another."""


def stretch_s_of(model: Model) -> float:
    """A whole number of the model's windows."""
    front = model.card.front_end
    window_s = front.chunk_steps * front.timing.step_s
    return round(max(1, round(STRETCH_S / window_s)) * window_s, 6)


def span_of(number: int, duration_s: float, stretch_s: float) -> tuple[float, float]:
    """Stretches lie end to end, but the last overlaps the one before it so that it is whole."""
    start_s = max(0.0, min(number * stretch_s, duration_s - stretch_s))
    return round(start_s, 3), round(min(start_s + stretch_s, duration_s), 3)


@cache
def row_type(size: int) -> np.dtype[np.void]:
    """A vector of length 1 is `values` times `scale`. Where the microphone was dead, the scale is 0."""
    return np.dtype([("scale", "<f4"), ("values", "i1", (size,))])


def unpacked(rows: np.ndarray) -> Floats:
    vectors: Floats = rows["values"].astype(np.float32)
    vectors *= rows["scale"][:, None]
    return vectors


def check_rate(audio: AudioFile, band: tuple[float, float]) -> None:
    if audio.rate < 2 * band[1]:
        raise PanthootError(f"{audio.path}: its sample rate of {audio.rate} Hz cannot hold a band up to {band[1]:g} Hz")


def embed_stretches(model: Model, audio: AudioFile, start_s: float = 0, end_s: float | None = None) -> Iterator[bytes]:
    """The row of each stretch, as `span_of` lays them out."""
    model.card.front_end.check_source(audio.rate, audio.path)
    size = round(stretch_s_of(model) * audio.rate)
    before, waiting = (np.empty((0, audio.channels), np.float32) for _ in range(2))
    for block in audio.blocks(size / audio.rate, start_s=start_s, end_s=end_s):
        waiting = np.concatenate([waiting, block]) if len(waiting) else block
        while len(waiting) >= size:
            before, waiting = waiting[:size], waiting[size:]
            yield _row(model, before, audio.rate)
    if not len(before) or len(waiting) >= LEAST_SHARE * size:
        yield _row(model, np.concatenate([before[len(waiting) :], waiting]), audio.rate)


def _row(model: Model, samples: Floats, rate: int) -> bytes:
    row = np.zeros(1, row_type(model.embedding_size))
    if not is_dead(samples):
        windows = np.concatenate(list(model.card.front_end.windows(rate, samples.shape[1], chunks=True).of([samples])))
        # A call may fill one window of many, and the mean would drown it.
        vector = model.embed(windows).max(axis=0)
        if 0 < (peak := float(np.abs(vector).max())) < math.inf:
            row["values"] = values = np.rint(vector * (127 / peak))
            row["scale"] = 1 / np.linalg.norm(values)
    return row.tobytes()
