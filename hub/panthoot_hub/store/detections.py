"""From stations' messages to events. A start and an end may come in either order, and any number of times."""

import secrets
import sqlite3
from contextlib import suppress
from typing import Any, Literal

from panthoot_edge.protocol.messages import Detection
from panthoot_edge.protocol.repeats import Likeness, lead_s, same_moment
from panthoot_hub.store import csv_lines, events, hours
from panthoot_hub.store.sequence import Novelty

CLIP_GONE = "The station was put back from an older copy of its card, and no longer has this clip."


def add_detection(
    database: sqlite3.Connection, message: Detection, now: float, *, novelty: Novelty = "new", imported: bool = False
) -> Literal["known", "new", "reused"]:
    """Says whether its event was known, is new, or is new although another has its id.

    Of events with one id, the one whose clip the station now has keeps it; the others get `~` and a suffix.
    """
    namesakes = _namesakes(database, message)
    same = [old for old in namesakes if _is_same(old, message)]
    same += [old for old in namesakes if novelty != "repeat" and _is_other_half(_message(old), message)]
    if same:
        _merge(database, same[0], message)
        return "known"

    own: dict[str, Any] = {"station": message.station, "id": message.id, "label": message.label}
    if namesakes:
        holder, other_id = namesakes[0], f"{message.id}~{secrets.token_hex(6)}"
        is_later = (
            message.start.timestamp() > holder["at"] if message.clock_synced and holder["synced"] else not imported
        )
        if is_later:
            events.update(database, holder, id=other_id, clip="here" if holder["clip"] == "here" else CLIP_GONE)
        else:
            own |= {"id": other_id, "clip": CLIP_GONE}
    own |= {"overtaken": novelty == "overtaken", "imported": imported, "replay": bool(message.replay)}
    own |= {"shadow": bool(message.shadow)}
    # Without a true time it is listed by its arrival, unless it is known to be old.
    own |= _columns(database, message, min(now, message.start.timestamp()) if imported or message.replay else now)
    own["csv_line"] = csv_lines.line_of(own["message"], None)
    query = f"INSERT INTO events ({', '.join(own)}) VALUES ({', '.join('?' * len(own))}) RETURNING *"
    hours.count_calls(database, database.execute(query, list(own.values())).fetchone(), 1)
    database.execute("INSERT OR IGNORE INTO labels VALUES (?)", (message.label,))
    return "reused" if namesakes else "new"


def event_of(database: sqlite3.Connection, message: Detection) -> sqlite3.Row | None:
    """The event that a stored message belongs to."""
    return next((old for old in _namesakes(database, message) if _is_same(old, message)), None)


def correct(database: sqlite3.Connection, station: str, boot: str, true_offset: float) -> None:
    for old in database.execute("SELECT * FROM events WHERE station = ? AND boot = ?", (station, boot)).fetchall():
        with suppress(ValueError):
            events.update(database, old, **_columns(database, _message(old).corrected(true_offset), old["at"]))


def _namesakes(database: sqlite3.Connection, message: Detection) -> list[sqlite3.Row]:
    """The event that holds its id comes first."""
    chosen, key = "SELECT * FROM events WHERE station = ?1 AND", (message.station, message.id)
    found = database.execute(f"{chosen} id = ?2", key).fetchall()
    return found and found + database.execute(f"{chosen} id > ?2 || '~' AND id < ?2 || '~~'", key).fetchall()


def _message(event: sqlite3.Row) -> Detection:
    return Detection.model_validate_json(event["message"])


def _columns(database: sqlite3.Connection, message: Detection, otherwise_at: float) -> dict[str, Any]:
    is_true = message.clock_synced and not message.replay
    return {
        "at": message.start.timestamp() if is_true else otherwise_at,
        "synced": message.clock_synced,
        "boot": None if message.clock_synced else message.boot,
        "listened": is_true and hours.was_listened_to(database, message.station, message.start.timestamp()),
        "score": message.score,
        "ended": message.phase == "end",
        "message": message.payload(),
    }


def _is_same(old: sqlite3.Row, message: Detection) -> bool:
    texts = filter(None, (old["message"], old["other_message"]))
    return any(_tell_of_one_event(Detection.model_validate_json(text), message) for text in texts)


def _tell_of_one_event(held: Detection, message: Detection) -> bool:
    can_differ = held.phase != message.phase or bool(held.interrupted or message.interrupted)
    begin_alike = held.label == message.label and same_moment(held.start.timestamp(), message.start.timestamp())
    return (can_differ and begin_alike) or Likeness.of(message).repeats(Likeness.of(held))


def _is_other_half(held: Detection, message: Detection) -> bool:
    """Whether these can be the start and the end of one event, during which the station's clock was set."""
    start, end = (held, message) if held.phase == "start" else (message, held)
    return (
        (start.phase, end.phase, start.label) == ("start", "end", end.label)
        and (start.stream != end.stream or start.seq <= end.seq)
        and start.score <= end.score
        and abs((lead_s(start) or 0) - (lead_s(end) or 0)) < 0.01
    )


def _merge(database: sqlite3.Connection, old: sqlite3.Row, message: Detection) -> None:
    """Keep the message that tells most, with the true times if either has them."""
    held = _message(old)
    best, other = (message, held) if _worth(message) > _worth(held) else (held, message)
    if other.clock_synced and not best.clock_synced:
        best = best.shifted((other.start - best.start).total_seconds())
    changes = {} if best is held else _columns(database, best, old["at"])
    if other.phase != best.phase and not (
        other.clock_synced and same_moment(other.start.timestamp(), best.start.timestamp())
    ):
        changes["other_message"] = other.payload()
    if changes:
        events.update(database, old, **changes)


def _worth(message: Detection) -> tuple[bool, bool, float]:
    lasted_s = (message.end - message.start).total_seconds() if message.end else 0
    return message.phase == "end", not message.interrupted, lasted_s
