"""How loud each event is, so that the hub can tell which station stands nearest to it."""

import math

import numpy as np

from panthoot_edge.audio.recent import RecentAudio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.events import Event

MEASURED_S = 5
"""Of an event, from its start."""
LONGEST_HOLD_S = 5
"""An event that is still open this long after the measured part is taken to have filled it."""


class Loudness:
    """Follows one opening of an input, and computes nothing while there is no event."""

    def __init__(self, rate: int) -> None:
        self._recent = RecentAudio(rate)
        self._open: dict[tuple[str, str], float] = {}
        self._settled: dict[tuple[str, str], float | None] = {}

    def hear(self, samples: Floats, end_s: float, lag_s: float) -> None:
        """`lag_s` is the longest before `end_s` that an event which is yet to be reported may have begun."""
        for key, start_s in list(self._open.items()):
            if start_s + MEASURED_S + LONGEST_HOLD_S < end_s - len(samples) / self._recent.rate:
                self._settled[key] = self._level_db(self._open.pop(key), math.inf)
        self._recent.add(samples, end_s, min([end_s - lag_s, *self._open.values()]))

    def of(self, event: Event, model: str) -> float | None:
        """Take the start or the end of an event. Gives its level so far, in dB of full scale."""
        key = model, event.label
        if event.end_s is None:
            self._open[key] = event.start_s
        elif self._open.pop(key, None) is None:
            return self._settled.pop(key, None)
        return self._level_db(event.start_s, event.end_s or event.alert_s)

    def _level_db(self, start_s: float, end_s: float) -> float | None:
        parts = self._recent.parts(start_s, min(end_s, start_s + MEASURED_S))
        power = sum(float(np.vdot(part, part)) / part.shape[1] for part in parts) / max(1, sum(map(len, parts)))
        return round(10 * math.log10(power), 1) if 0 < power < math.inf else None
