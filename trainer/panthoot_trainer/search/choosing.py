"""Which stretches are most worth a verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from panthoot_edge.archive.search_loop import Stretch
from panthoot_edge.common.arrays import Floats
from panthoot_trainer.search.recordings import Known, Recordings
from panthoot_trainer.search.verdicts import Verdict

CHOICES = 80
"""Among so many of the first in line, one from another site or day may go ahead."""
SAME_CALL_S = 8
"""A stretch that comes this near to a judged one probably holds the same call, and waits until nothing else is left."""


class Candidate(NamedTuple):
    row: int
    known: Known
    start_s: float
    end_s: float


class Taken:
    """The stretches that are judged, or chosen already."""

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self._spans = defaultdict[str, list[tuple[float, float]]](list)
        for verdict in verdicts:
            self.add(verdict.recording, verdict.start_s, verdict.end_s)

    def add(self, recording: str, start_s: float, end_s: float) -> None:
        self._spans[recording].append((start_s, end_s))

    def is_near(self, candidate: Candidate, within_s: float = 0) -> bool:
        first_s, last_s = candidate.start_s - within_s, candidate.end_s + within_s
        return any(start_s < last_s and first_s < end_s for start_s, end_s in self._spans.get(candidate.known.id, ()))


def in_line(recordings: Recordings, rows: np.ndarray) -> Iterator[Candidate]:
    """Those of the rows whose recordings are at hand."""
    candidates = (Candidate(int(row), *recordings.at_row(int(row))) for row in rows)
    return (candidate for candidate in candidates if candidate.known.found_at)


def choose(
    wanted: int, labels: Sequence[str], log_odds: Floats, verdicts: Sequence[Verdict], recordings: Recordings
) -> list[Stretch]:
    """The labels take turns. For each, the best alternate with the least certain once it has had a verdict."""
    live, taken, chosen = np.flatnonzero(~np.isnan(log_odds[:, 0])), Taken(verdicts), list[Stretch]()
    places = Counter[tuple[str | None, str | None]]()
    lines = [(column, -log_odds[live, column]) for column in range(len(labels))]
    if any(not verdict.is_example for verdict in verdicts):
        lines += [(column, np.abs(best)) for column, best in lines]
    orders = [(column, live[np.argsort(key)]) for column, key in lines]

    def take(line: Iterator[Candidate], first: list[Candidate], within_s: float) -> Candidate | None:
        first[:] = [own for own in first if not taken.is_near(own, within_s)]
        first += islice((own for own in line if not taken.is_near(own, within_s)), CHOICES - len(first))
        # Each stretch that its site and day have in this round already sends it twice as far back in the line.
        sites = [(own.known.site, own.known.day) for own in first]
        crowds = [(1 + places[site, None] / 4) * 2.0 ** min(places[site, day], CHOICES) for site, day in sites]
        return first[int(np.argmin(np.multiply(crowds, np.arange(len(first)) + 2)))] if first else None

    for within_s in (SAME_CALL_S, 0):
        for column, line, first in cycle([(c, in_line(recordings, rows), list[Candidate]()) for c, rows in orders]):
            if len(chosen) >= wanted or not (candidate := take(line, first, within_s)):
                break
            row, known, start_s, end_s = candidate
            taken.add(known.id, start_s, end_s)
            places.update([(known.site, None), (known.site, known.day)])
            score = 1 / (1 + np.exp(-float(log_odds[row, column])))
            chosen.append(known.stretch(start_s, end_s, labels[column], round(float(score), 3)))
    return chosen
