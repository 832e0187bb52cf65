"""Which waiting message goes next."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass

from panthoot_edge.report.connection import Backoff
from panthoot_edge.report.journal import Journal, Outgoing
from panthoot_edge.report.messages import Detection

WINDOW = 20
"""Messages in flight at once."""


@dataclass
class _Refusal:
    """A topic that the broker would not take. One old message tries it now and then; a new one always does."""

    tried_n: int
    retry_at: float
    backoff: Backoff


class Outbox:
    """The order of sending on one connection: the latest alert and all that follows, recent ones, then the backlog."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._moves = -1
        self._heads: dict[str, list[int]] = {}
        self._refusals: dict[str, _Refusal] = {}

    @property
    def next_retry_at(self) -> float:
        return min((refusal.retry_at for refusal in self._refusals.values()), default=float("inf"))

    def take(self, flying: Collection[Outgoing]) -> list[Outgoing]:
        """As many messages as the window has room for."""
        topics = sorted(self._journal.waiting_by_topic(), key=lambda topic: not topic.endswith(Detection.KIND))
        if self._moves != self._journal.storage.moves:
            self._moves, self._refusals = self._journal.storage.moves, {}
            self._heads = {topic: self._find_heads(topic) for topic in topics}
        self._refusals = {topic: refusal for topic, refusal in self._refusals.items() if topic in topics}

        busy = {(message.stream, message.seq) for message in flying}
        taken: list[Outgoing] = []
        for topic in topics:
            firsts, room = [*self._heads.get(topic, ()), 0], WINDOW - len(busy)
            if refusal := self._refusals.get(topic):
                if time.monotonic() < refusal.retry_at:
                    firsts = [refusal.tried_n + 1]
                elif room:
                    room, refusal.retry_at = 1, time.monotonic() + refusal.backoff.next_s()
            for first_n in firsts:
                for message in self._journal.waiting(topic, WINDOW, first_n) if room else ():
                    if room and (message.stream, message.seq) not in busy:
                        busy.add((message.stream, message.seq))
                        taken.append(message)
                        room -= 1
        return taken

    def accepted(self, messages: list[Outgoing]) -> None:
        self._journal.delivered(messages)
        for message in messages:
            if self._refusals.pop(message.topic, None):
                self._heads[message.topic] = self._find_heads(message.topic)

    def refused(self, message: Outgoing) -> None:
        if refusal := self._refusals.get(message.topic):
            refusal.tried_n = max(refusal.tried_n, message.n)
        else:
            longest_s = 60 if message.topic.endswith(Detection.KIND) else 3600  # every try costs data
            newest = self._journal.newest(message.topic, 1) or [message]
            self._refusals[message.topic] = _Refusal(newest[0].n, time.monotonic() + 0.5, Backoff(1, longest_s))

    def retry_now(self) -> None:
        for refusal in self._refusals.values():
            refusal.retry_at = 0

    def _find_heads(self, topic: str) -> list[int]:
        """The rows from which messages overtake older ones. A backlog that fits the window needs no overtaking."""
        newest = self._journal.newest(topic, WINDOW + 1)
        if len(newest) <= WINDOW:
            return []
        alerts = [message.n for message in newest if json.loads(message.payload).get("phase") == "start"]
        return [alerts[0], alerts[-1]] if alerts else [newest[0].n]
