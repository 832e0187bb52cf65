"""One connection to a broker.

Each connection has a paho client of its own. paho keeps unanswered messages in memory and sends them again on
reconnecting; here the journal alone decides what is sent.
"""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.report.broker import BrokerSettings

V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
CONNECT_S = 15
PROBE_AFTER_S = 1
KEEPALIVE_S = 120
FOR_EVER = 2**32 - 1
NO_SUBSCRIBERS = 0x10
_UNSUPPORTED_VERSION = 0x84
_CERTIFICATE_DATES = (9, 10)  # OpenSSL's codes for "not yet valid" and "has expired"


class LinkError(Exception):
    """The broker cannot be used just now."""


@dataclass(frozen=True)
class Acknowledged:
    mid: int
    reason: ReasonCode


@dataclass(frozen=True)
class Received:
    topic: str
    payload: bytes
    retained: bool
    mid: int
    qos: int


@dataclass(frozen=True)
class Subscribed:
    refused: bool


News = Acknowledged | Received | Subscribed | None
"""None: look again, for the link may have closed."""


@dataclass(frozen=True)
class Identity:
    client_id: str
    will: tuple[str, str] | None = None
    session_s: int = 0
    """For how long the broker is to keep this client's messages while it is away."""
    keepalive_s: int = KEEPALIVE_S


def _properties(packet: int, **values: int) -> Properties:
    properties = Properties(packet)
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class Link(Client):
    """Its callbacks only hand news on: they run under paho's locks, and an exception would end its thread."""

    def __init__(self, version: MQTTProtocolVersion, identity: Identity, tell: Callable[[News], None]) -> None:
        clean = None if version == V5 else identity.session_s != FOR_EVER  # 3.1.1 knows no other limit
        super().__init__(
            CallbackAPIVersion.VERSION2, identity.client_id, clean, protocol=version,
            reconnect_on_failure=False, manual_ack=True,
        )  # fmt: skip
        self.identity, self._tell = identity, tell
        self.answer: ReasonCode | None = None
        self.answered, self.closed = threading.Event(), threading.Event()
        self.connect_timeout = CONNECT_S
        self.on_connect = self._on_answer
        self.on_publish = lambda _c, _u, mid, reason, _p: tell(Acknowledged(mid, reason))
        self.on_subscribe = lambda _c, _u, _m, codes, _p: tell(Subscribed(any(code.is_failure for code in codes)))
        self.on_message = lambda _c, _u, m: tell(Received(m.topic, bytes(m.payload), m.retain, m.mid, m.qos))
        if identity.will:
            self.will_set(*identity.will, qos=1, retain=True)

    def dial(self, endpoint: tuple[str, int], tls: ssl.SSLContext | None) -> None:
        options: dict[str, Any] = {}
        if self.protocol == V5 and (session_s := self.identity.session_s):
            properties = _properties(PacketTypes.CONNECT, SessionExpiryInterval=session_s, ReceiveMaximum=1000)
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
        try:
            return super().loop_forever(5)
        except Exception:  # whatever answers on that port may not speak MQTT
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        finally:
            self.closed.set()
            self.answered.set()
            self._tell(None)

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
        self._reset_sockets()  # the callbacks make a cycle, so paho's own clean-up would wait for the collector

    def _on_answer(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self.answer = reason
        self.answered.set()


class Dialler:
    """Connects with MQTT 5, in which a broker can say that it refused a message, or else with 3.1.1."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self._tls = settings.tls_context()
        self._version = V5

    def open(self, identity: Identity, tell: Callable[[News], None]) -> Link:
        version, self._version = self._version, V5  # after any failure, the broker may be another
        link = Link(version, identity, tell)
        if login := self.settings.login:
            link.username_pw_set(*login)
        link.dial(self.settings.endpoint, self._tls)
        link.answered.wait(PROBE_AFTER_S)
        too_new = version == V5 and (link.answer == _UNSUPPORTED_VERSION if link.answer else self._turns_down_v5())
        if not too_new:
            link.answered.wait(CONNECT_S)
        if link.answer is not None and not link.answer.is_failure:
            self._version = version
            return link
        closed = link.closed.is_set()
        link.hang_up()
        if too_new:
            self._version = V311
            return self.open(identity, tell)
        if link.answer is not None:
            raise LinkError(f"it refused the connection ({link.answer}); check the username and password")
        advice = "does it want a client certificate?" if self._tls else "does it want mqtts://?"
        raise LinkError(f"it closed the connection; {advice}" if closed else "it does not answer")

    def _turns_down_v5(self) -> bool:
        """Some older brokers misread a will or a login in MQTT 5, and say nothing. Asked without, they answer."""
        probe = Link(V5, Identity(""), lambda _: None)
        try:
            probe.dial(self.settings.endpoint, self._tls)
        except LinkError:
            return False
        probe.answered.wait(3 * PROBE_AFTER_S)
        probe.hang_up(politely=True)
        return probe.answer == _UNSUPPORTED_VERSION
