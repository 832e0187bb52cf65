"""What the review page needs of a search project. The trainer has the project, and the hub the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol

from panthoot_edge.common.errors import needs_extra
from panthoot_edge.tables.boxes import Box

PROJECT_FILE = "search.sqlite"
PROJECTS = "panthoot.projects"


@dataclass(frozen=True)
class Stretch:
    recording: str
    """Its `recording_id`."""
    file: Path
    """Where the recording lies now. It is missing while its card is not plugged in."""
    start_s: float
    end_s: float
    label: str
    """The label that it may hold."""
    score: float | None = None
    """From 0 to 1. Examples and judged stretches have none."""
    site: str | None = None
    clock: datetime | None = None
    """At `start_s`, by the recorder's own clock; with a zone only if the recording tells one."""


@dataclass(frozen=True)
class Judged:
    stretch: Stretch
    verdict: str
    """A label, `BACKGROUND` or `UNSURE`."""
    box: Box | None = None
    """Where the call lies, if the reviewer drew that. Its times count from the start of the recording."""


@dataclass(frozen=True)
class Standing:
    labels: tuple[str, ...]
    """Those of the examples and of the verdicts, without background."""
    band: tuple[float, float]
    recordings: int
    hours: float
    verdicts: dict[str, int]
    """How many there are of each label, of `BACKGROUND` and of `UNSURE`."""
    advice: str
    """A sentence on what to do next."""
    can_train: bool


@dataclass(frozen=True)
class Trained:
    model: Path
    summary: tuple[str, ...]
    """Lines for the user: its thresholds, and how well it did."""


Report = Callable[[str, float], None]
"""Is told what is being done, and the share of the whole work that is finished."""


class SearchLoop(Protocol):
    """Safe to call from several threads. What a user can put right raises `PanthootError`."""

    def standing(self) -> Standing: ...

    def examples(self) -> list[Stretch]: ...

    def next(self, count: int) -> list[Stretch]:
        """The unjudged stretches that are most worth a verdict: the same ones until the verdicts change."""

    def judge(self, recording: str, start_s: float, end_s: float, verdict: str, box: Box | None = None) -> Judged:
        """It is on the disk on return, and replaces an earlier verdict on that stretch.

        A label that differs from a known one only in case is stored as that one. Any other is a new label.
        """

    def take_back(self, recording: str, start_s: float, end_s: float) -> None: ...

    def verdicts(self) -> Sequence[Judged]:
        """In the order in which they were given."""

    def file_of(self, recording: str) -> Path:
        """Where an indexed recording, or that of an example, lies now."""

    def make_model(self, report: Report) -> Trained:
        """Train and export, into the project's folder. It takes minutes, during which the other calls still work."""

    def close(self) -> None: ...


def is_project(path: Path) -> bool:
    return (path / PROJECT_FILE).is_file()


def open_project(folder: Path) -> SearchLoop:
    with needs_extra("train"):
        opener: Callable[[Path], SearchLoop] = entry_points(group=PROJECTS)["search"].load()
        return opener(folder)
