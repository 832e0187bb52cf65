"""Which messages have come, and which are missing."""

import sqlite3
from collections import defaultdict
from typing import Literal

from panthoot_edge.protocol.messages import Message, Numbered, Resend

SETTLE_S = 3
"""A gap is left alone for this long after it last shrank: a station that is sending its backlog needs no asking."""
FIRST_RETRY_S, LONGEST_RETRY_S = 15, 86400

Novelty = Literal["new", "overtaken", "repeat"]


def note_message(database: sqlite3.Connection, message: Numbered, now: float) -> Novelty:
    note_earlier(database, message, now)
    return _note_seq(database, message.station, message.stream, message.seq, now)


def note_earlier(database: sqlite3.Connection, message: Message, now: float) -> None:
    """A stream that has ended has no health to tell how far it got, so the streams after it do."""
    for stream, top in message.earlier or ():
        note_top(database, message.station, stream, top, now)


def _note_seq(database: sqlite3.Connection, station: str, stream: str, seq: int, now: float) -> Novelty:
    if note_top(database, station, stream, seq, now, received=True):
        return "new"
    query = "SELECT first, last FROM gaps WHERE station = ? AND stream = ? AND first <= ? ORDER BY first DESC LIMIT 1"
    gap = database.execute(query, (station, stream, seq)).fetchone()
    if gap is None or gap["last"] < seq:
        return "repeat"
    database.execute("DELETE FROM gaps WHERE station = ? AND stream = ? AND first = ?", (station, stream, gap["first"]))
    _add_gap(database, station, stream, gap["first"], seq - 1, now)
    _add_gap(database, station, stream, seq + 1, gap["last"], now)
    return "overtaken"


def note_top(
    database: sqlite3.Connection, station: str, stream: str, seq: int, now: float, *, received: bool = False
) -> bool:
    """A stream has reached `seq`, as a message or health tells. Says whether that is further than was known."""
    row = database.execute("SELECT top FROM streams WHERE station = ? AND stream = ?", (station, stream)).fetchone()
    if seq <= (row["top"] if row else -received):
        return False
    database.execute("REPLACE INTO streams VALUES (?, ?, ?)", (station, stream, seq))
    _add_gap(database, station, stream, row["top"] + 1 if row else 1, seq - received, now)
    return True


def due_requests(database: sqlite3.Connection, now: float) -> dict[str, Resend]:
    """For each station that is online, the gaps to ask about now. Each time, the wait until the next doubles."""
    query = "SELECT gaps.* FROM gaps JOIN stations ON name = station WHERE ask_at <= ? AND status IS NOT 'offline'"
    gaps = defaultdict[str, list[tuple[str, int, int]]](list)
    for gap in database.execute(query, (now,)).fetchall():
        if len(own := gaps[gap["station"]]) < 200:
            own.append((gap["stream"], gap["first"], gap["last"]))
            database.execute(
                "UPDATE gaps SET ask_at = ?, asked = asked + 1 WHERE station = ? AND stream = ? AND first = ?",
                (now + min(FIRST_RETRY_S * 2 ** min(gap["asked"], 20), LONGEST_RETRY_S), *gap[:3]),
            )
    return {station: Resend(gaps=own) for station, own in gaps.items()}


def _add_gap(database: sqlite3.Connection, station: str, stream: str, first: int, last: int, now: float) -> None:
    if first <= last:
        database.execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, 0)", (station, stream, first, last, now + SETTLE_S))
