"""Sending signed commands from a terminal, and waiting a while for the answers."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.mqtt.dialler import Dialler
from panthoot_edge.mqtt.link import Identity, Link, LinkError, Post, Received, refusal_of
from panthoot_edge.protocol.commands import WAITING, Command, SendClip, SigningKey
from panthoot_edge.protocol.messages import Health, Reply, topic
from panthoot_edge.protocol.pieces import piece_topic
from panthoot_hub.commands.kept import Kept, KeptCommands, cleared_by, reply_in
from panthoot_hub.commands.roll import Roll, read_roll
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import transfers
from panthoot_hub.store.database import Store

ANSWER_S, HEALTH_S, QUIET_S = 60, 5, 0.7
BY_NAME = 20


class NoBroker(PanthootError):
    pass


@dataclass
class Outcome:
    command: Command
    words: str
    reply: Reply | None = None
    clip: bytes | None = None
    cleared: bool = False
    """The station has taken it off the broker. One of the first release may do so without a word."""


class Commander:
    """When a method returns, the broker and the store hold every command that has no answer yet."""

    def __init__(self, link: Link, store: Store, key: SigningKey | None, roll: Roll) -> None:
        self.link, self.kept, self.store, self.roll = link, KeptCommands(store, key), store, roll
        self._reported: set[str] = set()
        self._outcomes: dict[tuple[str, int], Outcome] = {}
        self._followed: set[str] = set()
        self._piece_at = self._heard_at = 0.0

    def send(
        self, commands: Sequence[Command], wait_s: float, pieces: Sequence[bytes] = (), words: str | None = None
    ) -> list[Outcome]:
        return self._deliver([self.kept.add(command, pieces, words) for command in commands], wait_s, new=True)

    def look_up(self, stations: Sequence[str] | None = None) -> None:
        """Put in `roll` what the broker retains of these stations, or of all. Nothing marks the end of that."""
        for name in ["+"] if stations is None or len(stations) > BY_NAME else stations:
            self._subscribe(topic(name, Health.KIND), topic(name, "status"))
        self._publish(iter(()))
        self._heard_at = time.monotonic()
        while not (stations and set(stations) <= self._reported) and not self.link.closed.is_set():
            if (left_s := self._heard_at + QUIET_S - time.monotonic()) <= 0:
                break
            self.link.receive(left_s, self._take)

    def await_health(self, is_fresh: Callable[[], bool]) -> None:
        """A station reports a change a moment after it has answered, and the next command will rest on that report."""
        until = time.monotonic() + HEALTH_S
        while not is_fresh() and not self.link.closed.is_set() and (left_s := until - time.monotonic()) > 0:
            self.link.receive(left_s, self._take)

    def send_again(self, wait_s: float) -> list[Outcome]:
        return self._deliver(self.kept.waiting(), wait_s, new=False)

    def fetch(self, station: str, event: str, wait_s: float) -> Outcome:
        """Only what the store lacks of the clip is asked for. The wait begins anew with each piece."""
        for tries in range(transfers.TRIES + 1):
            with self.store.writing() as database:
                command = transfers.request(database, station, event, time.time(), tries)
            (outcome,) = self.send([command], wait_s)
            if outcome.clip or not (outcome.reply and outcome.reply.done):
                return outcome
        raise PanthootError(f"parts of the clip were lost {tries + 1} times; run this again to fetch the rest")

    def withdraw(self, kept: Kept) -> None:
        self.kept.settle(kept.command.station, kept.command.number)
        self._publish(
            iter([*(Post(name, retain=True) for name in kept.topics), self.kept.listing(kept.command.station)])
        )

    def _deliver(self, all_kept: list[Kept], wait_s: float, *, new: bool) -> list[Outcome]:
        self._outcomes = {
            (kept.command.station, kept.command.number): Outcome(kept.command, kept.words) for kept in all_kept
        }
        for index, kept in enumerate(all_kept):
            self._follow(kept.command, *[] if new else [kept.command.topic])
            try:
                self._publish(self.kept.posts(kept))
            except BaseException:
                for unsent in all_kept[index:] if new else ():  # nobody expects a command that failed to act later
                    self.kept.settle(unsent.command.station, unsent.command.number)
                raise
        began, outcomes = time.monotonic(), list(self._outcomes.values())
        while not (all(own.reply or own.cleared for own in outcomes) or self.link.closed.is_set()):
            if (left_s := max(began, self._piece_at) + wait_s - time.monotonic()) <= 0:
                break
            self.link.receive(left_s, self._take)
        with suppress(PanthootError):
            self._publish(self.kept.listing(own.command.station) for own in outcomes if own.reply or own.cleared)
        return outcomes

    def _follow(self, command: Command, *more: str) -> None:
        names = {topic(command.station, Reply.KIND), *more}
        if isinstance(command, SendClip):
            names |= {topic(command.station, f"clip/{command.event}"), piece_topic(command.station, command.event)}
        self._subscribe(*names)

    def _subscribe(self, *names: str) -> None:
        for name in set(names) - self._followed:
            self.link.follow(name)
        self._followed.update(names)

    def _publish(self, posts: Iterator[Post]) -> None:
        def check(post: Post, reason: ReasonCode) -> None:
            # Only brokers of another kind need the list, so an ACL that lacks it is no fault.
            if reason.is_failure and not post.topic.endswith(f"/{WAITING}"):
                raise PanthootError(f"{refusal_of(post.topic, reason)}, and use the hub's login")

        while not (self.link.send_from(posts, check) and self.link.is_idle):
            if self.link.closed.is_set() or time.monotonic() - self.link.active_at > ANSWER_S:
                raise PanthootError("the connection to the broker broke before it had the command; try again")
            self.link.receive(1, self._take)

    def _take(self, messages: list[Received]) -> None:
        for message in messages:
            _, station, kind, *_ = message.topic.split("/")
            if kind in (Health.KIND, "status"):
                self._heard_at = time.monotonic() if message.retained else self._heard_at
                if self.roll.note(message):
                    self._reported.add(station)
            elif reply := reply_in(message):
                with self.store.writing() as database:
                    transfers.note_reply(database, reply, time.time())
                self.kept.settle(station, reply.number)
                if outcome := self._outcomes.get((station, reply.number)):
                    outcome.reply = reply
            elif (number := cleared_by(message)) and (outcome := self._outcomes.get((station, number))):
                self.kept.settle(station, number)
                outcome.cleared = True
            for outcome in self._outcomes.values():
                if isinstance(command := outcome.command, SendClip) and command.station == station:
                    self._take_clip(outcome, command, message)

    def _take_clip(self, outcome: Outcome, command: SendClip, message: Received) -> None:
        if message.topic == topic(command.station, f"clip/{command.event}"):
            outcome.clip = message.payload
            with self.store.writing() as database:
                transfers.forget(database, command.station, command.event)
        elif message.topic == piece_topic(command.station, command.event):
            self._piece_at = time.monotonic()
            with suppress(ValueError), self.store.writing() as database:
                flac = transfers.add_piece(database, command.station, command.event, message.payload, time.time())
                outcome.clip = outcome.clip or flac


@contextmanager
def commanding(settings: HubSettings, *, signs: bool = True) -> Iterator[Commander]:
    key = SigningKey.read(settings.signing_key) if signs or settings.signing_key else None
    with ExitStack() as stack:
        try:
            link = Dialler(settings).open(Identity(f"panthoot-{secrets.token_hex(7)}"))
            stack.callback(link.hang_up, politely=True)
            store = stack.enter_context(closing(Store(settings.state_dir)))
        except LinkError as error:
            raise NoBroker(f"broker {settings.address}: {error}") from None
        except OSError as error:
            raise PanthootError(
                f"cannot keep commands in {settings.state_dir} ({error.strerror}); "
                "run this as the hub's user, or give another --state-dir"
            ) from None
        yield Commander(link, store, key, read_roll(store, settings))
