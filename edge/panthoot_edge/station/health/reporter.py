"""Is the station really listening?"""

import logging
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from panthoot_edge import __version__
from panthoot_edge.common.logs import Throttle
from panthoot_edge.journal.journal import Journal
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.protocol.messages import Detection, Health, InputState, topic
from panthoot_edge.station import machine
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.health.home_assistant import discovery
from panthoot_edge.station.health.muffling import Muffling
from panthoot_edge.station.health.signal_check import SignalCheck
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock

log = logging.getLogger(__name__)
QUICK_CHANGES = 20
"""In one interval. A state that flaps beyond this waits for the periodic message."""
LOW_DISK_MB = 50
DISK_EVERY_S = 20
PROBLEMS = {
    "silent": "the input gives no signal",
    "clipping": "the input is clipping",
    "muffled": "the input is much duller than usual: is the microphone wet or blocked?",
}


class InputStatus(NamedTuple):
    state: InputState
    why_missing: str | None = None
    check: SignalCheck | None = None
    muffling: Muffling | None = None

    @property
    def is_hearing(self) -> bool:
        return bool(self.check and self.check.is_hearing)


class HealthReporter:
    """Publishes at intervals, and at once when something changes."""

    def __init__(
        self,
        settings: StationSettings,
        models: ActiveModels,
        *,
        clock: Clock,
        clips: ClipStore,
        tally: Tally,
        effort: EffortLog,
        journal: Journal,
        sender: Sender,
    ) -> None:
        self._settings, self._models, self._clock, self._clips = settings, models, clock, clips
        self._tally, self._effort, self._journal, self._sender = tally, effort, journal, sender
        self._began = time.monotonic()
        self._due_at, self._changes_left = 0.0, QUICK_CHANGES
        self._told: object = None
        self._announced = -1
        self._free: tuple[float, int | None] = 0, None
        self._dropped_s, self._dropped_at = 0.0, -float("inf")
        self._throttle = Throttle(log)

    def update(self, status: InputStatus, *, stopped: bool = False) -> None:
        state, now = status.state, time.monotonic()
        if self._tally.dropped_s > self._dropped_s:
            self._dropped_s, self._dropped_at = self._tally.dropped_s, now
        storage_problem, free_mb = self._journal.storage.problem, self._free_mb(now)
        problems = [
            (status.why_missing or "no audio is arriving") if state == "missing" else PROBLEMS.get(state),
            now - self._dropped_at < self._settings.health_interval_s and "audio is being dropped",
            storage_problem and f"the journal is in memory, because the disk cannot be written ({storage_problem})",
            self._clips.problem,
            free_mb is not None and free_mb < LOW_DISK_MB and "the disk is nearly full",
        ]
        news = (
            state,
            stopped,
            status.is_hearing,
            problems,
            self._clock.synced,
            self._models.revision,
            self._models.on_trial,
        )
        if now >= self._due_at:
            self._due_at, self._changes_left = now + self._settings.health_interval_s, QUICK_CHANGES
        elif news != self._told and (self._changes_left or stopped):
            self._changes_left -= 1
        else:
            return
        if state in PROBLEMS:
            self._throttle.warning(PROBLEMS[state])
        self._told = news
        if self._settings.home_assistant and self._announced != self._models.revision:
            self._announced = self._models.revision
            for name, payload in discovery(self._settings.station, self._models.labels):
                self._sender.retain(name, partial(str, payload))
        health = self._health(status, [problem for problem in problems if isinstance(problem, str)], stopped)
        self._sender.retain(topic(health.station, Health.KIND), lambda: self._with_the_link(health))

    def _health(self, status: InputStatus, problems: list[str], stopped: bool) -> Health:
        state, settings, now = status.state, self._settings, self._clock.now()
        return Health(
            station=settings.station,
            time=datetime.fromtimestamp(now.utc, UTC),
            clock_synced=now.synced,
            listening=state not in ("resting", "missing") and not stopped and status.is_hearing,
            stopped=stopped,
            replay=self._effort.replay or None,
            input=state,
            problems=problems,
            level_db=status.check.level_db if status.check else None,
            band_levels_db=status.muffling.band_levels_db if status.muffling else None,
            **self._tally.since(Tally()),
            effort=self._effort.so_far(),
            uptime_s=round(time.monotonic() - self._began),
            interval_s=max(settings.health_interval_s, 60 * (settings.connect_every_min or 0)),
            sleeps=settings.connect_every_min is not None,
            disk_free_mb=self._free[1],
            clips_mb=round(self._clips.bytes / 1e6, 1),
            cpu_load=machine.cpu_load(),
            cpu_temperature_c=machine.cpu_temperature_c(),
            battery_percent=machine.battery_percent(),
            **self._models.for_health(),
            version=__version__,
        )

    def _free_mb(self, now: float) -> int | None:
        if now >= min(self._free[0] + DISK_EVERY_S, self._due_at):
            self._free = now, None
            with suppress(OSError):
                self._free = now, shutil.disk_usage(self._settings.state_dir).free // 10**6
        return self._free[1]

    def _with_the_link(self, health: Health) -> str:
        """These are filled in at the moment of sending, which may be days later."""
        counts = self._journal.counts()
        problems = [
            *health.problems,
            *([f"the outbox gave up {counts.discarded} messages"] if counts.discarded else []),
        ]
        link = {"outbox": self._journal.depth, "mqtt": self._sender.protocol, "problems": problems}
        oldest = self._journal.waiting(topic(health.station, Detection.KIND), 1)
        until = Detection.model_validate_json(oldest[0].payload).start if oldest else health.time
        return health.model_copy(
            update=vars(counts) | link | {"sent_until": until if link["outbox"] else None}
        ).payload()
