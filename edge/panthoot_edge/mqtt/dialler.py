"""Opening a link, in the newest version of MQTT that the broker speaks."""

from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.link import CONNECT_S, V5, V311, Identity, Link, LinkError

PROBE_AFTER_S = 1
_UNSUPPORTED_VERSION = 0x84


class Dialler:
    """Connects with MQTT 5, in which a broker can say that it refused a message, or else with 3.1.1."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self._tls = settings.tls_context()
        self._version = V5

    def open(self, identity: Identity) -> Link:
        version, self._version = self._version, V5  # after any failure, the broker may be another
        link = Link(version, identity)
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
            return self.open(identity)
        if link.answer is not None:
            raise LinkError(f"it refused the connection ({link.answer}); check the username and password")
        advice = "does it want a client certificate?" if self._tls else "does it want mqtts://?"
        raise LinkError(f"it closed the connection; {advice}" if closed else "it does not answer")

    def _turns_down_v5(self) -> bool:
        """Some older brokers misread a will or a login in MQTT 5, and say nothing. Asked without, they answer."""
        probe = Link(V5, Identity(""))
        try:
            probe.dial(self.settings.endpoint, self._tls)
        except LinkError:
            return False
        probe.answered.wait(3 * PROBE_AFTER_S)
        probe.hang_up(politely=True)
        return probe.answer == _UNSUPPORTED_VERSION
