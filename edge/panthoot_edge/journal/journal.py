"""Every event, and the outbox of messages that no broker has yet accepted."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_edge.common.logs import Throttle
from panthoot_edge.journal.file import SAVE_EVENT
from panthoot_edge.journal.storage import MEMORY_LIMIT, Storage
from panthoot_edge.protocol.messages import EARLIER, Detection, Effort, Numbered, topic

log = logging.getLogger(__name__)
M = TypeVar("M", bound=Numbered)
LIMIT = 1_000_000
"""Messages kept, sent or not. An event every minute makes 87,000 a month."""


_WAITING = "messages INDEXED BY outbox WHERE waiting AND topic = ?"
_UNSET = "boot = ? AND clock_offset IS NOT NULL"


class Outgoing(NamedTuple):
    n: int
    stream: str
    seq: int
    topic: str
    payload: str


@dataclass(frozen=True)
class Counts:
    stream: str
    seq: int
    oldest_waiting_seq: int | None
    discarded: int
    earlier: list[tuple[str, int]] | None


class Journal:
    """Safe to use from any thread. What a method has recorded is on the disk when it returns."""

    def __init__(self, storage: Storage, boot: str = "", limit: int = LIMIT) -> None:
        self.storage = storage
        self.boot, self._limit = boot, limit
        self._waiting, self._counted_at = Counter[str](), -1
        self._true_offset: float | None = None
        self._throttle = Throttle(log)

    def record(self, message: M, clock_offset: float | None = None, **notes: str | None) -> M:
        """Number a message and put it in the outbox. The start of an event also gets its `id` here.

        `clock_offset` is for times from a clock that was not set. `notes` are remembered in the same transaction.
        """

        def write(database: sqlite3.Connection) -> M:
            waiting = self._count(database)
            stream, top, earlier = _position(database)
            numbered, offset = self._timed(message, clock_offset)
            numbered = numbered.model_copy(update={"stream": stream, "seq": top + 1, "earlier": earlier})
            if isinstance(message, Detection) and message.phase == "start":
                set_meta(database, events=(number := get_meta(database, "events") + 1))
                numbered = numbered.model_copy(update={"id": f"{stream}-{number}"})
            if isinstance(numbered, Detection):
                self._save_event(database, numbered, offset)
            row = (stream, top + 1, topic(message.station, message.KIND), numbered.payload(), self.boot, offset)
            cursor = database.execute(
                "INSERT INTO messages (stream, seq, topic, payload, boot, clock_offset, waiting) "
                "VALUES (?, ?, ?, ?, ?, ?, 1)",
                row,
            )
            database.execute(
                "INSERT INTO streams (stream, top) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET top = ?2", row[:2]
            )
            set_meta(database, **notes)
            given_up = self._trim(database, cursor.lastrowid or 0)
            database.commit()
            waiting[row[2]] += 1
            waiting.subtract(given_up)
            return numbered

        return self.storage.run(write)

    def remember(self, **notes: str | None) -> None:
        self.storage.run(lambda database: set_meta(database, **notes))

    def recall(self, name: str) -> str | None:
        return self.storage.run(lambda database: cast(str | None, get_meta(database, name)))

    def note_progress(self, event: Detection, clock_offset: float | None = None) -> None:
        """Keep an open event's score and end so far, for the case that it is never ended."""
        self.storage.run(lambda database: self._save_event(database, *self._timed(event, clock_offset)))

    def end_interrupted(self) -> list[Detection]:
        """End the events that a crash left open, where they were last known to be going on."""
        rows = self.storage.run(
            lambda d: d.execute("SELECT payload, boot, clock_offset FROM events WHERE open").fetchall()
        )
        return [
            self.record(Detection.model_validate_json(payload).as_interrupted(), offset if boot == self.boot else None)
            for payload, boot, offset in rows
        ]

    def has_unset_times(self) -> bool:
        """Whether this boot has recorded anything by a clock that was not set."""
        query = f"SELECT 1 FROM messages WHERE {_UNSET}"
        return self.storage.run(lambda database: database.execute(query, (self.boot,)).fetchone() is not None)

    def correct_clock(self, true_offset: float) -> int:
        """The clock has been set. Mend this boot's events and messages, and any to come; say how many messages."""

        def mend(database: sqlite3.Connection, table: str, on_topic: str) -> int:
            query = f"SELECT rowid, {on_topic}, payload, clock_offset FROM {table} WHERE {_UNSET}"
            rows = database.execute(query, (self.boot,)).fetchall()
            for rowid, name, payload, offset in rows:
                kind = Effort if name.endswith(Effort.KIND) else Detection
                message, _ = self._timed(kind.model_validate_json(payload), offset)
                query = f"UPDATE {table} SET payload = ?, clock_offset = NULL WHERE rowid = ?"
                database.execute(query, (message.payload(), rowid))
            return len(rows)

        self._true_offset = true_offset
        return self.storage.run(lambda d: [mend(d, "events", "''"), mend(d, "messages", "topic")][1])

    def waiting_by_topic(self) -> dict[str, int]:
        return self.storage.run(lambda database: dict(+self._count(database)))

    @property
    def depth(self) -> int:
        return sum(self.waiting_by_topic().values())

    def waiting(self, on_topic: str, limit: int, first_n: int = 0) -> list[Outgoing]:
        """The oldest waiting messages from row `first_n` on."""
        query = f"SELECT n, stream, seq, topic, payload FROM {_WAITING} AND n >= ? ORDER BY n LIMIT ?"
        return self.storage.run(lambda d: [Outgoing(*row) for row in d.execute(query, (on_topic, first_n, limit))])

    def newest(self, on_topic: str, limit: int) -> list[Outgoing]:
        """The newest waiting messages, the newest first."""
        query = f"SELECT n, stream, seq, topic, payload FROM {_WAITING} ORDER BY n DESC LIMIT ?"
        return self.storage.run(lambda d: [Outgoing(*row) for row in d.execute(query, (on_topic, limit))])

    def delivered(self, messages: Sequence[Outgoing]) -> None:
        self._set_waiting([(message.stream, message.seq, message.seq) for message in messages], waiting=False)

    def send_again(self, stream: str, ranges: Iterable[tuple[int, int]]) -> int:
        """Put delivered messages back in the outbox, and say how many."""
        return self._set_waiting([(stream, first, last) for first, last in ranges], waiting=True)

    def counts(self) -> Counts:
        def read(database: sqlite3.Connection) -> Counts:
            stream, top, earlier = _position(database)
            first_n = "SELECT n FROM messages WHERE stream = ?2 ORDER BY seq LIMIT 1"  # not through an older backlog
            query = f"SELECT seq FROM {_WAITING} AND n >= ({first_n}) AND stream = ?2 ORDER BY n LIMIT 1"
            oldest = [seq for name in +self._count(database) for (seq,) in database.execute(query, (name, stream))]
            return Counts(stream, top, min(oldest, default=None), get_meta(database, "discarded", 0), earlier)

        return self.storage.run(read)

    def _set_waiting(self, ranges: list[tuple[str, int, int]], *, waiting: bool) -> int:
        def write(database: sqlite3.Connection) -> int:
            counts = self._count(database)
            query = (
                "UPDATE messages SET waiting = ?1 "
                "WHERE waiting != ?1 AND stream = ?2 AND seq BETWEEN ?3 AND ?4 RETURNING topic"
            )
            changed = [name for span in ranges for (name,) in database.execute(query, (waiting, *span)).fetchall()]
            database.commit()
            (counts.update if waiting else counts.subtract)(changed)
            return len(changed)

        return self.storage.run(write) if ranges else 0

    def _count(self, database: sqlite3.Connection) -> Counter[str]:
        """Waiting messages by topic, kept up to date after each commit so that a long backlog is counted only once."""
        if self._counted_at != self.storage.moves:
            self._waiting = Counter(
                dict(database.execute("SELECT topic, count(*) FROM messages WHERE waiting GROUP BY 1"))
            )
            self._counted_at = self.storage.moves
        return self._waiting

    def _save_event(self, database: sqlite3.Connection, event: Detection, clock_offset: float | None) -> None:
        row = (event.id, event.phase == "start", event.payload(), self.boot, clock_offset)
        database.execute(SAVE_EVENT, row)

    def _timed(self, message: M, clock_offset: float | None) -> tuple[M, float | None]:
        """The message with what lets a hub correct its times, and the offset if they are still to be corrected."""
        if clock_offset is None:
            return message, None
        message = message.model_copy(update={"boot": self.boot or None, "clock_offset": round(clock_offset, 3)})
        return (message, clock_offset) if self._true_offset is None else (message.corrected(self._true_offset), None)

    def _trim(self, database: sqlite3.Connection, newest_n: int) -> list[str]:
        """Drop the messages beyond the limit, and give the topics of those that were never delivered."""
        limit = min(self._limit, MEMORY_LIMIT) if self.storage.problem else self._limit
        dropped = database.execute("DELETE FROM messages WHERE n <= ? RETURNING topic, waiting", (newest_n - limit,))
        if given_up := [name for name, waiting in dropped.fetchall() if waiting]:
            set_meta(database, discarded=get_meta(database, "discarded", 0) + len(given_up))
            self._throttle.warning(
                f"the outbox is full at {limit:,} messages, so the oldest are given up; health counts them"
            )
        if self.storage.problem:
            database.execute(
                "DELETE FROM events WHERE NOT open AND rowid <= (SELECT max(rowid) FROM events) - ?", (limit,)
            )
        return given_up


def _position(database: sqlite3.Connection) -> tuple[str, int, list[tuple[str, int]] | None]:
    """The stream and its last `seq`; and, while it has no message, the streams before it with theirs."""
    stream = get_meta(database, "stream")
    if row := database.execute("SELECT top FROM streams WHERE stream = ?", (stream,)).fetchone():
        return stream, row[0], None
    earlier = database.execute(f"SELECT stream, top FROM streams ORDER BY n DESC LIMIT {EARLIER}").fetchall()
    return stream, 0, earlier or None
