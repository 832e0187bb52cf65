"""What a report is made from, whether a scan or a hub found it: effort, detections, and what made them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from panthoot_edge.archive.shared_clips import Clipped
from panthoot_edge.detect.card import ModelCard
from panthoot_edge.protocol.messages import QUARTER_S

Labels = frozenset[str]
Row = dict[str, Any]


class Call(NamedTuple):
    """One detection."""

    site: str
    label: str
    local_time: datetime
    score: float
    duration_s: float | None
    model: str
    threshold: float | None
    verdict: str | None
    source: str
    """Its recording or its station."""
    key: float | int
    """Its start within that recording, or its number in the hub's store."""
    has_effort: bool = True
    has_clip: bool = True
    is_shadow: bool = False


@dataclass
class UsedModel:
    thresholds: defaultdict[str, set[float]] = field(default_factory=lambda: defaultdict(set))
    name: str | None = None
    sha256: str | None = None
    card: ModelCard | None = None
    role: str = "detector"
    """Or `shadow`, or `confirmer`."""


@dataclass
class Survey:
    """Days and hours are local. What lies outside the chosen days is not taken in."""

    clip_of: Callable[[Call], Clipped]
    first_day: date | None = None
    last_day: date | None = None
    is_hub: bool = False
    calls: list[Call] = field(default_factory=list)
    effort_by_day: defaultdict[tuple[str, date, Labels], float] = field(default_factory=lambda: defaultdict(float))
    effort_by_hour: defaultdict[tuple[int, Labels], float] = field(default_factory=lambda: defaultdict(float))
    """Seconds, each under the labels that were listened for."""
    sites: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    """With their positions. A site that never listened is here too."""
    zones: set[str] = field(default_factory=set)
    models: defaultdict[str, UsedModel] = field(default_factory=lambda: defaultdict(UsedModel))
    versions: set[str] = field(default_factory=set)
    recordings: int = 0
    sampled_precision: Row | None = None
    """As `review.precision` gives it, where a random sample was judged."""

    def holds(self, day: date) -> bool:
        return (self.first_day or day) <= day <= (self.last_day or day)

    def add_call(self, call: Call) -> None:
        if self.holds(call.local_time.date()):
            self.calls.append(call)
            self.sites.setdefault(call.site, None)

    def add_effort(self, site: str, zone: tzinfo, labels: Labels, quarter: int, seconds: float) -> bool:
        """Says whether that quarter of an hour is within the chosen days."""
        day, hour = _day_and_hour(quarter, zone)
        if is_within := self.holds(day):
            self.effort_by_day[site, day, labels] += seconds
            self.effort_by_hour[hour, labels] += seconds
            self.sites.setdefault(site, None)
        return is_within

    @property
    def counted(self) -> Iterator[Call]:
        return (call for call in self.calls if not call.is_shadow)


def by_quarter(start: float, end: float, listened_s: float) -> Iterator[tuple[int, float]]:
    """Spread evenly over quarters of an hour, each of which lies within one hour and one day in every zone."""
    for quarter in range(int(start // QUARTER_S), int(end // QUARTER_S) + 1):
        if (overlap_s := min(end, (quarter + 1) * QUARTER_S) - max(start, quarter * QUARTER_S)) > 0:
            yield quarter, listened_s * overlap_s / (end - start)


@lru_cache(maxsize=2**17)
def _day_and_hour(quarter: int, zone: tzinfo) -> tuple[date, int]:
    local = datetime.fromtimestamp(quarter * QUARTER_S, zone)
    return local.date(), local.hour
