"""Whether somebody speaks in a clip, by the bundled `guard`, whichever models the station runs."""

import io
from functools import cache

import numpy as np
import soundfile

from panthoot_edge.audio.file import BULK_S
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import GUARD, Model, load_model

SPEECH = "speech"
WINDOWS, SCORE = 2, 0.6
"""A clip holds speech if so many windows in a row average this. That takes one word: far less than an alert."""


def holds_speech(flac: bytes) -> bool:
    return speech_score(flac) >= SCORE


def speech_score(flac: bytes) -> float:
    """Of the very file that would be kept or sent."""
    guard = _guard()
    try:
        with soundfile.SoundFile(io.BytesIO(flac)) as clip:
            if clip.samplerate < (lowest := guard.card.front_end.lowest_rate):
                raise PanthootError(
                    f"voices are heard only at {lowest:g} Hz or more; raise the rate, or set keep_speech"
                )
            blocks = clip.blocks(round(BULK_S * clip.samplerate), dtype="float32", always_2d=True)
            windows = guard.card.front_end.windows(clip.samplerate, clip.channels).of(blocks)
            scores: Floats = np.concatenate([guard.score(own) for own in windows])[:, guard.labels.index(SPEECH)]
    except soundfile.LibsndfileError:
        raise PanthootError("the clip is damaged") from None
    length = min(WINDOWS, len(scores))
    return float(np.convolve(scores, np.ones(length) / length, "valid").max()) if length else 0


@cache
def _guard() -> Model:
    return load_model(GUARD)
