"""Is the station really listening?"""

import logging
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from panthoot_edge import __version__
from panthoot_edge.common.logs import Throttle
from panthoot_edge.journal.journal import Journal
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.protocol.messages import Detection, Health, InputState, topic
from panthoot_edge.station import machine
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.health.home_assistant import discovery
from panthoot_edge.station.pipeline import Fixtures, Take

log = logging.getLogger(__name__)
QUICK_CHANGES = 20
"""In one interval. A state that flaps beyond this waits for the periodic message."""
LOW_DISK_MB = 50
PROBLEMS = {
    "silent": "the input gives no signal",
    "clipping": "the input is clipping",
    "muffled": "the input is much duller than usual: is the microphone wet or blocked?",
}


class HealthReporter:
    """Publishes at intervals, and at once when something changes."""

    def __init__(self, fixtures: Fixtures, journal: Journal, sender: Sender, effort: EffortLog) -> None:
        self._fixtures, self._journal, self._sender, self._effort = fixtures, journal, sender, effort
        self._began = time.monotonic()
        self._due_at, self._changes_left = 0.0, QUICK_CHANGES
        self._told: object = None
        self._announced = -1
        self._dropped_s, self._dropped_at = 0.0, -float("inf")
        self._throttle = Throttle(log)

    def update(self, state: InputState, why_missing: str | None, take: Take | None, *, stopped: bool = False) -> None:
        fixtures, now = self._fixtures, time.monotonic()
        if fixtures.tally.dropped_s > self._dropped_s:
            self._dropped_s, self._dropped_at = fixtures.tally.dropped_s, now
        storage_problem, free_mb = self._journal.storage.problem, self._free_mb()
        problems = [
            (why_missing or "no audio is arriving") if state == "missing" else PROBLEMS.get(state),
            now - self._dropped_at < fixtures.settings.health_interval_s and "audio is being dropped",
            storage_problem and f"the journal is in memory, because the disk cannot be written ({storage_problem})",
            fixtures.clips.problem,
            free_mb is not None and free_mb < LOW_DISK_MB and "the disk is nearly full",
        ]
        news = (
            state,
            stopped,
            take and take.check.is_hearing,
            problems,
            fixtures.clock.synced,
            fixtures.lineup.revision,
        )
        if now >= self._due_at:
            self._due_at, self._changes_left = now + fixtures.settings.health_interval_s, QUICK_CHANGES
        elif news != self._told and (self._changes_left or stopped):
            self._changes_left -= 1
        else:
            return
        if state in PROBLEMS:
            self._throttle.warning(PROBLEMS[state])
        self._told = news
        if fixtures.settings.home_assistant and self._announced != fixtures.lineup.revision:
            self._announced = fixtures.lineup.revision
            for name, payload in discovery(fixtures.settings.station, fixtures.lineup.labels):
                self._sender.retain(name, partial(str, payload))
        health = self._health(state, [problem for problem in problems if isinstance(problem, str)], take, stopped)
        self._sender.retain(topic(health.station, Health.KIND), lambda: self._with_the_link(health))

    def _health(self, state: InputState, problems: list[str], take: Take | None, stopped: bool) -> Health:
        fixtures, settings, now = self._fixtures, self._fixtures.settings, self._fixtures.clock.now()
        return Health(
            station=settings.station,
            time=datetime.fromtimestamp(now.utc, UTC),
            clock_synced=now.synced,
            listening=state not in ("resting", "missing") and not stopped and bool(take and take.check.is_hearing),
            stopped=stopped,
            replay=self._effort.replay or None,
            input=state,
            problems=problems,
            level_db=take.check.level_db if take else None,
            band_levels_db=take.muffling.band_levels_db if take else None,
            **fixtures.tally.since(Tally()),
            effort=self._effort.so_far(),
            uptime_s=round(time.monotonic() - self._began),
            interval_s=max(settings.health_interval_s, 60 * (settings.connect_every_min or 0)),
            sleeps=settings.connect_every_min is not None,
            disk_free_mb=self._free_mb(),
            clips_mb=round(fixtures.clips.bytes / 1e6, 1),
            cpu_load=machine.cpu_load(),
            cpu_temperature_c=machine.cpu_temperature_c(),
            battery_percent=machine.battery_percent(),
            models=fixtures.lineup.in_use(),
            version=__version__,
        )

    def _free_mb(self) -> int | None:
        with suppress(OSError):
            return shutil.disk_usage(self._fixtures.settings.state_dir).free // 10**6
        return None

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
