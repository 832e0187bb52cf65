"""Empties the outbox into the broker, on a thread of its own: the network never holds up the audio."""

import threading
import time

from panthoot_edge.report.broker import BrokerSettings
from panthoot_edge.report.connection import Connection
from panthoot_edge.report.journal import Journal, Outgoing
from panthoot_edge.report.link import Acknowledged, Identity, Link, LinkError
from panthoot_edge.report.messages import OFFLINE, ONLINE, topic
from panthoot_edge.report.outbox import Outbox

ANSWER_S = 30
"""A broker that acknowledges nothing for this long is given up, and dialled again."""
_NO_SUBSCRIBERS = 0x10


class Sender(Connection):
    def __init__(self, settings: BrokerSettings, station: str, journal: Journal) -> None:
        super().__init__(settings)
        self.station = station
        self.refusal: str | None = None
        """Why the broker turned the last message down, if it did."""
        self._journal = journal
        self._retained: dict[str, str] = {}
        self._flush, self._flushed = threading.Event(), threading.Event()

    def retain(self, kind: str, payload: str) -> None:
        """Publish the latest state of something, now and after each reconnection. Older states are not kept."""
        self._retained = self._retained | {topic(self.station, kind): payload}
        self.wake()

    def flush(self, patience_s: float, *, limit_s: float = float("inf")) -> None:
        """Send what can be sent now. Returns when that is done, an attempt fails, or nothing moves for a while."""
        attempts, depth = self.attempts, self._journal.depth
        began = moved = time.monotonic()
        self._flushed.clear()
        self._flush.set()
        self.wake(hurry=True)
        while not self._flushed.wait(0.02) and self.attempts == attempts:
            now = time.monotonic()
            if (left := self._journal.depth) != depth:
                depth, moved = left, now
            if now - moved > patience_s or now - began > limit_s:
                return

    def _identity(self) -> Identity:
        # The stream tells cloned cards apart, which would otherwise throw each other off the broker.
        return Identity(f"panthoot-{self._journal.counts().stream}", will=(topic(self.station, "status"), OFFLINE))

    def _serve(self, link: Link) -> None:
        outbox, status = Outbox(self._journal), topic(self.station, "status")
        flying: dict[int, Outgoing] = {}
        states: dict[int, str] = {}
        published: dict[str, str] = {}
        answered_at, flushing = time.monotonic(), False

        while not link.closed.is_set() and not self._stopping.is_set():
            if not (flying or states):
                answered_at = time.monotonic()
            elif time.monotonic() - answered_at > ANSWER_S:
                raise LinkError("it has stopped acknowledging messages")
            if self._flush.is_set():
                self._flush.clear()
                outbox.retry_now()
                flushing = True
            for name, payload in ({status: ONLINE} | self._retained).items():
                if published.get(name) != payload and name not in states.values():
                    states[link.publish(name, payload, qos=1, retain=True).mid], published[name] = name, payload
            for message in outbox.take(flying.values()):
                flying[link.publish(message.topic, message.payload, qos=1).mid] = message
            if flushing and not (flying or states):
                flushing = False
                self._flushed.set()
            wait_s = 1 if flying or states else min(60, outbox.next_retry_at - time.monotonic())
            if self._settle(
                [n for n in self._next_news(wait_s) if isinstance(n, Acknowledged)], flying, states, outbox
            ):
                answered_at = time.monotonic()

        if not link.closed.is_set():  # a broker publishes the will only for a client that vanishes
            link.publish(status, OFFLINE, qos=1, retain=True).wait_for_publish(0.5)
        self._settle([n for n in self._next_news(0) if isinstance(n, Acknowledged)], flying, states, outbox)

    def _settle(
        self, answers: list[Acknowledged], flying: dict[int, Outgoing], states: dict[int, str], outbox: Outbox
    ) -> bool:
        accepted = []
        for answer in answers:
            message, state = flying.pop(answer.mid, None), states.pop(answer.mid, None)
            if answer.reason.is_failure:
                name = message.topic if message else state
                self._note_refusal(f"the broker refused {name} ({answer.reason}); check this login in its ACL")
            elif message and answer.reason == _NO_SUBSCRIBERS:
                self._note_refusal(
                    f"nobody subscribes to {message.topic}; its messages wait for a hub or `panthoot watch`"
                )
            elif message:
                accepted.append(message)
                self.refusal = None
                continue
            if message:
                outbox.refused(message)
        outbox.accepted(accepted)
        return bool(answers)

    def _note_refusal(self, text: str) -> None:
        self.refusal = text
        self._throttle.warning(text)
