"""Putting a clip together from its pieces, which are kept in the store, and finding those that never came."""

import sqlite3
from collections.abc import Iterator

from panthoot_edge.protocol.commands import SendClip
from panthoot_edge.protocol.messages import Reply
from panthoot_edge.protocol.pieces import Heading, clip_digest

TRIES = 5
"""So often is the rest of a clip asked for."""
SETTLE_S, UNSEEN_S = 5, 600
"""How long after the last word a piece is taken to be lost; and a clip of which nothing has come, since that may be on
its way in one message."""
WHOLE_KEPT_S, BROKEN_KEPT_S = 3600, 30 * 86400
_OWN = "WHERE station = ? AND event = ?"


def request(database: sqlite3.Connection, station: str, event: str, now: float, tries: int = 0) -> SendClip:
    """A command for a clip, or for what is still missing of it."""
    command = SendClip(station=station, event=event, missing=_missing(database, station, event) or None)
    database.execute(
        "INSERT INTO transfers (station, event, moved_at, tries) VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT DO UPDATE SET moved_at = ?3, tries = ?4, sent = 0",
        (station, event, now, tries),
    )
    return command


def add_piece(database: sqlite3.Connection, station: str, event: str, payload: bytes, now: float) -> bytes | None:
    """Gives the clip if it is now whole. Raises ValueError."""
    (heading, content), own = Heading.split(payload), (station, event)
    row = database.execute(f"SELECT * FROM transfers {_OWN}", own).fetchone()
    if row is None and not database.execute("SELECT 1 FROM events WHERE station = ? AND id = ?", own).fetchone():
        raise ValueError("it is a piece of a clip that nobody asked for")
    # Pieces may overlap, but not without end.
    if row is None or (row["size"], row["digest"]) != (heading.size, heading.digest) or row["held"] > 3 * row["size"]:
        database.execute(f"DELETE FROM clip_pieces {_OWN}", own)
        database.execute(
            "INSERT INTO transfers (station, event, size, digest, moved_at) VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT DO UPDATE SET size = ?3, digest = ?4, held = 0",
            (*own, heading.size, heading.digest, now),
        )
    query = f"SELECT length(content) FROM clip_pieces {_OWN} AND offset = ?"
    (before,) = database.execute(query, (*own, heading.offset)).fetchone() or (0,)
    if len(content) > before:
        database.execute("REPLACE INTO clip_pieces VALUES (?, ?, ?, ?)", (*own, heading.offset, content))
    query = f"UPDATE transfers SET moved_at = ?, held = held + ? {_OWN}"
    database.execute(query, (now, max(0, len(content) - before), *own))
    return whole(database, station, event)


def whole(database: sqlite3.Connection, station: str, event: str) -> bytes | None:
    """Pieces that do not make the clip that they name are dropped, and so are asked for again."""
    own = (station, event)
    row = database.execute(f"SELECT * FROM transfers {_OWN} AND held >= size", own).fetchone()
    if row is None or _missing(database, station, event):
        return None
    flac = bytearray(row["size"])
    for offset, content in database.execute(f"SELECT offset, content FROM clip_pieces {_OWN}", own):
        flac[offset : offset + len(content)] = content
    if clip_digest(clip := bytes(flac)) == row["digest"]:
        return clip
    database.execute(f"DELETE FROM clip_pieces {_OWN}", own)
    database.execute(f"UPDATE transfers SET held = 0 {_OWN}", own)
    return None


def note_reply(database: sqlite3.Connection, reply: Reply, now: float) -> None:
    if reply.done:
        database.execute(f"UPDATE transfers SET sent = 1, moved_at = ? {_OWN}", (now, reply.station, reply.event))


def note_failure(database: sqlite3.Connection, station: str, event: str, why: str) -> None:
    """For the page, unless the clip is there."""
    query = "UPDATE events SET clip = ? WHERE station = ? AND id = ? AND clip = 'asked'"
    database.execute(query, (why, station, event))


def forget(database: sqlite3.Connection, station: str, event: str) -> None:
    for table in ("transfers", "clip_pieces"):
        database.execute(f"DELETE FROM {table} {_OWN}", (station, event))


def repairs(database: sqlite3.Connection, now: float) -> Iterator[SendClip]:
    """Commands for what stations say that they have sent, but has not come."""
    for row in database.execute("SELECT * FROM transfers WHERE moved_at < ?", (now - SETTLE_S,)).fetchall():
        own, still_s = (row["station"], row["event"]), now - row["moved_at"]
        is_whole = row["size"] and not _missing(database, *own)
        if still_s > (WHOLE_KEPT_S if is_whole else BROKEN_KEPT_S):  # `fleet clip` may have been waiting for it too
            forget(database, *own)
        elif is_whole or not row["sent"] or (row["size"] is None and still_s < UNSEEN_S):
            continue
        elif row["tries"] < TRIES:
            yield request(database, *own, now, row["tries"] + 1)
        else:
            database.execute(f"UPDATE transfers SET sent = 0 {_OWN}", own)
            note_failure(database, *own, f"Parts of the clip were lost {TRIES + 1} times; ask again for the rest.")


def _missing(database: sqlite3.Connection, station: str, event: str) -> list[tuple[int, int]]:
    """Up to 50 stretches of bytes; none if the clip's size is not known."""
    row = database.execute(f"SELECT size FROM transfers {_OWN} AND size", (station, event)).fetchone()
    if row is None:
        return []
    query = f"SELECT offset, length(content) FROM clip_pieces {_OWN} ORDER BY offset"
    holes, reached = [], 0
    for offset, length in [*database.execute(query, (station, event)), (row["size"], 0)]:
        if offset > reached:
            holes.append((reached, offset))
        reached = max(reached, offset + length)
    return holes if len(holes) <= 50 else [*holes[:49], (holes[49][0], holes[-1][1])]
