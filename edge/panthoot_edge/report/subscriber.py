"""Hearing what stations publish."""

import secrets
import threading
from collections.abc import Callable, Sequence

from panthoot_edge.report.broker import BrokerSettings
from panthoot_edge.report.connection import Connection
from panthoot_edge.report.link import FOR_EVER, Identity, Link, LinkError, Received, Subscribed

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
    ) -> None:
        """The broker keeps messages through a short absence, or with `session` through any."""
        super().__init__(settings)
        self.subscribed = threading.Event()
        self._topics, self._take = topics, take
        self._who = Identity(
            session or f"panthoot-{secrets.token_hex(7)}", session_s=FOR_EVER if session else BLIP_S, keepalive_s=30
        )
        self._link: Link | None = None

    def publish(self, topic: str, payload: str | bytes, *, retain: bool = False) -> bool:
        """Whether there was a connection to send it on."""
        link = self._link
        return link is not None and not link.publish(topic, payload, qos=1, retain=retain).rc

    def _identity(self) -> Identity:
        return self._who

    def _serve(self, link: Link) -> None:
        link.subscribe([(topic, 1) for topic in self._topics])
        self._link = link
        try:
            while True:
                last = link.closed.is_set() or self._stopping.is_set()
                news = self._next_news(0 if last else 60)
                if Subscribed(refused=True) in news:
                    raise LinkError("it refused the subscription; check this login's rights in the broker's ACL")
                if Subscribed(refused=False) in news:
                    self.subscribed.set()
                if messages := [item for item in news if isinstance(item, Received)]:
                    self._take(messages)
                    for message in messages:
                        link.ack(message.mid, message.qos)
                if last:
                    return
        finally:
            self._link = None
            self.subscribed.clear()
