"""One connection to a broker, which keeps within the broker's limits and never has much under way.

Each connection has a paho client of its own. paho keeps unanswered messages in memory and sends them again on
reconnecting; here the journal alone decides what is sent.
"""

import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
CONNECT_S = 15
KEEPALIVE_S = 120
FOR_EVER = 2**32 - 1
NO_SUBSCRIBERS = 0x10
WINDOW, WINDOW_BYTES = 20, 6000
"""What may be unacknowledged. Nothing overtakes it, whether it is in paho, the socket, the modem or the air, so it is
all that an alert or a ping can wait for: 2.4 s at 2,500 bytes a second."""
SPARE, SPARE_BYTES = 2, 5000
"""Room that only new alerts may use, so that they need not wait for an acknowledgement that is behind a download."""
HEADER_BYTES = 10
"""Of a PUBLISH packet, at most, besides its topic."""
_TOO_LARGE = ReasonCode(PacketTypes.DISCONNECT, "Packet too large")
_CERTIFICATE_DATES = (9, 10)  # OpenSSL's codes for "not yet valid" and "has expired"

Answered = Callable[[ReasonCode], None]


class LinkError(Exception):
    """The broker cannot be used just now."""


@dataclass(frozen=True)
class Post:
    topic: str
    payload: bytes = b""
    retain: bool = False

    @property
    def size(self) -> int:
        return HEADER_BYTES + len(self.topic.encode()) + len(self.payload)


@dataclass(frozen=True)
class Received:
    topic: str
    payload: bytes
    retained: bool
    mid: int
    qos: int


@dataclass(frozen=True)
class _Acknowledged:
    mid: int
    reason: ReasonCode


@dataclass(frozen=True)
class Identity:
    client_id: str
    will: tuple[str, str] | None = None
    session_s: int = 0
    """For how long the broker is to keep this client's messages while it is away."""
    keepalive_s: int = KEEPALIVE_S
    receives_at_once: int = 1000
    """How many messages of a session the broker may send before the first is acknowledged."""


def refusal_of(on_topic: str, reason: ReasonCode) -> str:
    remedy = "raise its limit on packets" if reason == _TOO_LARGE else "check this login in its ACL"
    return f"the broker refused {on_topic} ({reason}); {remedy}"


def _properties(packet: int, **values: int) -> Properties:
    properties = Properties(packet)
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class Link(Client):
    """`wake` is for any thread; one thread does all the rest.

    paho's callbacks only queue their news: they run under its locks, and an exception would end its thread. None of
    them refers to the link, so paho closes its sockets as soon as the link is dropped.
    """

    def __init__(self, version: MQTTProtocolVersion, identity: Identity) -> None:
        clean = None if version == V5 else identity.session_s != FOR_EVER  # 3.1.1 knows no other limit
        super().__init__(
            CallbackAPIVersion.VERSION2, identity.client_id, clean, protocol=version,
            reconnect_on_failure=False, manual_ack=True,
        )  # fmt: skip
        self.identity = identity
        self.answer: ReasonCode | None = None
        self.answered, self.closed = threading.Event(), threading.Event()
        self.most_in_flight, self.largest_packet = WINDOW, 2**28
        self.bytes_in_flight = 0
        self.active_at = time.monotonic()
        """When the broker last answered or sent something, or was given something after a pause."""
        self._unanswered: dict[int, tuple[int, Answered | None]] = {}
        self._news = news = queue.SimpleQueue[Received | _Acknowledged | None]()
        self.connect_timeout, self.max_inflight_messages = CONNECT_S, 0
        self.on_connect = _on_answer
        self.on_publish = lambda _c, _u, mid, reason, _p: news.put(_Acknowledged(mid, reason))
        self.on_subscribe = lambda _c, _u, mid, reasons, _p: news.put(_Acknowledged(mid, reasons[0]))
        self.on_message = lambda _c, _u, m: news.put(Received(m.topic, bytes(m.payload), m.retain, m.mid, m.qos))
        if identity.will:
            self.will_set(*identity.will, qos=1, retain=True)

    def dial(self, endpoint: tuple[str, int], tls: ssl.SSLContext | None) -> None:
        options: dict[str, Any] = {}
        if self.protocol == V5 and (session_s := self.identity.session_s):
            at_once = self.identity.receives_at_once
            properties = _properties(PacketTypes.CONNECT, SessionExpiryInterval=session_s, ReceiveMaximum=at_once)
            options = {"clean_start": False, "properties": properties}
        if tls:
            self.tls_set_context(tls)
        try:
            self.connect(*endpoint, keepalive=self.identity.keepalive_s, **options)
        except ssl.SSLCertVerificationError as error:
            hint = (
                "check this machine's clock"
                if error.verify_code in _CERTIFICATE_DATES
                else "check ca_file and the host's name"
            )
            raise LinkError(f"its certificate is not trusted ({error.verify_message}); {hint}") from None
        except OSError as error:
            raise LinkError(error.strerror or str(error)) from None
        if isinstance(connection := self.socket(), socket.socket):
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.loop_start()

    def loop_forever(self, timeout: float = 1.0, retry_first_connection: bool = False) -> MQTTErrorCode:
        """paho pings only between two waits, and the broker may have asked for a shorter keep-alive than ours."""
        try:
            while not (code := self.loop(self.keepalive / 6 or KEEPALIVE_S)):
                pass
        except Exception:  # whatever answers on that port may not speak MQTT
            code = MQTTErrorCode.MQTT_ERR_PROTOCOL
        self.closed.set()
        self.answered.set()
        self.wake()
        return code

    @property
    def is_idle(self) -> bool:
        return not self._unanswered

    def has_room(self, *, for_alert: bool = False) -> bool:
        in_flight = sum(size > 0 for size, _ in self._unanswered.values())
        if for_alert:
            return in_flight < self.most_in_flight and self.bytes_in_flight < WINDOW_BYTES + SPARE_BYTES
        return in_flight < max(1, self.most_in_flight - SPARE) and self.bytes_in_flight < WINDOW_BYTES

    def room_in(self, on_topic: str) -> int:
        """The largest payload that the broker takes there."""
        return self.largest_packet - Post(on_topic).size

    def send(self, post: Post, answered: Answered | None = None) -> None:
        """Ask `has_room` first. What is too large for the broker is refused here, since it would hang up on it."""
        if post.size <= self.largest_packet:
            self._await(self.publish(post.topic, post.payload, qos=1, retain=post.retain).mid, post.size, answered)
        elif answered:
            answered(_TOO_LARGE)

    def send_from(self, posts: Iterator[Post], answered: Callable[[Post, ReasonCode], None]) -> bool:
        """As many as there is room for. Says whether that was all of them."""
        while self.has_room():
            if (post := next(posts, None)) is None:
                return True
            self.send(post, partial(answered, post))
        return False

    def follow(self, on_topic: str, answered: Answered | None = None) -> None:
        if mid := self.subscribe(on_topic, qos=1)[1]:
            self._await(mid, 0, answered)

    def receive(self, timeout_s: float, take: Callable[[list[Received]], None]) -> None:
        """Wait for news, and hand it on. Messages are acknowledged only once `take` has returned."""
        try:
            news = [self._news.get(timeout=max(0, timeout_s))]
        except queue.Empty:
            return
        news += [self._news.get() for _ in range(self._news.qsize())]
        if any(news):
            self.active_at = time.monotonic()
        for item in news:
            if isinstance(item, _Acknowledged):
                size, answered = self._unanswered.pop(item.mid, (0, None))
                self.bytes_in_flight -= size
                if answered:
                    answered(item.reason)
        if messages := [item for item in news if isinstance(item, Received)]:
            take(messages)
            for message in messages:
                self.ack(message.mid, message.qos)

    def wake(self) -> None:
        """End the wait in `receive`."""
        if self._news.empty():
            self._news.put(None)

    def hang_up(self, *, politely: bool = False) -> None:
        """Unless `politely`, the broker sees a broken connection and publishes the will."""
        if politely:
            # A session that nobody will come back to would pass for a subscriber, and swallow alerts.
            passing = self.protocol == V5 and 0 < self.identity.session_s < FOR_EVER
            ending = _properties(PacketTypes.DISCONNECT, SessionExpiryInterval=0) if passing else None
            self.disconnect(ReasonCode(PacketTypes.DISCONNECT) if passing else None, ending)
            self.closed.wait(0.5)
        if isinstance(connection := self.socket(), socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self.closed.wait(1)
        self._unanswered.clear()  # they may refer to the link

    def _await(self, mid: int, size: int, answered: Answered | None) -> None:
        if self.is_idle:
            self.active_at = time.monotonic()
        self._unanswered[mid] = size, answered
        self.bytes_in_flight += size


def _on_answer(link: Client, _data: Any, _flags: Any, reason: ReasonCode, limits: Properties | None) -> None:
    assert isinstance(link, Link)
    link.most_in_flight = min(WINDOW, getattr(limits, "ReceiveMaximum", WINDOW))
    link.largest_packet = getattr(limits, "MaximumPacketSize", link.largest_packet)
    link.answer = reason
    link.answered.set()
