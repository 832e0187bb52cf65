"""Sending delivered messages again, newest first, when the hub finds that some never reached it."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.journal.journal import Journal
from panthoot_edge.mqtt.link import V5, Link, Post, Received
from panthoot_edge.protocol.messages import LIMIT_BYTES, Detection, Resend
from panthoot_edge.protocol.pieces import PIECE_BYTES

AT_ONCE, A_DAY = 2000, 5000
"""Anyone who may write to the topic can ask without a key, so what that can cost is limited: to about 2 MB a day."""
EVERY_S = 5
MOST_SPANS = 1000
TRY_AGAIN_S = 3600
AGAIN = "again"
"""Under this topic, the answer to a signed request goes to the hub alone, a few messages at a time."""

Gap = tuple[str, int, int]


class _Span(NamedTuple):
    top_n: int
    """The journal's row of its newest message."""
    stream: str
    first: int
    last: int
    signed: bool


class _Row(NamedTuple):
    n: int
    seq: int
    topic: str
    payload: str


class Resender:
    """For the sender's thread. Nothing is written to the card: what a restart forgets, the hub asks for again."""

    def __init__(self, journal: Journal) -> None:
        self.verify: Callable[[bytes], Resend] | None = None
        """Reads a signed request that is new, or raises ValueError."""
        self._journal = journal
        self._spans: list[_Span] = []
        """The newest is last."""
        self._allowance, self._asked_at = float(AT_ONCE), -float("inf")
        self._again_works, self._again_tried_at = False, -float("inf")
        self._awaits_verdict = False

    def begin(self) -> None:
        """There is a new connection. The hub will ask again for what was under way on the last."""
        self._awaits_verdict = False

    def take(self, message: Received) -> None:
        now, payload = time.monotonic(), message.payload[:LIMIT_BYTES]
        with suppress(ValueError):
            if message.retained:
                return
            if self.verify and not payload.lstrip().startswith(b"{"):
                request, signed = self.verify(payload), True
            elif now - self._asked_at >= EVERY_S:
                request, signed = Resend.model_validate_json(payload), False
            else:
                return
            self._allowance = min(AT_ONCE, self._allowance + (now - self._asked_at) * A_DAY / 86400)
            self._asked_at = now
            self._add(request.gaps, signed=signed)

    def send(self, link: Link) -> bool:
        """One packet. Says whether there was anything to send."""
        while self._spans and not self._awaits_verdict:
            span = self._spans.pop()
            if not (span.signed or self._allowance >= 1) or not (rows := self._newest(*span[1:4], limit=12)):
                continue
            together = span.signed and self._may_use_again(link)
            post, count = _packed(rows, link) if together else (Post(rows[0].topic, rows[0].payload.encode()), 1)
            oldest = rows[count - 1]
            self._allowance -= not span.signed
            self._spans.append(span._replace(top_n=oldest.n, last=oldest.seq - 1))
            sent = (span.stream, oldest.seq, rows[0].seq)
            link.send(post, partial(self._answered_together, sent) if together else self._answered_alone)
            return True
        return False

    def _answered_alone(self, reason: ReasonCode) -> None:
        if reason != 0:  # nobody gets them, and they cost data
            self._spans = []

    def _answered_together(self, sent: Gap, reason: ReasonCode) -> None:
        self._again_works, self._awaits_verdict = reason == 0, False
        if not self._again_works:
            self._add([sent], signed=True)

    def _may_use_again(self, link: Link) -> bool:
        """Only in MQTT 5 can a broker say no, and some hang up as well. So one packet tries it, now and then."""
        if link.protocol != V5:
            return False
        if not self._again_works and time.monotonic() - self._again_tried_at > TRY_AGAIN_S:
            self._again_tried_at, self._awaits_verdict = time.monotonic(), True
            return True
        return self._again_works

    def _add(self, gaps: Iterable[Gap], *, signed: bool) -> None:
        """What is asked for twice is sent once, and what still waits in the outbox goes from there."""
        topics = [name for name in self._journal.waiting_by_topic() if name.endswith(Detection.KIND)]
        backlog_n = min((row.n for name in topics for row in self._journal.waiting(name, 1)), default=2**62)
        asked = [*gaps, *(span[1:4] for span in self._spans if span.signed == signed)]
        merged: list[Gap] = []
        for stream, first, last in sorted(asked):
            if merged and merged[-1][0] == stream and first <= merged[-1][2] + 1:
                _, first, last_before = merged.pop()
                last = max(last, last_before)
            merged.append((stream, first, last))
        spans = [span for span in self._spans if span.signed != signed]
        for stream, first, last in merged:
            spans += [
                _Span(row.n, stream, first, row.seq, signed) for row in self._newest(stream, first, last, 1, backlog_n)
            ]
        self._spans = sorted(spans, key=lambda span: (span.signed, span.top_n))[-MOST_SPANS:]

    def _newest(self, stream: str, first: int, last: int, limit: int, before_n: int = 2**62) -> list[_Row]:
        def read(database: sqlite3.Connection) -> list[_Row]:
            query = (
                "SELECT n, seq, topic, payload FROM messages "
                "WHERE stream = ? AND seq BETWEEN ? AND ? AND +n < ? AND NOT waiting ORDER BY seq DESC LIMIT ?"
            )
            return [_Row(*row) for row in database.execute(query, (stream, first, last, before_n, limit))]

        return self._journal.storage.run(read)


def _packed(rows: list[_Row], link: Link) -> tuple[Post, int]:
    """The first rows, as long as they are of one kind and make a small packet, and how many they are."""
    station_topic, _, kind = rows[0].topic.rpartition("/")
    on_topic, payload, count = f"{station_topic}/{AGAIN}/{kind}", rows[0].payload.encode(), 1
    for row in rows[1:]:
        longer = b"%b\n%b" % (payload, row.payload.encode())
        if row.topic != rows[0].topic or len(longer) > min(PIECE_BYTES, link.room_in(on_topic)):
            break
        payload, count = longer, count + 1
    return Post(on_topic, payload), count
