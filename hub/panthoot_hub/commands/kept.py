"""Commands stay in base camp's store until they are answered, since a broker may lose them."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from panthoot_edge.mqtt.link import Post, Received
from panthoot_edge.protocol import commands
from panthoot_edge.protocol.commands import Command, InstallModel, SigningKey
from panthoot_edge.protocol.messages import Reply, parse, topic
from panthoot_hub.commands.wording import words_for
from panthoot_hub.store.database import Store


@dataclass(frozen=True)
class Kept:
    command: Command
    payload: bytes
    restored: int = 0
    words: str = ""
    """What it asks, for people."""

    @property
    def post(self) -> Post:
        return Post(self.command.topic, self.payload, retain=True)

    @property
    def topics(self) -> list[str]:
        """Its own, and those of its pieces."""
        if isinstance(command := self.command, InstallModel):
            return [command.topic, *map(command.piece_topic, range(len(command.pieces)))]
        return [command.topic]


class KeptCommands:
    """For the hub and for `fleet`, which may use one store at the same time."""

    def __init__(self, store: Store, key: SigningKey | None) -> None:
        self._store, self._key = store, key

    def add(self, command: Command, pieces: Sequence[bytes] = (), words: str | None = None) -> Kept:
        """It takes the place of any older one on its subject."""
        assert self._key is not None
        kept = Kept(command, self._key.signed(command), words=words or words_for(command))
        with self._store.writing() as database:
            database.execute(
                "DELETE FROM commands WHERE station = ? AND subject = ?", (command.station, command.subject)
            )
            row = (command.station, command.number, command.subject, kept.payload, kept.words)
            query = "REPLACE INTO commands (station, number, subject, payload, words) VALUES (?, ?, ?, ?, ?)"
            database.execute(query, row)
            rows = ((commands.digest(piece), piece) for piece in pieces)
            database.executemany("INSERT OR IGNORE INTO model_pieces VALUES (?, ?)", rows)
            if isinstance(command, InstallModel):
                _drop_spare_pieces(database)
        return kept

    def waiting(self, station: str | None = None) -> list[Kept]:
        """The oldest first. Those that another fleet's key signed are left out."""
        query = "SELECT * FROM commands WHERE ?1 IS NULL OR station = ?1 ORDER BY number"
        found = []
        with self._store.reading() as database:
            for row in database.execute(query, (station,)):
                with suppress(ValueError):
                    if self._key:
                        commands.verified(row["payload"], self._key.public, row["station"], commands.COMMAND)
                    found.append(Kept(_command_in(row["payload"]), row["payload"], row["restored"], row["words"]))
        return found

    def posts(self, kept: Kept) -> Iterator[Post]:
        """All that the broker is to retain for a command, read only as it is needed."""
        if isinstance(command := kept.command, InstallModel):
            for index, name in enumerate(command.pieces):
                with self._store.reading() as database:
                    row = database.execute("SELECT content FROM model_pieces WHERE digest = ?", (name,)).fetchone()
                if row is None:  # it was answered meanwhile; the station will clear what has been sent
                    break
                yield Post(command.piece_topic(index), row["content"], retain=True)
        yield kept.post
        yield self.listing(command.station)

    def listing(self, station: str) -> Post:
        numbers = [kept.command.number for kept in self.waiting(station)][-commands.MOST_LISTED :]
        return Post(topic(station, commands.WAITING), commands.NUMBERS.dump_json(numbers), retain=True)

    def note_restored(self, command: Command) -> None:
        with self._store.writing() as database:
            query = "UPDATE commands SET restored = restored + 1 WHERE station = ? AND number = ?"
            database.execute(query, (command.station, command.number))

    def settle(self, station: str, number: int) -> bool:
        """Forget a command, and say whether it was kept."""
        with self._store.writing() as database:
            query = "DELETE FROM commands WHERE station = ? AND number = ? RETURNING subject"
            subjects = [subject for (subject,) in database.execute(query, (station, number)).fetchall()]
            if "model" in subjects:
                _drop_spare_pieces(database)
        return bool(subjects)


def reply_in(message: Received) -> Reply | None:
    with suppress(ValueError):
        if message.topic.split("/")[2:] == [Reply.KIND] and isinstance(
            reply := parse(message.topic, message.payload), Reply
        ):
            return reply
    return None


def cleared_by(message: Received) -> int | None:
    """The number of a command that this takes off the broker. A station does so when it is done with one."""
    kind, _, number = message.topic.split("/", 2)[2].partition("/")
    return (
        int(number) if kind == "command" and not message.payload and number.isdecimal() and len(number) < 17 else None
    )


def _command_in(payload: bytes) -> Command:
    return commands.COMMAND.validate_json(payload.partition(b"\n")[2])


def _drop_spare_pieces(database: sqlite3.Connection) -> None:
    models = (_command_in(payload) for (payload,) in database.execute("SELECT payload FROM commands").fetchall())
    needed = {name for model in models if isinstance(model, InstallModel) for name in model.pieces}
    spare = {name for (name,) in database.execute("SELECT digest FROM model_pieces")} - needed
    database.executemany("DELETE FROM model_pieces WHERE digest = ?", [(name,) for name in spare])
