"""Calls against effort, by hour of day, by day and by site. Without effort a count is NA, never zero."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from panthoot_edge.archive.occupancy_table import LONGEST_DAYS, NA, outcome_of
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.tables.verdicts import spelt_like
from panthoot_hub.report.survey import Row, Survey

log = logging.getLogger(__name__)
FIGURES = ("effort_h", "detections", "confirmed", "rejected", "calls", "calls_per_hour")
MOST_UNHEARD = 20
"""Of a model with more labels than this, those that were never detected are left out."""


@dataclass(slots=True)
class Cell:
    effort_s: float = 0
    detections: int = 0
    confirmed: int = 0
    """Also those that were detected under another label, and judged to be of this one."""
    rejected: int = 0
    calls: int = 0
    """Those that are confirmed, or not judged either way."""
    calls_in_effort: int = 0

    def figures(self) -> Row:
        counts = [self.detections, self.confirmed, self.rejected, self.calls]
        rate = round(3600 * self.calls_in_effort / self.effort_s, 4) if self.effort_s else NA
        known = counts if self.effort_s or any(counts) else [NA] * len(counts)
        return dict(zip(FIGURES, [round(self.effort_s / 3600, 6) or NA, *known, rate], strict=True))


class Counts:
    def __init__(self, survey: Survey, wanted: Sequence[str]) -> None:
        self.labels, self.sites = _labels(survey, wanted), sorted(survey.sites, key=_as_people_sort)
        self.days = _days(survey)
        self.cells = defaultdict[tuple[str, Hashable], Cell](Cell)
        """By label and one of: an hour, a day, a site, a site with a day, or None for the whole survey."""
        chosen = frozenset(self.labels)
        key: Hashable
        for (site, day, labels), seconds in survey.effort_by_day.items():
            for label in labels & chosen:
                for key in (day, site, (site, day), None):
                    self.cells[label, key].effort_s += seconds
        for (hour, labels), seconds in survey.effort_by_hour.items():
            for label in labels & chosen:
                self.cells[label, hour].effort_s += seconds
        alike = Counter(
            (call.site, call.local_time.date(), call.local_time.hour, call.label, call.verdict, call.has_effort)
            for call in survey.counted
        )
        for (site, day, hour, label, verdict, has_effort), count in alike.items():
            confirmed, rejected = outcome_of(label, verdict)
            for key in (hour, day, site, (site, day), None):
                cell = self.cells[label, key]
                cell.detections, cell.rejected = cell.detections + count, cell.rejected + rejected * count
                if not rejected or verdict in chosen:
                    cell = self.cells[verdict, key] if verdict and rejected else cell
                    cell.confirmed += (confirmed or rejected) * count
                    cell.calls, cell.calls_in_effort = cell.calls + count, cell.calls_in_effort + has_effort * count

    def of(self, label: str, key: Hashable = None) -> Cell:
        return self.cells.get((label, key)) or Cell()

    def rows(self, column: str, keys: Sequence[Hashable]) -> Iterator[Row]:
        return ({"label": label, column: key} | self.of(label, key).figures() for label in self.labels for key in keys)

    def rows_by_site_and_day(self) -> Iterator[Row]:
        for label in self.labels:
            for site in self.sites:
                for day in self.days:
                    yield {"label": label, "site": site, "date": day} | self.of(label, (site, day)).figures()


def _as_people_sort(name: str) -> str:
    """S2 comes before S10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _labels(survey: Survey, wanted: Sequence[str]) -> list[str]:
    """The commonest first."""
    detected = Counter(call.label for call in survey.counted)
    listened = {label for _, labels in survey.effort_by_hour for label in labels}
    if not (known := sorted({*detected, *listened}, key=lambda label: (-detected[label], label))):
        span = " in the chosen days" if survey.first_day or survey.last_day else ""
        raise PanthootError(f"there is nothing to report{span}: no effort and no detection has both a site and a date")
    for label in (chosen := list(dict.fromkeys(spelt_like(label, known) for label in wanted))):
        if label not in known:
            raise PanthootError(f"nothing listened for {label!r}; did you mean {nearest(label, known)!r}?")
    if not chosen and len(known) > MOST_UNHEARD and 0 < len(detected) < len(known):
        log.warning("%d labels that were never detected are left out; --label adds one.", len(known) - len(detected))
        return known[: len(detected)]
    return chosen or known


def _days(survey: Survey) -> list[date]:
    known = {day for _, day, _ in survey.effort_by_day} | {call.local_time.date() for call in survey.counted}
    first, last = survey.first_day or min(known), survey.last_day or max(known)
    if (span := (last - first).days) > LONGEST_DAYS:
        raise PanthootError(
            f"the days run from {first} to {last}, so a recorder's clock may have been wrong; "
            "choose up to ten years with --first-day and --last-day"
        )
    return [first + timedelta(days=after) for after in range(span + 1)]
