import socket
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.network import Relay

PUBLISH, PUBACK, SUBSCRIBE = 3, 4, 8


@dataclass
class _Client:
    in_flight: int = 0
    subscriptions: list[bytes] = field(default_factory=list)


class Inspector(Relay):
    """A link that reads the MQTT packets on it, without TLS, and notes how far its clients go.

    With `like_aws`, a retained message reaches only a client that has subscribed to its very topic.
    """

    def __init__(self, port, like_aws=False):
        self.most_in_flight = self.largest_packet = self.withheld = 0
        self._like_aws, self._clients = like_aws, {}
        super().__init__(port)

    def _carry(self, source, sink, upward):
        client = self._clients.setdefault(source if upward else sink, _Client())
        with suppress(OSError, IndexError), source, source.makefile("rb") as stream:
            while head := stream.read(1):
                while len(head) == 1 or head[-1] & 128:
                    head += bytes([stream.read(1)[0]])
                body = stream.read(sum((byte & 127) << 7 * place for place, byte in enumerate(head[1:])))
                with self._lock:
                    passes = self._note(client, head, body, upward)
                if passes:
                    sink.sendall(head + body)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _note(self, client, head, body, upward):
        kind = head[0] >> 4
        client.in_flight += (upward and kind == PUBLISH) - (not upward and kind == PUBACK)
        self.most_in_flight = max(self.most_in_flight, client.in_flight)
        if upward:
            self.largest_packet = max(self.largest_packet, len(head + body))
            if kind == SUBSCRIBE:
                client.subscriptions.append(body[:-1])
        elif self._like_aws and kind == PUBLISH and head[0] & 1:
            topic = body[: 2 + int.from_bytes(body[:2])]
            if not any(subscription.endswith(topic) for subscription in client.subscriptions):
                self.withheld += 1
                return False
        return True
