"""Sending signed commands from a terminal, and waiting a while for the answers."""

import queue
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from panthoot_edge.errors import PanthootError
from panthoot_edge.fleet.commands import Command, SendClip, SigningKey
from panthoot_edge.report.link import Acknowledged, Dialler, Identity, LinkError, News, Received
from panthoot_edge.report.messages import Reply, parse, topic
from panthoot_hub.settings import HubSettings

ANSWER_S = 60


@dataclass
class Outcome:
    command: Command
    reply: Reply | None = None
    clip: bytes | None = None


def send(
    settings: HubSettings, commands: Sequence[Command], wait_s: float, pieces: list[bytes] | None = None
) -> list[Outcome]:
    """When this returns, the broker holds every command, whether or not its station has answered."""
    key, news = SigningKey.read(settings.signing_key), queue.SimpleQueue[News]()
    outcomes = {command.station: Outcome(command) for command in commands}
    try:
        link = Dialler(settings).open(Identity(f"panthoot-{secrets.token_hex(7)}"), news.put)
    except LinkError as error:
        raise PanthootError(f"broker {settings.address}: {error}") from None

    def arrivals(seconds: float) -> Iterator[News]:
        until = time.monotonic() + seconds
        with suppress(queue.Empty):
            while not link.closed.is_set():
                item = news.get(timeout=max(0, until - time.monotonic()))
                if isinstance(item, Received):
                    link.ack(item.mid, item.qos)
                    _note(outcomes[item.topic.split("/")[1]], item)
                yield item

    try:
        for command in commands:
            kinds = [Reply.KIND, *([f"clip/{command.event}"] if isinstance(command, SendClip) else [])]
            link.subscribe([(topic(command.station, kind), 1) for kind in kinds])
            for name, payload in key.messages(command, pieces):
                link.publish(name, payload, qos=1, retain=True)
                answer = next((item for item in arrivals(ANSWER_S) if isinstance(item, Acknowledged)), None)
                if answer is None or answer.reason.is_failure:
                    raise PanthootError(f"the broker did not take {name}; use the hub's login, and try again")
        waiting = arrivals(wait_s)
        while not all(outcome.reply for outcome in outcomes.values()) and next(waiting, False) is not False:
            pass
    finally:
        link.hang_up(politely=True)
    return list(outcomes.values())


def _note(outcome: Outcome, message: Received) -> None:
    if "/clip/" in message.topic:
        outcome.clip = message.payload
        return
    with suppress(ValueError):
        if isinstance(reply := parse(message.topic, message.payload), Reply) and reply.number == outcome.command.number:
            outcome.reply = reply
