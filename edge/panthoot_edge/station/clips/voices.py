"""Whether somebody speaks in a clip, by the bundled `guard`, whichever models the station runs."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np
import soundfile

from panthoot_edge.audio.excerpt import Excerpt
from panthoot_edge.common.arrays import as_floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import Tracker
from panthoot_edge.detect.model import GUARD, Model, load_model
from panthoot_edge.detect.recent_scores import RecentScores
from panthoot_edge.features.windows import Batch

SPEECH = "speech"
BLOCK_S = 4
"""Longer blocks are little quicker, and a station keeps the memory that they take."""
WINDOWS, SCORE = 2, 0.6
"""A clip holds speech if so many windows in a row average this. That takes one word: far less than an alert."""


def holds_speech(clip: Excerpt | bytes) -> bool:
    """Of the very samples that would be kept or sent, or of their FLAC file. It scores no more windows than it must."""
    guard = _guard()
    timing = guard.card.front_end.timing
    tracker = Tracker(SPEECH, Rule(average_s=WINDOWS * timing.step_s, threshold=SCORE), timing)
    scores = RecentScores(guard.score, {guard.labels.index(SPEECH): tracker}, len(guard.labels))
    if any(scores.add(windows, everything=False) for windows in _windows(clip) if len(windows)):
        return True
    return bool(scores.may_reach_as_it_is())


def speech_score(clip: Excerpt | bytes) -> float:
    """The figure that `holds_speech` holds against `SCORE`."""
    guard = _guard()
    scores = np.concatenate([guard.score(own[:]) for own in _windows(clip)])[:, guard.labels.index(SPEECH)]
    length = min(WINDOWS, len(scores))
    return float(np.convolve(scores, np.ones(length) / length, "valid").max()) if length else 0


def load_guard() -> None:
    """Now, and not in the middle of the first event. If it cannot be had, the first clip will say so."""
    with suppress(PanthootError, OSError):
        _guard()


def _windows(clip: Excerpt | bytes) -> Iterator[Batch]:
    try:
        samples, rate = clip if isinstance(clip, Excerpt) else soundfile.read(io.BytesIO(clip), dtype="int16")
    except soundfile.LibsndfileError:
        raise PanthootError("the clip is damaged") from None
    front, size = _guard().card.front_end, BLOCK_S * rate
    if rate < front.lowest_rate:
        raise PanthootError(
            f"voices are heard only at {front.lowest_rate:g} Hz or more; raise the rate, or set keep_speech"
        )
    samples = samples[:, None] if samples.ndim == 1 else samples
    windows = front.windows(rate, samples.shape[1])
    for first in range(0, len(samples), size):
        yield windows.offer(as_floats(samples[first : first + size]))
    yield windows.finish()


@cache
def _guard() -> Model:
    return load_model(GUARD)
