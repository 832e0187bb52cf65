"""The station: source in, alerts out."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import cache
from typing import TYPE_CHECKING

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import IDLE_S, Item, Lost, Opened, Source
from panthoot_edge.common.logs import Throttle
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.protocol.messages import Detection, InputState
from panthoot_edge.station import machine, systemd
from panthoot_edge.station.active_models import Lineup
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.health.muffling import Muffling
from panthoot_edge.station.health.reporter import HealthReporter
from panthoot_edge.station.inputs import choose_source, note_working
from panthoot_edge.station.pipeline import Fixtures, Take, check_input
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock

if TYPE_CHECKING:
    from panthoot_edge.station.remote.handler import Orders

log = logging.getLogger(__name__)
BLOCKS_A_TICK = 4
CHORES_S = 30
STALLED_S = 12
STOPPING_FLUSH_S = 2


class Station:
    """`run` does the work on the calling thread; `stop` may be called from any other, or from a signal handler."""

    def __init__(
        self, lineup: Lineup, settings: StationSettings, source: Source | None = None, clock: Clock | None = None
    ) -> None:
        self.lineup, self.settings = lineup, settings
        self.on_block: Callable[[Block, dict[str, float]], None] | None = None
        self._source = source or choose_source(settings, lineup.highest_hz)
        self._clock = clock or Clock(trusted=settings.trust_clock)
        self._schedule = settings.listening_schedule()
        self._watchdog, self._throttle = systemd.Watchdog(), Throttle(log)
        self._take: Take | None = None
        self._orders: Orders | None = None
        self._why_missing: str | None = None
        self._idle_s = 0.0
        self._stop_at: float | None = None
        self._resting = self._clock_mended = False
        self._ticked_at = self._chores_at = time.monotonic()

    def stop(self) -> None:
        self._stop_at = self._stop_at or time.monotonic()

    def run(self) -> int:
        """Listen until the source ends or `stop` is called. Gives the number of messages that still wait."""
        with ExitStack() as stack:
            stack.enter_context(machine.sole_use(self.settings.state_dir, "station"))
            self._items = self._source.items()
            stack.callback(lambda: self._items.close())
            # A wrong input is refused before anything is recorded or sent.
            while (first := next(self._items, None)) is None and not self._stop_at:
                pass
            if isinstance(first, Opened):
                check_input(first, self.lineup.every_model, self.settings.channel)
            self._set_up(stack, replay=self._is_replay(first))
            try:
                self._listen(first)
            finally:
                self._wind_down()
            return self._journal.depth

    def _is_replay(self, first: Item) -> bool:
        return isinstance(first, Opened) and first.is_file and not (first.start or self.settings.start_time)

    def _set_up(self, stack: ExitStack, *, replay: bool) -> None:
        settings, tally = self.settings, Tally()
        clips = ClipStore(settings.state_dir, settings.clip_quota_mb)
        storage = stack.enter_context(closing(Storage(settings.state_dir, machine.hardware_id(), clips.drop_oldest)))
        self._journal = journal = Journal(storage, machine.boot_id())
        if journal.recall("synced_in_boot") == journal.boot:
            self._clock.trust()
        journal.end_interrupted()
        every_s = settings.connect_every_min and 60 * settings.connect_every_min
        self._sender = Sender(settings, settings.station, journal, every_s)
        reporter = Reporter(settings.station, journal, self._recorded, replay=replay)
        self._fixtures = Fixtures(settings, self.lineup, self._clock, reporter, clips, tally)
        self._effort = EffortLog(settings.station, journal, tally, self.lineup.in_use, replay=replay)
        self._health = HealthReporter(self._fixtures, journal, self._sender, self._effort)
        if settings.command_key:
            from panthoot_edge.station.remote.handler import Orders

            self._orders = Orders(self._fixtures, self._sender, self._effort)
            self._fixtures.rescue = self._rescue
            stack.callback(self._orders.stop)
        self._muffling = cache(self._muffling_of)
        self._mend_clock()
        self._sender.start()
        systemd.notify("READY=1")

    def _listen(self, item: Item) -> None:
        blocks = 0
        while True:
            if isinstance(item, Block) and self._take:
                self._idle_s = 0
                self._hear(self._take, item)
                if blocks % BLOCKS_A_TICK == 0:
                    self._tick()
                blocks += 1
            else:
                self._note(item)
                self._tick()
            if self._stop_at:
                return
            try:
                item = next(self._items)
            except StopIteration:
                return

    def _hear(self, take: Take, block: Block) -> None:
        if self._resting:
            take.pass_over(block.lost + len(block.samples))
            return
        take.hear(block)
        if self.on_block:
            self.on_block(block, take.scores)

    def _note(self, item: Item) -> None:
        if isinstance(item, Opened):
            check_input(item, self.lineup.every_model, self.settings.channel)
            self._take, self._why_missing = Take(item, self._fixtures, self._muffling(item.is_file)), None
            self._throttle.info(f"listening to {item.name} at {item.rate} Hz")
            if item.live:
                note_working(self.settings)
        elif isinstance(item, Lost):
            self._end_take()
            self._why_missing = item.reason
            self._throttle.warning(f"{item.reason}; waiting for it")
        self._idle_s = self._idle_s + IDLE_S if item is None else 0

    def _tick(self) -> None:
        """About once a second of audio, or of waiting for it."""
        self._mend_clock()
        take, wall = self._take, time.monotonic()
        now = take.now() if take else self._clock.now()
        if (not take or self._is_stalled) and not self._resting:
            self._fixtures.tally.deaf_s += wall - self._ticked_at
        self._ticked_at = wall
        if self._effort.tick(now):
            self._sender.wake()
        if self._orders:
            self._orders.upgrades.tick(take)
        # A clock that cannot be trusted cannot say when to rest.
        if (resting := now.synced and not self._schedule.is_on(now.utc)) != self._resting:
            self._change_rest(resting)
        if (state := self._input_state()) is not None:
            self._health.update(state, self._why_missing, self._take)
        if wall - self._chores_at >= CHORES_S:
            self._chores_at = wall
            self._journal.storage.try_card_soon()
            if self._take:
                self._take.note_progress()
        self._watchdog.feed()

    @property
    def _is_stalled(self) -> bool:
        """Only a pipe can be: other inputs are opened again when they fall silent."""
        return self._idle_s >= STALLED_S and self._take is not None

    def _input_state(self) -> InputState | None:
        """None while it is too early to say."""
        take = self._take
        if self._resting:
            return "resting"
        if self._is_stalled:
            return "missing"
        if take is None or not take.position_s:
            return "missing" if self._why_missing else None
        return take.check.fault or ("muffled" if take.muffling.muffled else "ok")

    def _change_rest(self, resting: bool) -> None:
        self._resting = resting
        log.info("resting, by the schedule" if resting else "listening again, by the schedule")
        if resting and (self._take is None or self._take.opened.live):  # a closed microphone draws less power
            self._end_take()
            self._items.close()
            self._items, self._why_missing = self._rest(), None
        elif resting and self._take:
            self._take.finish()

    def _rest(self) -> Generator[Item, None, None]:
        while self._resting:
            time.sleep(IDLE_S)
            yield None
        yield from self._source.items()

    def _rescue(self, reason: str) -> bool:
        if on_trial := bool(self._orders and self._orders.upgrades.on_trial):
            assert self._orders is not None
            self._orders.upgrades.roll_back(reason, self._take)
        return on_trial

    def _mend_clock(self) -> None:
        if not self._clock_mended and self._clock.synced:
            self._clock_mended, true_offset = True, self._clock.offset
            if self._journal.has_unset_times():
                self._effort.tell_true_offset(self._clock.now(), true_offset)
            if mended := self._journal.correct_clock(true_offset):
                log.info("the clock has been set, and the times of %d messages are corrected", mended)
                self._sender.wake()
            if not self.settings.trust_clock:
                self._journal.remember(synced_in_boot=self._journal.boot)

    def _muffling_of(self, is_file: bool) -> Muffling:
        """A file that is played to a station says nothing about its microphone."""
        if is_file:
            return Muffling(None, lambda _: None)
        return Muffling(self._journal.recall("band_levels"), lambda text: self._journal.remember(band_levels=text))

    def _recorded(self, message: Detection) -> None:
        if message.phase == "start":
            self._sender.alert(urgent=message.label in self.settings.urgent_labels)
        else:
            self._sender.wake()

    def _end_take(self) -> None:
        if self._take:
            self._take.close(hurry=self._stop_at is not None)
            self._take = None

    def _wind_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._mend_clock()
        take, state = self._take, self._input_state() or "missing"
        self._effort.tick(take.now() if take else self._clock.now())
        self._end_take()
        self._effort.close()
        self._health.update(state, self._why_missing, take, stopped=True)
        self._sender.flush(5, lambda: self._stop_at is not None and time.monotonic() > self._stop_at + STOPPING_FLUSH_S)
        self._sender.stop()
