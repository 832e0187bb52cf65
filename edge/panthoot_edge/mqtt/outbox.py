"""Sending the journal's waiting messages, new alerts first."""

import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.journal.journal import Journal, Outgoing
from panthoot_edge.mqtt.connection import Backoff
from panthoot_edge.mqtt.link import NO_SUBSCRIBERS, WINDOW, Link, Post, refusal_of
from panthoot_edge.protocol.messages import Detection

IN_ORDER = 10
"""So many waiting messages go in their order. If there are more, the latest alert overtakes them."""
UNSAVED_S, UNSAVED = 120, 50
"""A broker that is killed forgets what it has not yet saved. So when a connection breaks, what was delivered in its
last seconds is sent once more, up to this many messages. The hub asks for any others."""


@dataclass
class _Refusal:
    """A topic that the broker would not take. One old message tries it now and then; a new one always does."""

    tried_n: int
    retry_at: float
    backoff: Backoff


class Outbox:
    """The order of sending on one connection: the latest alert and all that follows, recent ones, then the backlog."""

    def __init__(self, journal: Journal, link: Link, note_refusal: Callable[[str | None], None]) -> None:
        self._journal, self._link, self._note_refusal = journal, link, note_refusal
        self._moves = -1
        self._heads: dict[str, tuple[int, list[int]]] = {}
        """For each topic, its newest row when they were found, and the rows from which messages overtake."""
        self._refusals: dict[str, _Refusal] = {}
        self._busy: set[tuple[str, int]] = set()
        """In flight, or too large for this broker."""
        self._accepted: list[Outgoing] = []
        self._recent = deque[tuple[float, str, int]](maxlen=UNSAVED)

    @property
    def next_retry_at(self) -> float:
        return min((refusal.retry_at for refusal in self._refusals.values()), default=float("inf"))

    def send_alerts(self) -> None:
        for topic in self._topics():
            if topic.endswith(Detection.KIND):
                refusal = self._refusals.get(topic)
                self._send(topic, refusal.tried_n + 1 if refusal else self._heads_of(topic)[0], for_alert=True)

    def send_the_rest(self) -> None:
        for topic in self._topics():
            if refusal := self._refusals.get(topic):
                self._send(topic, refusal.tried_n + 1)
                if time.monotonic() >= refusal.retry_at and self._link.has_room():
                    refusal.retry_at = time.monotonic() + refusal.backoff.next_s()
                    self._send(topic, self._heads_of(topic)[0], only_one=True)
            elif self._link.has_room():
                for first_n in self._heads_of(topic):
                    self._send(topic, first_n)

    def settle(self) -> None:
        """Take what the broker has accepted out of the journal's outbox, in one transaction."""
        accepted, self._accepted = self._accepted, []
        self._journal.delivered(accepted)
        for message in accepted:
            self._busy.discard((message.stream, message.seq))
            self._recent.append((time.monotonic(), message.stream, message.seq))

    def unsaved(self) -> set[tuple[str, int]]:
        """What the broker accepted shortly before it was last heard, by stream and `seq`."""
        return {(stream, seq) for at, stream, seq in self._recent if self._link.active_at - at < UNSAVED_S}

    def retry_now(self) -> None:
        for refusal in self._refusals.values():
            refusal.retry_at = 0

    def _topics(self) -> list[str]:
        topics = sorted(self._journal.waiting_by_topic(), key=lambda topic: not topic.endswith(Detection.KIND))
        if self._moves != self._journal.storage.moves:
            self._moves, self._heads, self._refusals = self._journal.storage.moves, {}, {}
        self._refusals = {topic: refusal for topic, refusal in self._refusals.items() if topic in topics}
        return topics

    def _heads_of(self, topic: str) -> list[int]:
        newest = self._journal.newest(topic, IN_ORDER + 1)
        known_n, heads = self._heads.get(topic, (0, [0]))
        if newest and newest[0].n > known_n:
            alerts = [message.n for message in newest if json.loads(message.payload).get("phase") == "start"]
            firsts = [alerts[0], alerts[-1]] if alerts else [newest[0].n]
            self._heads[topic] = newest[0].n, (heads := [*firsts, 0] if len(newest) > IN_ORDER else [0])
        return heads

    def _send(self, topic: str, first_n: int, *, for_alert: bool = False, only_one: bool = False) -> None:
        link = self._link
        while link.has_room(for_alert=for_alert) and (messages := self._journal.waiting(topic, WINDOW, first_n)):
            first_n = messages[-1].n + 1
            for message in messages:
                if (key := (message.stream, message.seq)) not in self._busy and link.has_room(for_alert=for_alert):
                    self._busy.add(key)
                    if (post := Post(topic, message.payload.encode())).size > link.largest_packet:
                        link.send(post, lambda reason: self._note_refusal(refusal_of(topic, reason)))
                        continue
                    link.send(post, partial(self._answered, message))
                    if only_one:
                        return

    def _answered(self, message: Outgoing, reason: ReasonCode) -> None:
        topic = message.topic
        if not reason.is_failure and reason != NO_SUBSCRIBERS:
            self._accepted.append(message)
            if self._refusals.pop(topic, None):
                self._heads.pop(topic, None)
            self._note_refusal(None)
            return
        self._busy.discard((message.stream, message.seq))
        self._note_refusal(
            refusal_of(topic, reason)
            if reason.is_failure
            else f"nobody subscribes to {topic}; it waits for a hub or `panthoot watch`"
        )
        if refusal := self._refusals.get(topic):
            refusal.tried_n = max(refusal.tried_n, message.n)
        else:
            longest_s = 60 if topic.endswith(Detection.KIND) else 3600  # every try costs data
            newest = self._journal.newest(topic, 1) or [message]
            self._refusals[topic] = _Refusal(newest[0].n, time.monotonic() + 0.5, Backoff(1, longest_s))
