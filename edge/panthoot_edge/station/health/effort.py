"""How much was really heard in each hour. Without it, 'no chimpanzees' cannot be told from 'not listening'."""

import json
import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from panthoot_edge.journal.journal import Journal
from panthoot_edge.protocol.messages import HOUR_S, QUARTER_S, Effort, EffortSoFar, ModelInUse
from panthoot_edge.station.timing.clock import Stamp

UNEVEN_S = 5
SAVE_EVERY_S = 300
STEP_S = 0.25
"""A clock that is not set may still be moved. A period has one offset, so it ends at a step of this size."""


@dataclass
class Tally:
    """Seconds since the daemon started."""

    analysed_s: float = 0
    dropped_s: float = 0
    """Heard but not scored, for lack of time."""
    deaf_s: float = 0
    """The input was missing or silent."""
    muffled_s: float = 0
    """A part of `analysed_s`."""

    def since(self, earlier: "Tally") -> dict[str, float]:
        return {name: round(max(0, value - getattr(earlier, name)), 2) for name, value in vars(self).items()}


class EffortLog:
    """One message for each UTC hour, or for each part of one between restarts, clock steps and changes of model."""

    def __init__(
        self,
        station: str,
        journal: Journal,
        tally: Tally,
        models: Callable[[], list[ModelInUse]],
        *,
        replay: bool = False,
        shadows: Callable[[], list[ModelInUse] | None] = lambda: None,
    ) -> None:
        self._station, self._journal, self._tally, self._models = station, journal, tally, models
        self.replay, self._shadows, self._period = replay, shadows, ""
        self._progress: list[tuple[float, float]] = []
        self._began: Stamp | None = None
        self._latest = Stamp(0, False)
        self._saved_at, self._before = 0.0, replace(tally)
        if unfinished := journal.recall("effort"):  # a crash costs at most the last few minutes' record
            payload, boot, offset = json.loads(unfinished)
            journal.record(Effort.model_validate_json(payload), offset if boot == journal.boot else None, effort=None)

    def tick(self, now: Stamp) -> bool:
        """Says whether a message was recorded."""
        began, latest = self._began, self._latest
        stepped = now.synced != latest.synced or not -5 < now.utc - latest.utc < HOUR_S
        if began is None or stepped or abs((now.offset or 0) - (began.offset or 0)) > STEP_S:
            closed = self.close()
            self._begin(now)
            return closed
        if (hour := now.utc // HOUR_S) > began.utc // HOUR_S:
            self._latest = replace(now, utc=hour * HOUR_S)
            self.close()
            self._latest = now
            return True
        self._latest = now
        if now.utc // QUARTER_S > max(began.utc, latest.utc) // QUARTER_S:
            after_s = now.utc // QUARTER_S * QUARTER_S - began.utc
            self._progress.append((math.floor(after_s), self._tally.since(self._before)["analysed_s"]))
        if now.utc - self._saved_at >= SAVE_EVERY_S:
            self._saved_at = now.utc
            self._journal.remember(effort=json.dumps([self._message().payload(), self._journal.boot, now.offset]))
        return False

    def close(self) -> bool:
        """End the period at the last tick, and begin another there."""
        worth_telling = self._began is not None and self._latest.utc > self._began.utc
        if worth_telling:
            self._end(self._message(), self._latest.offset)
        return worth_telling

    def tell_true_offset(self, now: Stamp, true_offset: float) -> None:
        """End the period, however short, with a message that lets the hub correct all that this boot has sent."""
        if self._began is None:
            self._begin(now)
        clock = {"boot": self._journal.boot, "clock_offset": self._latest.offset}
        self._end(self._message().model_copy(update=clock).corrected(true_offset), None)

    def so_far(self) -> EffortSoFar | None:
        """The running period, if its times are true."""
        if self._began is None or self.replay or not self._began.synced or self._latest.utc <= self._began.utc:
            return None
        return EffortSoFar.model_validate(dict(self._message()))

    def _end(self, message: Effort, clock_offset: float | None) -> None:
        self._journal.record(message, clock_offset, effort=None)
        self._before = replace(self._tally)
        self._begin(self._latest)

    def _begin(self, now: Stamp) -> None:
        self._began = self._latest = now
        self._saved_at, self._period, self._progress = now.utc, secrets.token_hex(6), []

    def _message(self) -> Effort:
        assert self._began is not None
        start, end = (datetime.fromtimestamp(round(stamp.utc, 3), UTC) for stamp in (self._began, self._latest))
        end = max(start, end)
        figures = self._tally.since(self._before)
        span_s = (end - start).total_seconds()
        # After the audio's time has stepped back a little, a mark may lie beyond the end, or be there twice.
        progress = [mark for mark in dict(self._progress).items() if mark[0] < span_s]
        is_even = all(abs(heard_s - figures["analysed_s"] * at_s / span_s) < UNEVEN_S for at_s, heard_s in progress)
        return Effort(
            station=self._station,
            period=self._period,
            start=start,
            end=end,
            clock_synced=self._began.synced,
            progress=None if is_even else progress,
            replay=self.replay or None,
            models=self._models(),
            shadows=self._shadows(),
            **figures,
        )
