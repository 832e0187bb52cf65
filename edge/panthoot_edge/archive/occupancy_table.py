"""A site-by-day table for occupancy models. A day without listening is NA, never zero."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from panthoot_edge.common.labels import is_background, is_unsure

COLUMNS = ("site", "date", "label", "effort_h", "detections", "confirmed", "rejected")
NA = "NA"
LONGEST_DAYS = 3660
"""A recorder whose clock was never set must not add fifty years of empty rows."""


def outcome_of(label: str, verdict: str | None) -> tuple[int, int]:
    """Confirmed and rejected, as 0 or 1. A verdict is the label that the reviewer heard."""
    return (0, 0) if is_unsure(verdict or "") else (int(verdict == label), int(verdict != label))


class Occupancy:
    def __init__(self, zone: tzinfo) -> None:
        """`zone` serves wherever no other is given."""
        self._zone = zone
        self._effort_s = defaultdict[tuple[str, date, str], float](float)
        self._counts = defaultdict[tuple[str, date, str], list[int]](lambda: [0, 0, 0])

    def note_day(self, site: str, labels: Iterable[str], at: float, zone: tzinfo | None = None) -> None:
        """The table gets this site and day, even if nothing was heard."""
        for label in labels:
            self._effort_s[site, self._day(at, zone), label] += 0

    def add_effort(
        self, site: str, labels: Iterable[str], start: float, end: float, listened_s: float, zone: tzinfo | None = None
    ) -> None:
        """Spread evenly over the days from `start` to `end`, for the labels that were listened for."""
        at, labels = start, list(labels)
        while at < end:
            day = self._day(at, zone)
            until = min(end, datetime.combine(day + timedelta(days=1), time(), zone or self._zone).timestamp())
            for label in labels:
                self._effort_s[site, day, label] += listened_s * (until - at) / (end - start)
            at = until

    def add_events(
        self, site: str, label: str, start: float, verdict: str | None, count: int = 1, zone: tzinfo | None = None
    ) -> None:
        day = self._day(start, zone)
        counts, (confirmed, rejected) = self._counts[site, day, label], outcome_of(label, verdict)
        for index, amount in enumerate((1, confirmed, rejected)):
            counts[index] += amount * count
        if verdict and rejected and not is_background(verdict):  # it was a call, but another one
            self._counts[site, day, verdict][1] += count

    def rows(self, sites: Iterable[str] = ()) -> Iterator[dict[str, Any]]:
        """Every site, day and label, with nothing left out."""
        keys = [*self._effort_s, *self._counts]
        known = sorted({day for _, day, _ in keys})
        span = range(min((known[-1] - known[0]).days, LONGEST_DAYS) + 1) if known else ()
        days, labels = (
            sorted({*known, *(known[-1] - timedelta(days=back) for back in span)}),
            sorted({key[2] for key in keys}),
        )
        for site in sorted({*sites, *(key[0] for key in keys)}):
            for day in days:
                for label in labels:
                    effort_s, counts = self._effort_s.get((site, day, label), 0), self._counts.get((site, day, label))
                    figures = [round(effort_s / 3600, 6) or NA, *(counts or ((0, 0, 0) if effort_s else (NA, NA, NA)))]
                    yield dict(zip(COLUMNS, [site, day.isoformat(), label, *figures], strict=True))

    def _day(self, utc: float, zone: tzinfo | None) -> date:
        return datetime.fromtimestamp(utc, zone or self._zone).date()
