"""Noticing a microphone that has gone dull, by comparing its band levels with the station's own history."""

import json
from collections.abc import Callable

import numpy as np

from panthoot_edge.common.arrays import Floats, joined
from panthoot_edge.features.filters import hann

EDGES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
HIGH = slice(3, None)
"""Water and dirt on a membrane take the high octaves first."""
SAMPLE_EVERY_S, SAMPLES_A_PERIOD = 4, 30
EARLY, LATER_EVERY, KEPT = 30, 15, 672
"""The first periods all enter the history; then two an hour do, and two weeks of them are kept."""
MARGIN_DB, FIRST_DAYS_MARGIN_DB = 12, 18
SIZE = 2048


class Muffling:
    def __init__(self, saved: str | None, save: Callable[[str], None]) -> None:
        self.muffled = False
        self.band_levels_db: list[int] | None = None
        self._history: list[list[int]] = json.loads(saved or "[]")  # each: the hour of the day, then the levels
        self._save = save
        self._period: list[Floats] = []
        self._due_s = 0.0
        self._periods = self._rate = 0

    def hear(self, samples: Floats, rate: int, hour: Callable[[], int]) -> None:
        """Take a usable stretch. `hour` gives the UTC hour of the day, or -1 if the clock is not to be trusted."""
        self._due_s -= len(samples) / rate
        if self._due_s > 0 or len(samples) < (size := min(SIZE, rate // 4)):
            return
        if rate != self._rate:
            self._rate, self._period = rate, []
        self._due_s = SAMPLE_EVERY_S
        self._period.append(samples[:size].copy())
        if len(self._period) < SAMPLES_A_PERIOD:
            return
        powers = np.sort(_octave_powers(joined(self._period).reshape(SAMPLES_A_PERIOD, size, -1), rate), axis=0)
        middle = powers[(SAMPLES_A_PERIOD - 1) // 2 : SAMPLES_A_PERIOD // 2 + 1].mean(axis=0)
        levels = (10 * np.log10(middle + 1e-15)).round().astype(int).tolist()
        self._period, self._periods, self.band_levels_db = [], self._periods + 1, levels
        self.muffled = self._is_below_usual(levels, hour())
        # A muffled period seldom enters, so that a lasting change of gain or season becomes usual only after weeks.
        every = 10 * LATER_EVERY if self.muffled else 1 if len(self._history) < EARLY else LATER_EVERY
        if self._periods % every == 0:
            self._history = [*self._history, [hour(), *levels]][-KEPT:]
            self._save(json.dumps(self._history, separators=(",", ":")))

    def _is_below_usual(self, levels: list[int], hour: int) -> bool:
        """Against the quiet tenth of this time of day; in the first days, of all times, with more margin."""
        if len(self._history) < 3:
            return False
        history = np.array(self._history)
        same_time = (history[:, 0] >= 0) & (hour >= 0) & ((history[:, 0] - hour + 1) % 24 <= 2)
        usual, margin_db = (
            (history[same_time], MARGIN_DB) if same_time.sum() > EARLY + 12 else (history, FIRST_DAYS_MARGIN_DB)
        )
        deficits = (np.sort(usual[:, 1:], axis=0)[round(0.1 * (len(usual) - 1))] - levels)[HIGH]
        return bool(np.sort(deficits)[-2:].mean() >= margin_db)


def _octave_powers(stretches: Floats, rate: int) -> np.ndarray:
    """From (stretches, samples, channels) to (stretches, octaves)."""
    size = stretches.shape[1]
    spectra = np.fft.rfft(np.nan_to_num(stretches).transpose(0, 2, 1) * hann(size), norm="forward")
    sums = np.cumsum(np.square(np.abs(spectra), dtype=np.float64).mean(axis=1), axis=1)
    edges = np.minimum(np.multiply(EDGES_HZ, size) // rate, size // 2)
    return np.diff(np.asarray(sums[:, edges] * 16 / 3))  # both halves of the spectrum, and what the taper took
