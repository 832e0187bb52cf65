"""Finding events, and changing them."""

import json
import sqlite3
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field

from panthoot_edge.common.labels import BACKGROUND, is_background, is_unsure
from panthoot_edge.common.settings import Record
from panthoot_hub.store import csv_lines, hours

Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(3000, 1, 1))]

_UNSURE = "(verdict GLOB '[?]*' OR verdict GLOB '*[?]')"
_VERDICTS = {
    "unreviewed": "verdict IS NULL",
    "reviewed": "verdict IS NOT NULL",
    "confirmed": "verdict = label",
    "rejected": f"verdict != label AND NOT {_UNSURE}",
    "unsure": f"verdict IS NOT NULL AND {_UNSURE}",
}
IS_BACKGROUND = f"lower(verdict) IS '{BACKGROUND}'"
_SHADOWS = {None: "NOT shadow", "only": "shadow", "beside": "true"}
_IS_IN_USE = (
    "SELECT 1 FROM events WHERE heard = ?1 "
    "UNION ALL SELECT 1 FROM events INDEXED BY reviewed_events WHERE verdict IS NOT NULL AND label = ?1"
)
_DAY_OF = "julianday(json_extract(message, '$.{}'))"
END_AT = f"at + coalesce(round(86400 * ({_DAY_OF.format('end')} - {_DAY_OF.format('start')}), 3), 0)"
"""When an event ended, or else began, on the clock of `at`."""


class Filter(Record):
    """The one reading of the page's filters, for its list, map, charts and downloads."""

    model_config = ConfigDict(defer_build=False)  # FastAPI reads it at once

    station: str | None = None
    label: str | None = None
    """What it turned out to be. In a sample, which was drawn by the model's labels, what the model said."""
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    verdict: Literal["unreviewed", "reviewed", "confirmed", "rejected", "unsure"] | None = None
    shadow: Literal["only", "beside"] | None = None
    """Events of models that run in shadow are otherwise left out."""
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


def set_verdict(
    database: sqlite3.Connection,
    event: sqlite3.Row,
    verdict: str | None,
    part: str | None = None,
    *,
    by_outcome: bool = False,
) -> None:
    update(database, event, verdict=verdict, part=verdict and part, by_outcome=by_outcome)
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


def select_events(database: sqlite3.Connection, chosen: Filter, columns: str = "*") -> sqlite3.Cursor:
    """The newest first."""
    source, values = as_sql(chosen)
    limit = chosen.limit if isinstance(chosen, Page) else -1
    return database.execute(f"SELECT {columns} FROM {source} ORDER BY at DESC, n DESC LIMIT ?", (*values, limit))


def count_events(database: sqlite3.Connection, chosen: Filter) -> int:
    """Where it can, by differences: counting the entries of an index is many times faster than reading the events."""

    def count(**changes: Any) -> int:
        return count_events(database, chosen.model_copy(update=changes))

    if chosen.verdict == "unreviewed":
        return count(verdict=None) - count(verdict="reviewed")
    if chosen.shadow is None:
        return count(shadow="beside") - count(shadow="only")
    source, values = as_sql(chosen)
    return int(database.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0])


def clips_of_verdicts(database: sqlite3.Connection) -> dict[str, int]:
    """How many of the judged events have their clip, wait for it, have not been asked for it, or cannot have it."""
    counts = dict.fromkeys(("here", "asked", "not_asked", "lost"), 0)
    for clip, count in database.execute(
        "SELECT clip, count(*) FROM events INDEXED BY reviewed_events WHERE verdict IS NOT NULL GROUP BY clip"
    ):
        counts[clip if clip in ("here", "asked") else "lost" if clip else "not_asked"] += count
    return counts


def as_sql(chosen: Filter, index: str | None = None) -> tuple[str, list[Any]]:
    """What follows FROM in a query, to which further conditions can be joined with AND; and its values."""
    page = chosen if isinstance(chosen, Page) else None
    conditions: dict[str, Any] = {
        "station = ?": chosen.station,
        "label = ?" if chosen.sampled else "heard = ?": chosen.label,
        "at >= ?": chosen.since and chosen.since.timestamp(),
        "at < ?": chosen.until and chosen.until.timestamp(),
        "sampled = ?": chosen.sampled or None,
        "(at, n) < (SELECT at, n FROM events WHERE n = ?)": page and page.before,
    }
    given = {condition: value for condition, value in conditions.items() if value not in (None, "")}
    where = " AND ".join([*given, _VERDICTS[chosen.verdict] if chosen.verdict else "true", _SHADOWS[chosen.shadow]])
    if not index and chosen.verdict not in (None, "unreviewed"):
        index = "reviewed_events"
    elif not index and chosen.shadow == "only":
        index = "shadow_events"
    source = f"events INDEXED BY {index}" if index else "events"
    return f"{source} WHERE {where}", list(given.values())


def as_json(event: sqlite3.Row) -> dict[str, Any]:
    """The station's latest message about it, and what the hub adds."""
    fields: dict[str, Any] = json.loads(event["message"])
    fields["n"], fields["verdict"], fields["clip"] = event["n"], event["verdict"], event["clip"]
    fields["part"] = event["part"] and json.loads(event["part"])
    return fields | {"imported": True} if event["imported"] else fields


def update(database: sqlite3.Connection, old: sqlite3.Row, **changes: Any) -> None:
    if old["csv_line"] and changes.keys() & {"message", "verdict"}:
        changes["csv_line"] = csv_lines.line_of(*(changes.get(name, old[name]) for name in ("message", "verdict")))
    query = f"UPDATE events SET {', '.join(f'{name} = ?' for name in changes)} WHERE n = ? RETURNING *"
    new = database.execute(query, (*changes.values(), old["n"])).fetchone()
    if hours.place_of(old) != hours.place_of(new):
        hours.count_calls(database, old, -1)
        hours.count_calls(database, new, 1)
    if new["incident"] and any(old[name] != new[name] for name in ("incident", "at", "message", "verdict")):
        _follow(database, new["incident"])


def _follow(database: sqlite3.Connection, incident: int) -> None:
    """An incident's times, and whether it still stands, are those of its events."""
    database.execute(
        f"UPDATE incidents SET (first_at, last_at, rejected) = (SELECT min(at), max({END_AT}), "
        f"min({IS_BACKGROUND}) FROM events WHERE incident = ?1) WHERE n = ?1",
        (incident,),
    )
    note_change(database, incident)


def note_change(database: sqlite3.Connection, incident: int) -> None:
    database.execute("UPDATE earthranger SET due = due + 1 WHERE incident = ?", (incident,))
