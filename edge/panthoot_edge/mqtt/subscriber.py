"""Hearing what stations publish."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.connection import Connection
from panthoot_edge.mqtt.link import FOR_EVER, Identity, Link, LinkError, Post, Received, refusal_of

BLIP_S = 60


class Subscriber(Connection):
    """Hands messages to `take` in batches, on its own thread, and acknowledges them only once it has returned."""

    def __init__(
        self,
        settings: BrokerSettings,
        topics: Sequence[str],
        take: Callable[[list[Received]], None],
        *,
        session: str | None = None,
        former_topics: Sequence[str] = (),
        at_once: int = Identity.receives_at_once,
        quiet: bool = False,
    ) -> None:
        """The broker keeps messages through a short absence, or with `session` through any.

        `former_topics` are those that the session may still have, and is to give up.
        """
        super().__init__(settings, quiet=quiet)
        self.subscribed = threading.Event()
        self.connections, self.connected_at = 0, 0.0
        self._topics, self._former_topics, self._take = topics, former_topics, take
        self._who = Identity(
            session or f"panthoot-{secrets.token_hex(7)}",
            session_s=FOR_EVER if session else BLIP_S,
            keepalive_s=30,
            receives_at_once=at_once,
        )
        self._series = deque[Iterator[Post]]()

    @property
    def largest_packet(self) -> int | None:
        """None without a connection."""
        return link.largest_packet if (link := self._link) else None

    def post(self, posts: Iterable[Post]) -> None:
        """Send these in order, taking turns with other series. A broken connection ends them all."""
        self._series.append(iter(posts))
        self.wake()

    def _identity(self) -> Identity:
        return self._who

    def _serve(self, link: Link) -> None:
        answers: list[ReasonCode] = []
        self._series.clear()
        self.connections, self.connected_at = self.connections + 1, time.monotonic()
        for topic in self._topics:
            link.follow(topic, answers.append)
        for topic in self._former_topics:
            link.unsubscribe(topic)
        try:
            while True:
                last = link.closed.is_set() or self._stopping.is_set()
                link.send_from(self._in_turn(), self._answered)
                link.receive(0 if last else 60, self._take)
                if any(answer.is_failure for answer in answers):
                    raise LinkError("it refused the subscription; check this login's rights in the broker's ACL")
                if len(answers) == len(self._topics):
                    self.subscribed.set()
                if last:
                    return
        finally:
            self.subscribed.clear()

    def _in_turn(self) -> Iterator[Post]:
        while self._series:
            if post := next(series := self._series.popleft(), None):
                self._series.append(series)
                yield post

    def _answered(self, post: Post, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._throttle.warning(refusal_of(post.topic, reason))
