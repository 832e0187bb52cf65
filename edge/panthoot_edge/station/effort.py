"""How much was really heard in each hour. Without it, 'no chimpanzees' cannot be told from 'not listening'."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from panthoot_edge.report.journal import Journal
from panthoot_edge.report.messages import Effort, ModelInUse
from panthoot_edge.station.clock import Stamp

HOUR_S = 3600
SAVE_EVERY_S = 300


@dataclass
class Tally:
    """Seconds since the daemon started."""

    analysed_s: float = 0
    dropped_s: float = 0
    """Heard but not scored, for lack of time."""
    deaf_s: float = 0
    """The input was missing, silent or overdriven."""
    muffled_s: float = 0
    """A part of `analysed_s`."""

    def since(self, earlier: "Tally") -> dict[str, float]:
        return {name: round(max(0, value - getattr(earlier, name)), 2) for name, value in vars(self).items()}


class EffortLog:
    """One message for each UTC hour, or for each part of one between restarts, clock steps and changes of model."""

    def __init__(self, station: str, journal: Journal, tally: Tally, models: Callable[[], list[ModelInUse]]) -> None:
        self._station, self._journal, self._tally, self._models = station, journal, tally, models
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
        if began is None or stepped:
            closed = self.close()
            self._begin(now)
            return closed
        if (hour := now.utc // HOUR_S) > began.utc // HOUR_S:
            self._latest = replace(now, utc=hour * HOUR_S)
            self.close()
            self._latest = now
            return True
        self._latest = now
        if now.utc - self._saved_at >= SAVE_EVERY_S:
            self._saved_at = now.utc
            self._journal.remember(effort=json.dumps([self._message().payload(), self._journal.boot, now.offset]))
        return False

    def close(self) -> bool:
        """End the period at the last tick, and begin another there."""
        worth_telling = self._began is not None and self._latest.utc > self._began.utc
        if worth_telling:
            self._journal.record(self._message(), self._latest.offset, effort=None)
            self._before = replace(self._tally)
            self._begin(self._latest)
        return worth_telling

    def _begin(self, now: Stamp) -> None:
        self._began = self._latest = now
        self._saved_at = now.utc

    def _message(self) -> Effort:
        assert self._began is not None
        start, end = (datetime.fromtimestamp(stamp.utc, UTC) for stamp in (self._began, self._latest))
        figures = self._tally.since(self._before)
        return Effort(
            station=self._station,
            start=start,
            end=end,
            clock_synced=self._began.synced,
            models=self._models(),
            **figures,
        )
