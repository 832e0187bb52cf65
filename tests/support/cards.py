"""A recorder's card on which every score is known."""

from pathlib import Path

import numpy as np

from tests.support import sounds
from tests.support.models import loudness_model

APART_S, SECONDS = 20, 1728
"""The card lasts a fiftieth of a day."""


def card(calls, others, threshold=0.5):
    """A model that scores a second by its peak, and a card with bangs of these peaks. Gives the calls' times."""
    Path("bang.onnx").write_bytes(loudness_model(1, 1, 8000, ["bang"], [1], threshold=threshold, hold_s=0).content)
    samples, places = sounds.noise(SECONDS, level=1e-4), np.random.default_rng(0).permutation(SECONDS // APART_S)
    for place, peak in zip(places, [*calls, *others], strict=False):
        samples[(APART_S * place + 2) * 8000 + 4000] = peak
    sounds.write(Path("card/20260301_060000.wav"), samples)
    return {APART_S * place + 2 for place in places[: len(calls)]}
