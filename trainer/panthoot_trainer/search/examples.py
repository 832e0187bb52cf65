"""The examples that a search starts from, and the band that they suggest."""

import math
import re
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from panthoot_edge.audio.excerpt import loudest_channel
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.audio.listening import is_dead
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.wildcards import as_typed, matching
from panthoot_edge.features.filters import hann
from panthoot_trainer.search.project import Answer
from panthoot_trainer.search.verdicts import span_in, spelt

_TIME = r"(?:\d+:){0,2}\d+(?:\.\d+)?"
_RANGE = re.compile(rf"(?P<file>.+)@(?P<start>{_TIME})-(?P<end>{_TIME})", re.DOTALL)
LOWEST_HZ = 50
BANDS_AN_OCTAVE = 6
CONTEXT_S = 10
STANDS_OUT_DB = 5
MARGIN_OCTAVES, LEAST_OCTAVES = 0.5, 2.5
"""Too wide a band costs a little, and one that misses the call costs everything."""
WHOLE_BAND_HZ = 12000


def examples_from(given: Sequence[str], labels: Sequence[str]) -> list[Answer]:
    """Each is a clip, a folder of clips, or FILE@START-END. There is one label for all, or one for each."""
    if len(labels) not in (min(1, len(given)), len(given)):
        raise PanthootError(
            f"got {len(given)} of --example and {len(labels)} of --label; give one label for all, or one for each"
        )
    examples = []
    for text, label in zip(given, cycle(labels)):
        if spelt(label, []) == UNSURE or is_background(label.strip()):
            raise PanthootError(f"{label!r} cannot be an example's label; name the sound that is to be found")
        if not Path(text).exists() and (match := _RANGE.fullmatch(text)):
            examples.append(
                Answer(Path(as_typed(match["file"])), (_seconds(match["start"]), _seconds(match["end"])), label)
            )
        elif not Path(text).exists() and "@" in text:
            raise PanthootError(f"{text}: no such file; write a time range like dawn.wav@1:23.5-1:27")
        else:
            examples += [Answer(path, None, label) for path in find_audio(map(Path, matching(text)))]
    for example in examples:
        with AudioFile(example.path) as audio:
            try:
                span = span_in(audio, example.span)
            except PanthootError as error:
                raise PanthootError(f"{error}, as in --example {example.path}@0:12-0:15.5") from None
            if is_dead(audio.read(*span)):
                raise PanthootError(f"{example.path} is silent from {span[0]:g} to {span[1]:g} s; give another example")
    return examples


def _seconds(time: str) -> float:
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(time.split(":"))))


def propose_band(examples: Sequence[Answer], highest_hz: float) -> tuple[float, float]:
    """One that holds what stands out in each example, with a margin."""
    lows, highs = zip(*(_band_of(example) for example in examples), strict=True)
    high_hz = min(_rounded(max(highs)), highest_hz)
    return max(LOWEST_HZ, _rounded(min(*lows, high_hz / 2**LEAST_OCTAVES))), high_hz


def _rounded(hz: float) -> float:
    return float(f"{hz:.2g}")


def _band_of(example: Answer) -> tuple[float, float]:
    with AudioFile(example.path) as audio:
        (start_s, end_s), rate = span_in(audio, example.span), audio.rate
        first_s = max(0, start_s - CONTEXT_S)
        samples = loudest_channel(audio.read(first_s, end_s + CONTEXT_S))
    size = 2 ** round(math.log2(rate / 12))
    frames = sliding_window_view(np.pad(samples, (0, max(0, 2 * size - len(samples)))), size)[:: size // 2]
    edges_hz = LOWEST_HZ * 2 ** np.arange(0, math.log2(rate / 2 / LOWEST_HZ), 1 / BANDS_AN_OCTAVE)
    bins = np.unique(np.ceil(edges_hz * size / rate).astype(int))
    power = np.add.reduceat(np.square(np.abs(np.fft.rfft(frames * hann(size)))), bins, axis=1)[:, :-1]
    power = sliding_window_view(power, 3, axis=0).mean(axis=2)
    first, last = (int((time_s - first_s) * 2 * rate / size) for time_s in (start_s, end_s))
    peak = np.quantile(power[min(first, len(power) - 1) : max(first + 1, last - 2)], 0.95, axis=0)
    # Where a lossy copy has cut everything away, the faintest blip would stand out.
    usual = np.quantile(power, 0.25, axis=0) + peak.max() * 1e-6 + 1e-30
    rise_db = 10 * np.log10(np.maximum(peak, usual) / usual)
    rise_db -= np.quantile(rise_db, 0.25)
    if rise_db.max() < 1.5 * STANDS_OUT_DB:  # a steady sound, such as an engine
        return LOWEST_HZ, min(rate / 2, WHOLE_BAND_HZ)
    # The loudest sound in an example need not be the call.
    rising = np.flatnonzero(rise_db >= min(rise_db.max() / 2, STANDS_OUT_DB))
    low_hz, high_hz = bins[rising[0]] * rate / size, bins[rising[-1] + 1] * rate / size
    margin = 2 ** max(MARGIN_OCTAVES, (LEAST_OCTAVES - math.log2(high_hz / low_hz)) / 2)
    return low_hz / margin, min(high_hz * margin, rate / 2)
