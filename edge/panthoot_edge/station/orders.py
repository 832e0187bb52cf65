"""Hearing and carrying out what base camp asks, on a thread of its own."""

import logging
import queue
import shutil
import threading
from contextlib import suppress

from panthoot_edge.detect.model import Model
from panthoot_edge.errors import PanthootError
from panthoot_edge.files import write_durably
from panthoot_edge.fleet.commands import Command, InstallModel, SendClip, SetThreshold, digest, verified
from panthoot_edge.logs import Throttle
from panthoot_edge.report.link import Received
from panthoot_edge.report.messages import Reply, topic
from panthoot_edge.report.sender import Sender
from panthoot_edge.station.doctor import TOO_BUSY, share_of_a_core
from panthoot_edge.station.effort import EffortLog
from panthoot_edge.station.standing_orders import OrderBook
from panthoot_edge.station.take import Fixtures
from panthoot_edge.station.upgrades import Change, Upgrades

log = logging.getLogger(__name__)
QUEUED = 1000


class Orders:
    def __init__(self, fixtures: Fixtures, sender: Sender, effort: EffortLog) -> None:
        self._fixtures, self._settings, self._sender = fixtures, fixtures.settings, sender
        self._book = OrderBook(self._settings.state_dir)
        self._incoming = self._settings.state_dir / "incoming"
        self._messages = queue.Queue[Received | None](QUEUED)
        self._download: InstallModel | None = None
        self._clips_to_come: dict[int, SendClip] = {}
        self._throttle = Throttle(log)
        self.upgrades = Upgrades(fixtures.lineup, self._book, fixtures.tally, effort, self._reply)
        sender.follow(topic(self._settings.station, "command/+"), self._enqueue)
        threading.Thread(target=self._run, name="orders", daemon=True).start()

    def stop(self) -> None:
        self._enqueue(None)
        self.upgrades.stop()

    def _enqueue(self, message: Received | None) -> None:
        with suppress(queue.Full):  # retained messages come again with the next connection
            self._messages.put_nowait(message)

    def _run(self) -> None:
        while True:
            try:
                if (message := self._messages.get(timeout=0.5 if self._clips_to_come else None)) is None:
                    return
                self._take(message)
            except queue.Empty:
                for command in list(self._clips_to_come.values()):
                    self._obey(self._clips_to_come.pop(command.number))
            except Exception:
                self._throttle.warning("a command failed unexpectedly", exc_info=True)

    def _take(self, message: Received) -> None:
        if not message.payload:
            return
        if message.topic.split("/")[2] == "piece":
            if self._download:
                self._obey(self._download, message)
            return
        try:
            self._obey(verified(message.payload, str(self._settings.command_key), self._settings.station))
        except ValueError as error:
            self._throttle.warning(f"a command is ignored: {error}")

    def _obey(self, command: Command, piece: Received | None = None) -> None:
        if not self._book.is_new(command.subject, command.number):
            self._throttle.warning("a command is ignored: it has been obeyed or superseded already")
            self._clear(command)
            return
        try:
            if isinstance(command, InstallModel):
                if not self._is_complete(command, piece):
                    return
            elif isinstance(command, SendClip) and command.event in self._fixtures.clips.coming:
                self._clips_to_come[command.number] = command
                return
            self._book.note_obeyed(command.subject, command.number)
            self._carry_out(command)
        except (PanthootError, OSError) as error:
            self._reply(command.number, False, getattr(error, "strerror", None) or str(error), command)
        self._clear(command)

    def _carry_out(self, command: Command) -> None:
        if isinstance(command, SetThreshold):
            self.upgrades.propose(Change(command.number, thresholds={command.label: command.threshold}))
        elif isinstance(command, SendClip):
            if not (path := self._fixtures.clips.folder / f"{command.event}.flac").is_file():
                raise PanthootError(
                    "there is no such clip: it was private, never kept, or has made room for newer ones"
                )
            self._sender.post(topic(command.station, f"clip/{command.event}"), path.read_bytes())
            self._reply(command.number, True, "the clip is sent", command)
        else:
            model = Model(b"".join((self._incoming / name).read_bytes() for name in command.pieces), "the new model")
            if (share := share_of_a_core(model)) > TOO_BUSY:
                raise PanthootError(f"the new model is too slow for this station: it needs {share:.0%} of a core")
            write_durably(self._book.model_path(model.id), model.content)
            self.upgrades.propose(Change(command.number, model, command.replaces))

    def _is_complete(self, command: InstallModel, piece: Received | None) -> bool:
        """Keep a piece, and ask for the next. Those on the disk are not fetched again."""
        if self._download and self._download.number != command.number:
            older, command = sorted((self._download, command), key=lambda own: own.number)
            self._clear(older, keep_pieces=True)
        self._download = command
        missing = [index for index, name in enumerate(command.pieces) if not (self._incoming / name).exists()]
        if missing and piece and piece.topic == command.piece_topic(missing[0]):
            self._sender.unfollow(piece.topic)
            if digest(piece.payload) != (name := command.pieces[missing[0]]):
                raise PanthootError("a piece of the model arrived damaged; send it again")
            write_durably(self._incoming / name, piece.payload)
            missing = [index for index in missing if command.pieces[index] != name]
        if missing:
            self._sender.follow(command.piece_topic(missing[0]), self._enqueue)
        return not missing

    def _clear(self, command: Command, *, keep_pieces: bool = False) -> None:
        self._sender.post(command.topic, b"", retain=True)
        if isinstance(command, InstallModel):
            for index in range(len(command.pieces)):
                self._sender.unfollow(command.piece_topic(index))
                self._sender.post(command.piece_topic(index), b"", retain=True)
            if command == self._download and not keep_pieces:
                self._download = None
                shutil.rmtree(self._incoming, ignore_errors=True)

    def _reply(self, number: int, done: bool, text: str, command: Command | None = None) -> None:
        log.info("command %d: %s", number, text)
        event = command.event if isinstance(command, SendClip) else None
        reply = Reply(station=self._settings.station, number=number, done=done, text=text[:1000], event=event)
        self._sender.post(topic(reply.station, Reply.KIND), reply.payload().encode())
