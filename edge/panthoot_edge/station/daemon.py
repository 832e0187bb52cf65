"""The station: it puts the parts together, and passes each block of its input through them."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import TYPE_CHECKING

from panthoot_edge.audio.pace import BLOCK_S, Pace
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Item, Lost, Opened, Source
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.protocol.messages import QUARTER_S, Detection
from panthoot_edge.station import machine, systemd
from panthoot_edge.station.active_models import ActiveModels, check_input
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.clock_correction import ClockCorrection
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.health.muffling import Muffling
from panthoot_edge.station.health.reporter import HealthReporter, InputStatus
from panthoot_edge.station.inputs import Input, choose_source
from panthoot_edge.station.pipeline import ModelFailed, Pipeline
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock, Stamp

if TYPE_CHECKING:
    from panthoot_edge.station.remote.model_changes import ModelChanges

log = logging.getLogger(__name__)
LONGEST_SLEEP_S = 4
"""Commands, health and the schedule wait for this long at most."""
CHORES_S = 30
STOPPING_FLUSH_S = 2


class Station:
    """`run` does the work on the calling thread; `stop` may be called from any other, or from a signal handler."""

    def __init__(
        self,
        models: ActiveModels,
        settings: StationSettings,
        source: Source | None = None,
        clock: Clock | None = None,
        *,
        sends: bool = True,
    ) -> None:
        """Unless it `sends`, it never dials its broker."""
        self.models, self.settings, self._sends = models, settings, sends
        self.on_block: Callable[[Block, dict[str, float]], None] | None = None
        """With this, as for a meter, the station wakes for every block."""
        self.on_heard: Callable[[float], None] | None = None
        """Given the seconds of audio so far, each time that the station has dealt with some."""
        self._pace = Pace()
        self._input = Input(source or choose_source(settings, models.lowest_rate, self._pace), settings, self._pace)
        self._clock = clock or Clock(trusted=settings.trust_clock)
        self._schedule, self._watchdog, self._tally = settings.listening_schedule(), systemd.Watchdog(), Tally()
        self._pipeline: Pipeline | None = None
        self._changes: ModelChanges | None = None
        self._stop_at: float | None = None
        self._ticked_at = self._chores_at = time.monotonic()

    def stop(self) -> None:
        self._stop_at = self._stop_at or time.monotonic()
        self._pace.end()

    def run(self) -> int:
        """Listen until the source ends or `stop` is called. Gives the number of messages that still wait."""
        with ExitStack() as stack:
            stack.enter_context(machine.sole_use(self.settings.state_dir, "station"))
            stack.callback(self._input.close)
            # A wrong input is refused before anything is recorded or sent.
            while (first := next(self._input, None)) is None and not self._stop_at:
                pass
            if isinstance(first, Opened):
                check_input(first, self.models.every_model, self.settings.channel)
            is_replay = isinstance(first, Opened) and first.is_file and not (first.start or self.settings.start_time)
            self._set_up(stack, replay=is_replay)
            try:
                self._listen(first)
            finally:
                self._wind_down()
            return self._journal.depth

    def _set_up(self, stack: ExitStack, *, replay: bool) -> None:
        settings, models, clock, tally = self.settings, self.models, self._clock, self._tally
        clips = ClipStore(settings.state_dir, settings.clip_quota_mb)
        storage = stack.enter_context(closing(Storage(settings.state_dir, machine.hardware_id(), clips.drop_oldest)))
        self._journal = journal = Journal(storage, machine.boot_id())
        journal.end_interrupted()
        every_s = settings.connect_every_min and 60 * settings.connect_every_min
        self._sender = sender = Sender(settings, settings.station, journal, every_s)
        self._effort = effort = EffortLog(
            settings.station, journal, tally, models.in_use, replay=replay, shadows=models.in_shadow
        )
        self._correction = ClockCorrection(clock, journal, effort, remember=not settings.trust_clock)
        self._health = HealthReporter(
            settings, models, clock=clock, clips=clips, tally=tally, effort=effort, journal=journal, sender=sender
        )
        reporter = Reporter(settings.station, journal, self._recorded, replay=replay, is_shadow=models.is_shadow)
        self._new_pipeline = partial(
            Pipeline, settings=settings, models=models, clock=clock, reporter=reporter, clips=clips, tally=tally
        )
        self._muffling = cache(partial(_muffling, journal))
        if settings.command_key:
            from panthoot_edge.station.remote.handler import CommandHandler

            handler = CommandHandler(settings, models, clips=clips, tally=tally, effort=effort, sender=sender)
            self._changes = handler.model_changes
            stack.callback(handler.stop)
        self._correction.apply()
        Detection.model_rebuild()  # or the first alert would wait for it
        if self._sends:
            sender.start()
        systemd.notify("READY=1")

    def _listen(self, item: Item) -> None:
        while True:
            if isinstance(item, Block) and self._pipeline:
                self._hear(self._pipeline, item)
            else:
                self._note(item)
            self._tick()
            if self._stop_at:
                return
            self._set_pace()
            try:
                item = next(self._input)
            except StopIteration:
                return

    def _hear(self, pipeline: Pipeline, block: Block) -> None:
        if self._input.is_resting:
            pipeline.pass_over(block.lost + len(block.samples))
            return
        try:
            pipeline.hear(block)
        except ModelFailed as failure:
            if not (self._changes and self._changes.recover(str(failure), failure.model_id)):
                raise
            pipeline.follow_models()
        if self.on_block:
            self.on_block(block, pipeline.scores)
        if self.on_heard:
            self.on_heard(pipeline.position_s)

    def _set_pace(self) -> None:
        """Sleep until an event could first start or end, but not past a moment at which effort is summed up."""
        pace, pipeline = self._pace, self._pipeline
        if not pipeline or not pipeline.position_s:
            pace.least_s = pace.most_s = BLOCK_S
            return
        to_the_quarter_s = BLOCK_S * math.ceil((QUARTER_S - pipeline.now().utc % QUARTER_S) / BLOCK_S)
        flat_out = pipeline.opened.is_file and not self.settings.realtime
        if flat_out:
            most_s = 1 if self.settings.schedule else pipeline.bulk_s
        else:
            most_s = min(LONGEST_SLEEP_S, self.settings.health_interval_s)
        pace.most_s = min(most_s, to_the_quarter_s)
        pace.least_s = BLOCK_S if flat_out or self.on_block else min(pace.most_s, pipeline.may_sleep_s())

    def _note(self, item: Item) -> None:
        if isinstance(item, Opened):
            check_input(item, self.models.every_model, self.settings.channel)
            self._pipeline = self._new_pipeline(item, muffling=self._muffling(item.is_file))
        elif isinstance(item, Lost):
            self._end_pipeline()
        self._input.note(item)

    def _tick(self) -> None:
        """After each block, and each moment of waiting for one."""
        corrected, pipeline, wall, now = self._correction.apply(), self._pipeline, time.monotonic(), self._now()
        if (not pipeline or self._input.is_stalled) and not self._input.is_resting:
            self._tally.deaf_s += wall - self._ticked_at
        self._ticked_at = wall
        if self._effort.tick(now) or corrected:
            self._sender.wake()
        if self._changes:
            self._changes.tick(pipeline)
            if pipeline:
                pipeline.follow_models()
        # A clock that cannot be trusted cannot say when to rest.
        if (resting := now.synced and not self._schedule.is_on(now.utc)) != self._input.is_resting:
            self._change_rest(resting)
        if status := self._input_status():
            self._health.update(status)
        if wall - self._chores_at >= CHORES_S:
            self._chores_at = wall
            self._journal.storage.try_card_soon()
            if self._pipeline:
                self._pipeline.note_progress()
        self._watchdog.feed()

    def _now(self) -> Stamp:
        return self._pipeline.now() if self._pipeline else self._clock.now()

    def _input_status(self) -> InputStatus | None:
        """None while it is too early to say."""
        pipeline, why = self._pipeline, self._input.why_missing
        heard = (pipeline.check, pipeline.muffling) if pipeline else (None, None)
        if self._input.is_resting:
            return InputStatus("resting", why, *heard)
        if pipeline and self._input.is_stalled:
            return InputStatus("missing", why, *heard)
        if pipeline is None or not pipeline.position_s:
            return InputStatus("missing", why, *heard) if why else None
        return InputStatus(pipeline.check.fault or ("muffled" if pipeline.muffling.muffled else "ok"), why, *heard)

    def _change_rest(self, resting: bool) -> None:
        log.info("The station %s, by its schedule.", "is resting" if resting else "is listening again")
        self._input.is_resting = resting
        if resting and (self._pipeline is None or self._pipeline.opened.live):  # a closed microphone draws less power
            self._end_pipeline()
            self._input.close_while_resting()
        elif resting and self._pipeline:
            self._pipeline.finish()

    def _recorded(self, message: Detection) -> None:
        if message.phase == "start" and not message.shadow:
            self._sender.alert(urgent=message.label in self.settings.urgent_labels)
        else:
            self._sender.wake()

    def _end_pipeline(self) -> None:
        if self._pipeline:
            self._pipeline.close(hurry=self._stop_at is not None)
            self._pipeline = None

    def _wind_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._correction.apply()
        status = self._input_status() or InputStatus("missing")
        self._effort.tick(self._now())
        self._end_pipeline()
        self._effort.close()
        self._health.update(status, stopped=True)
        if self._sends:
            self._sender.flush(5, lambda: time.monotonic() > (self._stop_at or math.inf) + STOPPING_FLUSH_S)
            self._sender.stop()


def _muffling(journal: Journal, is_file: bool) -> Muffling:
    """A file that is played to a station says nothing about its microphone."""
    if is_file:
        return Muffling(None, lambda _: None)
    return Muffling(journal.recall("band_levels"), lambda text: journal.remember(band_levels=text))
