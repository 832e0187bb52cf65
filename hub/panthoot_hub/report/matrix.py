"""Sites by occasions, in the wide form that `csvToUMF` of R's unmarked reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from panthoot_edge.archive.occupancy_table import NA
from panthoot_hub.report.counts import Counts
from panthoot_hub.report.settings import ReportSettings
from panthoot_hub.report.survey import Row


def occasions_of(counts: Counts, length: int) -> list[list[date]]:
    """Consecutive days from the first. The last occasion may be shorter, and its effort says so."""
    return [counts.days[first : first + length] for first in range(0, len(counts.days), length)]


@dataclass(frozen=True)
class Matrix:
    sites: list[str]
    found: list[list[int | None]]
    effort_h: list[list[float | None]]
    unconfirmed: int
    """How many of its ones rest on no confirmed call."""

    @classmethod
    def of(cls, counts: Counts, label: str, settings: ReportSettings) -> "Matrix":
        found, efforts, unconfirmed = list[list[int | None]](), list[list[float | None]](), 0
        occasions = occasions_of(counts, settings.occasion_days)
        for site in counts.sites:
            found.append([])
            efforts.append([])
            for days in occasions:
                cells = [counts.of(label, (site, day)) for day in days]
                effort_h = round(sum(cell.effort_s for cell in cells) / 3600, 6)
                is_confirmed, is_heard = any(cell.confirmed for cell in cells), any(cell.calls for cell in cells)
                # Detections that nobody has judged are no presence for --confirmed-only, but no absence either.
                is_open = settings.confirmed_only and is_heard and not is_confirmed
                is_known = effort_h > 0 and effort_h >= settings.least_effort_h and not is_open
                found[-1].append(int(is_heard) if is_known else None)
                efforts[-1].append(effort_h or None)
                unconfirmed += is_known and is_heard and not is_confirmed
        return cls(counts.sites, found, efforts, unconfirmed)

    def columns(self, *site_columns: str) -> list[str]:
        """Two occasions at least: `csvToUMF` fails on one."""
        numbers = range(1, max(2, len(self.found[0])) + 1)
        return ["site", *(f"y.{n}" for n in numbers), *site_columns, *(f"effort.{n}" for n in numbers)]

    def rows(self) -> Iterator[Row]:
        for site, found, efforts in zip(self.sites, self.found, self.effort_h, strict=True):
            more = [None] * (len(found) == 1)
            cells = (NA if own is None else own for own in (*found, *more, *efforts, *more))
            yield dict(zip(self.columns(), [site, *cells], strict=True))

    @property
    def surveyed(self) -> int:
        return sum(any(own is not None for own in row) for row in self.found)

    @property
    def occupied(self) -> int:
        return sum(1 in row for row in self.found)
