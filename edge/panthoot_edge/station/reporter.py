"""From a detector's events to messages in the journal."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from panthoot_edge.audio.source import Opened
from panthoot_edge.common.labels import LONGEST
from panthoot_edge.common.text import iso, printable
from panthoot_edge.detect.events import Event
from panthoot_edge.journal.journal import Journal
from panthoot_edge.protocol.messages import Detection
from panthoot_edge.protocol.repeats import same_moment
from panthoot_edge.station.timing.clock import Stamp

log = logging.getLogger(__name__)
LONGEST_HOLE_S = 60
"""A greater jump within an event is a step of the clock."""


class Reporter:
    def __init__(
        self,
        station: str,
        journal: Journal,
        recorded: Callable[[Detection], None],
        *,
        replay: bool = False,
        is_shadow: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._station, self._journal, self._recorded, self._replay = station, journal, recorded, replay
        self._is_shadow = is_shadow
        self._open: dict[tuple[str, str], tuple[Detection, Stamp]] = {}

    def start(self, event: Event, model: str, source: Opened, origin: Stamp, level_db: float | None) -> Detection:
        """`origin` is the time of the source's first sample."""
        message = self._journal.record(self._message(event, model, source, origin, level_db), origin.offset)
        self._open[model, event.label] = message, origin
        self._recorded(message)
        shadow = " (in shadow)" if message.shadow else ""
        log.info(
            "Heard %s at %s, with a score of %.2f%s.", event.label, iso(origin.utc + event.alert_s), event.score, shadow
        )
        return message

    def end(
        self, event: Event, model: str, source: Opened, origin: Stamp, level_db: float | None
    ) -> tuple[str, Callable[[dict[str, Any]], None]]:
        """The event's id, and what records its end with any further fields. Another thread may call that later."""
        message = self._message(event, model, source, origin, level_db)
        del self._open[model, event.label]
        return message.id, lambda more: self._recorded(
            self._journal.record(message.model_copy(update=more), origin.offset)
        )

    def note_progress(self, so_far: Event, model: str, source: Opened, origin: Stamp) -> None:
        level_db = self._open[model, so_far.label][0].level_db
        message = self._message(so_far, model, source, origin, level_db).model_copy(update={"phase": "start"})
        self._journal.note_progress(message, origin.offset)

    def _message(self, event: Event, model: str, source: Opened, origin: Stamp, level_db: float | None) -> Detection:
        def at(seconds: float) -> datetime:
            return datetime.fromtimestamp(round(origin.utc + seconds, 3), UTC)

        fields: dict[str, Any] = {"start": at(event.start_s), "alert": at(event.alert_s)}
        fields["shadow"] = self._is_shadow(model) or None
        if event.end_s is not None:
            first, then = self._open[model, event.label]
            fields |= {"id": first.id, "shadow": first.shadow}
            # Its start stands, unless the clock has been set since. Audio that was lost later does not move it.
            same_clock = then.synced == origin.synced and same_moment(then.offset or 0, origin.offset or 0)
            if same_clock and first.start < at(event.end_s) and abs(then.utc - origin.utc) < LONGEST_HOLE_S:
                fields |= {"start": first.start, "alert": first.alert}
        if source.is_file:
            ended_s = None if event.end_s is None else round(event.end_s, 3)
            fields |= {"source": printable(source.name)[:LONGEST], "offset_s": event.start_s}
            fields |= {"alert_s": round(event.alert_s, 3), "end_s": ended_s}
        return Detection(
            station=self._station,
            phase="start" if event.end_s is None else "end",
            label=event.label,
            score=round(event.score, 3),
            model=model,
            level_db=level_db,
            end=None if event.end_s is None else at(event.end_s),
            clock_synced=origin.synced,
            replay=self._replay or None,
            **fields,
        )
