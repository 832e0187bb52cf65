"""Hearing and carrying out what base camp asks, on a thread of its own.

A command is on the card from when it is taken until it is answered, and a restart goes on with it.
"""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.logs import Throttle
from panthoot_edge.common.private import private_folder
from panthoot_edge.detect.model import Model
from panthoot_edge.mqtt.link import Received
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.mqtt.upload import Upload
from panthoot_edge.protocol import commands
from panthoot_edge.protocol.commands import Command, InstallModel, SendClip, SetThreshold, verified
from panthoot_edge.protocol.messages import LIMIT_BYTES, Reply, Resend, topic
from panthoot_edge.protocol.pieces import piece_topic
from panthoot_edge.station.active_models import TOO_BUSY, ActiveModels, share_of_a_core
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.remote.command_log import Answer, CommandLog
from panthoot_edge.station.remote.download import Download
from panthoot_edge.station.remote.model_changes import Change, ModelChanges
from panthoot_edge.station.settings import StationSettings

log = logging.getLogger(__name__)
QUEUED = 1000
LOADINGS = 3
"""A model that takes the station down while it is loaded is given up after so many tries."""
SUPERSEDED = "a later command has taken its place"
TOO_OLD = "the station has had a later command on that subject; if there was none, check base camp's clock"


class CommandHandler:
    def __init__(
        self,
        settings: StationSettings,
        models: ActiveModels,
        *,
        clips: ClipStore,
        tally: Tally,
        effort: EffortLog,
        sender: Sender,
    ) -> None:
        self._settings, self._models, self._clips, self._sender = settings, models, clips, sender
        self._log = CommandLog(self._settings.state_dir)
        self._work = queue.SimpleQueue[Callable[[], None] | None]()
        self._download: Download | None = None
        self._uploads: dict[int, Upload] = {}
        self._clips_to_come: dict[int, SendClip] = {}
        self._listed: set[str] = set()
        self._throttle = Throttle(log)
        self.model_changes = ModelChanges(models, self._log, tally, effort, self._finish)
        for _, unfinished in sorted(self._log.state.unfinished.items()):
            self._work.put(partial(self._carry_out, unfinished.command))
        sender.resender.verify = self._verified_request
        sender.follow(topic(self._settings.station, "command/+"), self._queued(self._take))
        sender.follow(topic(self._settings.station, commands.WAITING), self._queued(self._look_for))
        self._thread = threading.Thread(target=self._run, name="commands", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._work.put(None)
        self._thread.join(0.5)
        self.model_changes.stop()

    def _queued(self, take: Callable[[Received], None]) -> Callable[[Received], None]:
        def put(message: Received) -> None:
            if message.payload and self._work.qsize() < QUEUED:  # retained ones come again with the next connection
                self._work.put(partial(take, message))

        return put

    def _run(self) -> None:
        while True:
            try:
                if (work := self._work.get(timeout=0.5 if self._clips_to_come else None)) is None:
                    return
                work()
            except queue.Empty:
                while self._clips_to_come:
                    self._work.put(partial(self._carry_out, self._clips_to_come.popitem()[1]))
            except Exception:
                self._throttle.warning("a command failed unexpectedly", exc_info=True)

    def _verified_request(self, payload: bytes) -> Resend:
        request = verified(payload, str(self._settings.command_key), self._settings.station, commands.SEND_AGAIN)
        if not self._log.note_request(request.number):
            raise ValueError("it has been granted already")
        return request

    def _look_for(self, listing: Received) -> None:
        """Subscribe by name to the listed commands that the wildcard has not brought."""
        state, listed = self._log.state, set[str]()
        with suppress(ValueError):
            numbers = commands.NUMBERS.validate_json(listing.payload[:LIMIT_BYTES])[: commands.MOST_LISTED]
            listed = {
                topic(self._settings.station, f"command/{number}")
                for number in numbers
                if number not in state.unfinished and (listing.retained or number not in state.answers)
            }
        for name in self._listed - listed:
            self._sender.unfollow(name)
        for name in sorted(listed):
            self._sender.follow(name, self._queued(self._take))
        self._listed = listed

    def _take(self, message: Received) -> None:
        settings = self._settings
        try:
            command = verified(message.payload, str(settings.command_key), settings.station, commands.COMMAND)
        except ValueError as error:
            self._throttle.warning(f"a command is ignored: {error}")
            return
        self._sender.unfollow(command.topic)
        state = self._log.state
        if command.number in state.unfinished:
            return
        if not self._log.is_new(command.subject, command.number):
            text = "the station cannot read its orders.json" if self._log.damaged else TOO_OLD
            self._reply(command.number, state.answers.get(command.number, Answer(done=False, text=text)), command)
            return
        try:
            self._log.note_taken(command)
        except OSError as error:
            self._reply(command.number, Answer(done=False, text=error.strerror or str(error)), command)
            return
        self._carry_out(command)

    def _carry_out(self, command: Command, piece: Received | None = None) -> None:
        if command.number not in self._log.state.unfinished:
            return
        try:
            if isinstance(command, SendClip):
                self._send_clip(command)
            elif isinstance(command, InstallModel):
                self._install(command, piece)
            else:
                if not isinstance(command, SetThreshold):
                    self._give_up(self._download)
                self.model_changes.propose(Change(command))
        except (PanthootError, OSError) as error:
            self._finish(command.number, False, getattr(error, "strerror", None) or str(error))

    def _send_clip(self, command: SendClip) -> None:
        number, unfinished = command.number, self._log.state.unfinished
        for older in (own.command for own in unfinished.values()):
            if older.subject == command.subject and older.number < number:
                self._finish(older.number, False, SUPERSEDED)
        if command.event in self._clips.coming:
            self._clips_to_come[number] = command
            return
        path = self._clips.to_send(command.event, keep_speech=self._settings.keep_speech)

        def note(sent_bytes: int) -> None:
            with suppress(OSError):
                self._log.note_progress(number, sent_bytes=sent_bytes)

        on_topic, sent = piece_topic(command.station, command.event), unfinished[number].sent_bytes
        self._uploads[number] = upload = Upload(
            on_topic, path, command.missing, sent, note, partial(self._finish, number)
        )
        self._sender.upload(upload)

    def _install(self, command: InstallModel, piece: Received | None) -> None:
        older = download = self._download
        if download is None or download.command != command:
            if piece:
                return
            take = self._queued(partial(self._carry_out, command))
            self._download = download = Download(command, self._settings.state_dir / "incoming", self._sender, take)
            self._give_up(older)
        if (content := download.advance(piece)) is None:
            return
        if (loadings := self._log.state.unfinished[command.number].loadings) >= LOADINGS:
            raise PanthootError(f"the station went down {LOADINGS} times while it loaded the new model")
        self._log.note_progress(command.number, loadings=loadings + 1)
        model = Model(content, "the new model")
        beside = self._models.detectors if command.role else ()
        if (share := sum(map(share_of_a_core, {own.id: own for own in (*beside, model)}.values()))) > TOO_BUSY:
            who = "with the others it needs" if beside else "it needs"
            raise PanthootError(f"the new model is too slow for this station: {who} {share:.0%} of a core")
        private_folder(self._log.models_folder)
        self._log.note_progress(command.number, loadings=0)
        write_durably(self._log.model_path(model.id), model.content)
        self.model_changes.propose(Change(command, model))

    def _give_up(self, download: Download | None) -> None:
        if download and not download.is_whole:
            download.stop()
            self._finish(download.command.number, False, SUPERSEDED)

    def _finish(self, number: int, done: bool, text: str) -> None:
        """For any thread."""
        log.info("command %d: %s", number, text)
        command = self._log.note_answer(number, answer := Answer(done=done, text=text[:1000]))
        if upload := self._uploads.pop(number, None):
            upload.is_over = True
        self._work.put(partial(self._end_download, number))
        self._reply(number, answer, command)

    def _end_download(self, number: int) -> None:
        if self._download and self._download.command.number == number:
            self._download.discard()
            self._download = None

    def _reply(self, number: int, answer: Answer, command: Command | None) -> None:
        """The command is cleared last, so that until all is done the broker brings it again."""
        # The later command speaks for the clip.
        event = command.event if isinstance(command, SendClip) and answer.text not in (SUPERSEDED, TOO_OLD) else None
        reply = Reply(station=self._settings.station, number=number, done=answer.done, text=answer.text, event=event)
        self._sender.post(topic(reply.station, Reply.KIND), reply.payload().encode())
        if isinstance(command, InstallModel):
            for index in range(len(command.pieces)):
                self._sender.post(command.piece_topic(index), b"", retain=True)
        if command:
            self._sender.post(command.topic, b"", retain=True)
