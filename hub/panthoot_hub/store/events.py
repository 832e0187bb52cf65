"""Finding events, and changing them."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field

from panthoot_edge.common.labels import is_background, is_unsure
from panthoot_edge.common.settings import Record
from panthoot_hub.store import hours

Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(3000, 1, 1))]

_UNSURE = "(verdict GLOB '[?]*' OR verdict GLOB '*[?]')"
_VERDICTS = {
    "unreviewed": "verdict IS NULL",
    "reviewed": "verdict IS NOT NULL",
    "confirmed": "verdict = label",
    "rejected": f"verdict != label AND NOT {_UNSURE}",
    "unsure": f"verdict IS NOT NULL AND {_UNSURE}",
}
_IS_IN_USE = (
    "SELECT 1 FROM events WHERE label = ?1 UNION ALL SELECT 1 FROM events INDEXED BY reviewed_events WHERE verdict = ?1"
)


class Filter(Record):
    model_config = ConfigDict(defer_build=False)  # FastAPI reads it at once

    station: str | None = None
    label: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    verdict: Literal["unreviewed", "reviewed", "confirmed", "rejected", "unsure"] | None = None
    sampled: bool = False

    def in_zone(self, zone: tzinfo) -> Self:
        """With its days as times, each by the offset that the zone has on that day."""
        since = self.first_day and datetime.combine(self.first_day, time(), zone)
        until = self.last_day and datetime.combine(self.last_day + timedelta(days=1), time(), zone)
        sinces, untils = ([own for own in pair if own] for pair in ((self.since, since), (self.until, until)))
        return self.model_copy(update={"since": max(sinces, default=None), "until": min(untils, default=None)})


class Page(Filter):
    before: int | None = Field(default=None, ge=0, lt=2**62)
    """Go on after the event with this `n`."""
    limit: int = Field(default=100, ge=1, le=1000)


def set_verdict(database: sqlite3.Connection, event: sqlite3.Row, verdict: str | None, part: str | None = None) -> None:
    update(database, event, verdict=verdict, part=verdict and part)
    if verdict and not (is_background(verdict) or is_unsure(verdict)):
        database.execute("INSERT OR IGNORE INTO labels VALUES (?)", (verdict,))
    if (old := event["verdict"]) and not database.execute(_IS_IN_USE, (old,)).fetchone():
        database.execute("DELETE FROM labels WHERE label = ?", (old,))  # a slip of the fingers


def labels(database: sqlite3.Connection) -> list[str]:
    found = (label for (label,) in database.execute("SELECT label FROM labels LIMIT 2000"))
    return [label for label in found if not (is_background(label) or is_unsure(label))]


def find_event(database: sqlite3.Connection, n: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = database.execute("SELECT * FROM events WHERE n = ?", (min(max(n, 0), 2**62),)).fetchone()
    return row


def select_events(database: sqlite3.Connection, chosen: Filter) -> Iterator[sqlite3.Row]:
    """The newest first."""
    source, values = _chosen(chosen)
    limit = chosen.limit if isinstance(chosen, Page) else -1
    return database.execute(f"SELECT * FROM {source} ORDER BY at DESC, n DESC LIMIT ?", (*values, limit))


def count_events(database: sqlite3.Connection, chosen: Filter) -> int:
    source, values = _chosen(chosen)
    return int(database.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0])


def clips_of_verdicts(database: sqlite3.Connection) -> dict[str, int]:
    """How many of the judged events have their clip, wait for it, have not been asked for it, or cannot have it."""
    counts = dict.fromkeys(("here", "asked", "not_asked", "lost"), 0)
    for clip, count in database.execute(
        "SELECT clip, count(*) FROM events INDEXED BY reviewed_events WHERE verdict IS NOT NULL GROUP BY clip"
    ):
        counts[clip if clip in ("here", "asked") else "lost" if clip else "not_asked"] += count
    return counts


def _chosen(chosen: Filter) -> tuple[str, list[Any]]:
    page = chosen if isinstance(chosen, Page) else None
    conditions: dict[str, Any] = {
        "station = ?": chosen.station,
        "label = ?": chosen.label,
        "at >= ?": chosen.since and chosen.since.timestamp(),
        "at < ?": chosen.until and chosen.until.timestamp(),
        "sampled = ?": chosen.sampled or None,
        "(at, n) < (SELECT at, n FROM events WHERE n = ?)": page and page.before,
    }
    given = {condition: value for condition, value in conditions.items() if value not in (None, "")}
    where = " AND ".join([*given, _VERDICTS[chosen.verdict] if chosen.verdict else "true"])
    source = "events" if chosen.verdict in (None, "unreviewed") else "events INDEXED BY reviewed_events"
    return f"{source} WHERE {where}", list(given.values())


def as_json(event: sqlite3.Row) -> dict[str, Any]:
    """The station's latest message about it, and what the hub adds."""
    fields: dict[str, Any] = json.loads(event["message"])
    fields["n"], fields["verdict"], fields["clip"] = event["n"], event["verdict"], event["clip"]
    fields["part"] = event["part"] and json.loads(event["part"])
    return fields | {"imported": True} if event["imported"] else fields


def update(database: sqlite3.Connection, old: sqlite3.Row, **changes: Any) -> None:
    query = f"UPDATE events SET {', '.join(f'{name} = ?' for name in changes)} WHERE n = ? RETURNING *"
    new = database.execute(query, (*changes.values(), old["n"])).fetchone()
    if hours.place_of(old) != hours.place_of(new):
        hours.count_calls(database, old, -1)
        hours.count_calls(database, new, 1)
