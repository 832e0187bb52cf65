"""Fetching a pushed model from the broker, one piece at a time. The pieces on the card are not fetched again."""

import shutil
from collections.abc import Callable
from pathlib import Path

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.private import private_folder
from panthoot_edge.mqtt.link import Received
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.protocol.commands import InstallModel, digest


class Download:
    def __init__(self, command: InstallModel, folder: Path, sender: Sender, take: Callable[[Received], None]) -> None:
        """`take` is given each piece on the sender's thread, and is to pass it to `advance` on another."""
        self.command, self._folder, self._sender, self._take = command, folder, sender, take
        self._index = 0

    @property
    def is_whole(self) -> bool:
        return self._index == len(self.command.pieces)

    def advance(self, piece: Received | None = None) -> bytes | None:
        """Keep a piece, and ask for the next. Gives the model once it is whole."""
        names = self.command.pieces
        if piece:
            if self.is_whole or piece.topic != self.command.piece_topic(self._index):
                return None
            self.stop()
            if digest(piece.payload) != names[self._index]:
                raise PanthootError("a piece of the model arrived damaged; send it again")
            private_folder(self._folder)
            write_durably(self._folder / names[self._index], piece.payload)
        while not self.is_whole and self._has(names[self._index]):
            self._index += 1
        if self.is_whole:
            return b"".join((self._folder / name).read_bytes() for name in names)
        self._sender.follow(self.command.piece_topic(self._index), self._take)
        return None

    def stop(self) -> None:
        self._sender.unfollow(self.command.piece_topic(self._index))

    def discard(self) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _has(self, name: str) -> bool:
        return (path := self._folder / name).exists() and digest(path.read_bytes()) == name
