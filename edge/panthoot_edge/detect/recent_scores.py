"""The latest scores of a stream, of which only those are computed that an alert could rest on.

An alert needs the mean of a label's last scores to reach its threshold, and no score passes 1. So a few low scores
rule out every mean that they are part of, whatever their neighbours are, and also the means of the next moments.
The arithmetic is in shortfalls: 1 less the score, and 0 for a window that has not been scored or not yet been heard.
"""

import math
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.events import Tracker
from panthoot_edge.features.windows import Batch

ROUNDING = 1e-5
LOW = 0.05
"""What a quiet window is expected to score at most. It steers only the order of the work."""
MOST_HELD = 64
"""Windows that are not scored must be kept, so with a mean over more than this many, all are scored."""


class _Group(NamedTuple):
    """Labels whose means are equally long."""

    length: int
    columns: list[int]
    allowed: NDArray[np.float64]
    """The most by which each label's scores may fall short in all, and still raise an alert."""


class RecentScores:
    """Has a row for each of the latest windows, the newest last. Rows before the stream's start have scores of 0."""

    def __init__(self, score: Callable[[Floats], Floats], trackers: dict[int, Tracker], labels: int) -> None:
        self._score, self._trackers = score, trackers
        self._kept, self._labels = max((tracker.length for tracker in trackers.values()), default=1), labels
        self.take_up_rules()
        self.clear()

    def take_up_rules(self) -> None:
        by_length: dict[int, list[int]] = {}
        for column, tracker in self._trackers.items():
            by_length.setdefault(tracker.length, []).append(column)
        self._groups = [
            _Group(length, own, length * (1 + ROUNDING - np.array([self._trackers[i].rule.threshold for i in own])))
            for length, own in by_length.items()
        ]
        # For each length, how many quiet windows it takes to rule a mean out.
        self._needed = [(own.length, math.floor(own.allowed.max() / (1 - LOW)) + 1) for own in self._groups]
        self._needs_all = self._kept > MOST_HELD or any(needed >= length for length, needed in self._needed)

    def clear(self) -> None:
        self._scores = np.zeros((self._kept, self._labels), np.float32)
        self._shortfalls = np.ones((self._kept, self._labels), np.float32)
        self._unscored: dict[int, tuple[Batch, int]] = {}
        self._earlier = self._new = 0

    def add(self, windows: Batch, *, everything: bool) -> list[int]:
        """Take the next windows. Gives the columns of the labels that may reach their threshold among them."""
        kept, gone = self._kept, len(self._scores) - self._kept
        blank = np.zeros((len(windows), self._labels), np.float32)
        self._scores = np.concatenate([self._scores[gone:], blank])
        self._shortfalls = np.concatenate([self._shortfalls[gone:], blank])
        self._earlier, self._new = min(kept, self._earlier + self._new), len(windows)
        self._unscored = {row - gone: own for row, own in self._unscored.items() if row >= gone}
        if everything or self._needs_all:
            self._compute(self._unscored)
            self._note(slice(kept, None), self._score(windows[:]))
            return self._reaching()[0]
        self._unscored.update((kept + index, (windows, index)) for index in range(len(windows)))
        ages = (age for age in range(len(windows)) if any(age % length < needed for length, needed in self._needed))
        self._compute([len(self._scores) - 1 - age for age in ages])
        columns, rows = self._reaching()
        if columns and self._compute(rows):
            columns, rows = self._reaching()
        if columns:  # an event needs every score, from its first mean on
            self._compute(range(min(rows), len(self._scores)))
        return columns

    def new(self) -> Floats:
        """Of the windows last added. One that was not scored has 0, which changes no event."""
        return np.fmax(self._scores[self._kept :], 0)  # and so has a score that is no number

    def before(self, column: int) -> list[float]:
        """What came before `new`, as far back as any mean reaches."""
        return np.fmax(self._scores[self._kept - self._earlier : self._kept, column], 0).tolist()  # type: ignore[no-any-return]

    def latest(self) -> Floats:
        """The true scores of the last windows, as far back as any mean reaches."""
        first = len(self._scores) - min(self._kept, self._earlier + self._new)
        self._compute(range(first, len(self._scores)))
        return self._scores[first:]

    def may_reach_as_it_is(self) -> list[int]:
        """The columns whose mean may be at its threshold now, even if the stream is shorter than the mean."""
        heard, columns = self._earlier + self._new, []
        for length, own, allowed in self._groups if heard else ():
            means = self._shortfalls[-min(length, heard) :, own].mean(axis=0)
            columns += np.compress(means * length <= allowed, own).tolist()
        return columns

    def windows_to_an_alert(self, besides: Collection[int]) -> list[tuple[int, int]]:
        """For each length of mean, the fewest further windows that could raise an alert, and that length."""
        counts = []
        for length, columns, allowed in self._groups:
            if besides:
                allowed = np.where([column in besides for column in columns], -1, allowed)
            fitting = self._fitting(length, columns, allowed)
            if fitting and self._compute(range(len(self._scores) - length + 1, len(self._scores))):
                fitting = self._fitting(length, columns, allowed)
            if not all(column in besides for column in columns):
                counts.append((length - fitting, length))
        return counts

    def _fitting(self, length: int, columns: list[int], allowed: NDArray[np.float64]) -> int:
        """How many of the last windows could still be part of a mean that raises an alert."""
        sums = self._shortfalls[:-length:-1].take(columns, axis=1).cumsum(axis=0)
        return int(np.count_nonzero((sums <= allowed).any(axis=1)))

    def _reaching(self) -> tuple[list[int], set[int]]:
        """The columns that may reach their threshold at a new window, and the rows that those means rest on."""
        kept, columns, rows = self._kept, list[int](), set[int]()
        totals = self._shortfalls.cumsum(axis=0, dtype=np.float64)
        for length, own, allowed in self._groups:
            reached = (totals[kept:] - totals[kept - length : -length]).take(own, axis=1) <= allowed
            if np.count_nonzero(reached):
                columns += np.compress(reached.any(axis=0), own).tolist()
                for last in (kept + np.flatnonzero(reached.any(axis=1))).tolist():
                    rows.update(range(last - length + 1, last + 1))
        return columns, rows

    def _compute(self, rows: Iterable[int]) -> bool:
        """Says whether any of them had not been scored."""
        if wanted := [row for row in rows if row in self._unscored]:
            by_batch = (list(own) for _, own in groupby(map(self._unscored.__getitem__, wanted), lambda at: id(at[0])))
            parts = [own[0][0][[index for _, index in own]] for own in by_batch]
            self._note(wanted, self._score(parts[0] if len(parts) == 1 else np.concatenate(parts)))
            for row in wanted:
                del self._unscored[row]
        return bool(wanted)

    def _note(self, rows: list[int] | slice, scores: Floats) -> None:
        self._scores[rows] = scores = np.minimum(scores, 1)
        self._shortfalls[rows] = np.fmin(1 - scores, 1)
