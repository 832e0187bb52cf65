"""Telling a message that comes twice from another that has the same number.

A station of release 0.1 that is put back from an older copy of its card gives out its numbers and ids again. So
numbers show what is missing, but only content shows what is a repeat.
"""

from collections import OrderedDict
from datetime import datetime
from typing import NamedTuple

from panthoot_edge.protocol.messages import Detection, Effort

SAME_MOMENT_S = 0.5
"""Two corrections of one time, as by a station and by its hub, differ by less."""
REMEMBERED = 300_000
"""Repeats come within moments of the original, or after one reconnection."""


class Likeness(NamedTuple):
    """What a message says. Only `start` and `synced` change when its station's clock is set."""

    content: int
    start: float
    synced: bool

    @classmethod
    def of(cls, message: Detection | Effort) -> "Likeness":
        if isinstance(message, Detection):
            said: object = message.id, message.phase, message.label, message.score, lead_s(message)
        else:
            said = message.analysed_s, message.dropped_s, message.deaf_s
        content = hash((message.stream, message.seq, said, _after_start_s(message, message.end)))
        return cls(content, message.start.timestamp(), message.clock_synced)

    def repeats(self, other: "Likeness") -> bool:
        return self.content == other.content and (self.synced != other.synced or same_moment(self.start, other.start))


class Seen:
    """For a reader that keeps nothing on disk."""

    def __init__(self) -> None:
        self._seen = OrderedDict[int, tuple[Likeness, ...]]()

    def is_new(self, message: Detection) -> bool:
        likeness = Likeness.of(message)
        alike = self._seen.get(key := hash((message.station, likeness.content)), ())
        if any(map(likeness.repeats, alike)):
            return False
        self._seen[key] = (*alike[-20:], likeness)
        if len(self._seen) > REMEMBERED:
            self._seen.popitem(last=False)
        return True


def same_moment(one: float, other: float) -> bool:
    return abs(one - other) < SAME_MOMENT_S


def lead_s(message: Detection) -> float | None:
    """From an event's start to its alert."""
    return _after_start_s(message, message.alert)


def _after_start_s(message: Detection | Effort, time: datetime | None) -> float | None:
    return round((time - message.start).total_seconds(), 3) if time else None
