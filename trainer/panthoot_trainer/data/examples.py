"""Labelled stretches of audio, however they were given."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from panthoot_edge.common.labels import is_background
from panthoot_edge.tables.boxes import Box


@dataclass(frozen=True)
class Recording:
    path: Path
    rate: int
    duration_s: float
    group: str
    """Recordings that may hold the same call share a group, and a split never parts them."""
    recorder: str | None = None
    day: date | None = None
    site: str | None = None
    clock: datetime | None = field(default=None, compare=False)
    """When it began: in its site's zone if that is known, and otherwise by the recorder's own clock."""


@dataclass(frozen=True)
class Example:
    recording: Recording
    box: Box
    also: frozenset[str] = frozenset()
    """Other labels that are heard in this stretch. They are taught neither as present nor as absent."""

    @property
    def label(self) -> str:
        return self.box.label

    @property
    def duration_s(self) -> float:
        return self.box.end_s - self.box.start_s

    @property
    def is_clip(self) -> bool:
        return self.box.start_s == 0 and self.box.end_s == self.recording.duration_s

    def __str__(self) -> str:
        return f"{self.recording.path}" + ("" if self.is_clip else f" at {self.box.start_s:.1f} s")


@dataclass
class Dataset:
    examples: list[Example] = field(default_factory=list)
    annotated: dict[Recording, list[Box]] = field(default_factory=dict)
    """Recordings that came with a table, and all their boxes, the unsure ones too."""
    unreadable: list[str] = field(default_factory=list)
    """A line for each file that had to be left out."""
    warnings: list[str] = field(default_factory=list)


def labels_of(examples: list[Example]) -> tuple[str, ...]:
    """In a model's order: background, then the rest by name."""
    return tuple(sorted({example.label for example in examples}, key=lambda label: (not is_background(label), label)))


def usual_clip_s(examples: list[Example]) -> float:
    calls = [example for example in examples if not is_background(example.label)] or examples
    return round(max(0.5, statistics.median(example.duration_s for example in calls)), 2)


def counts_of(examples: list[Example]) -> dict[str, int]:
    counts = Counter(example.label for example in examples)
    return {label: counts[label] for label in labels_of(examples)}
