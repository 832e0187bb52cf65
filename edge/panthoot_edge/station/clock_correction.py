"""Putting right, once the clock has been set, what was stamped before."""

import logging

from panthoot_edge.common.wording import counted
from panthoot_edge.journal.journal import Journal
from panthoot_edge.station.health.effort import EffortLog
from panthoot_edge.station.timing.clock import Clock

log = logging.getLogger(__name__)


class ClockCorrection:
    def __init__(self, clock: Clock, journal: Journal, effort: EffortLog, *, remember: bool) -> None:
        """With `remember`, a restart in this boot trusts the clock even if NTP no longer vouches for it."""
        self._clock, self._journal, self._effort, self._remember = clock, journal, effort, remember
        self._is_done = False
        if journal.recall("synced_in_boot") == journal.boot:
            clock.trust()

    def apply(self) -> bool:
        """Says whether there are corrected messages to send."""
        if self._is_done or not self._clock.synced:
            return False
        self._is_done, true_offset = True, self._clock.offset
        if self._journal.has_unset_times():
            self._effort.tell_true_offset(self._clock.now(), true_offset)
        if corrected := self._journal.correct_clock(true_offset):
            log.info("The clock has been set, so the times of %s are corrected.", counted(corrected, "message"))
        if self._remember:
            self._journal.remember(synced_in_boot=self._journal.boot)
        return bool(corrected)
