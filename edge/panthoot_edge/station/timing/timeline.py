"""From counted samples to UTC."""

import math
import time
from collections import deque
from datetime import datetime

from panthoot_edge.station.timing.clock import Clock, Stamp

MEMORY_S = 3
SLEW = 1e-3
"""The most by which a sound card's clock is corrected, per second. Real ones are off by a tenth of this."""
JUMP_S = 1


class Timeline:
    """Time comes from counting samples. Live audio's arrival only corrects the count's drift, and shows its holes."""

    def __init__(self, clock: Clock, *, start: datetime | None = None, live: bool = False) -> None:
        self._clock, self._start, self._live = clock, start, live
        self._origin = time.monotonic()  # when the first sample was heard, by the monotonic clock
        self._lags: deque[tuple[float, float]] = deque()
        self._first_at: float | None = None
        self._position_s, self._late_since = 0.0, math.inf

    def arrived(self, position_s: float, heard_at: float) -> float:
        """Note that the stream had reached `position_s` at that moment. Gives the seconds now known to be missing."""
        lags, lag, passed_s = self._lags, heard_at - position_s, position_s - self._position_s
        self._position_s = position_s
        if self._first_at is None:
            self._first_at, self._origin = heard_at, lag
        # A block can be late but never early, so the least lag of the last seconds is the true one.
        while lags and lags[-1][1] >= lag:
            lags.pop()
        lags.append((heard_at, lag))
        while lags[0][0] < heard_at - MEMORY_S:
            lags.popleft()

        error_s = lags[0][1] - self._origin
        # Audio that was only held up catches up in a moment. If it stays late, some of it is gone.
        self._late_since = min(self._late_since, heard_at) if lag - self._origin >= JUMP_S else math.inf
        if heard_at - self._first_at < MEMORY_S:
            self._origin += min(0, error_s) if self._live else 0
        elif abs(error_s) < JUMP_S:
            self._origin += max(-SLEW * passed_s, min(SLEW * passed_s, error_s))
        elif self._live and (error_s < 0 or heard_at - self._late_since >= MEMORY_S):
            self._origin += error_s
            return max(0, error_s)
        return 0

    def stamp(self) -> Stamp:
        """The time of the first sample, as the clock stands now."""
        return Stamp(self._start.timestamp(), True) if self._start else self._clock.at(self._origin)
