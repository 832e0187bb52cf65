"""The review of a search project: rounds of ten, and at their end a model."""

import logging
import threading
from datetime import tzinfo
from pathlib import Path
from typing import Any

from panthoot_edge.archive.search_loop import Judged, SearchLoop, Stretch, Trained
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import Box
from panthoot_hub.review.stretches import Event, NoSuchEvent, Place, clock_text, number_of, part_fields

log = logging.getLogger(__name__)
ROUND = 10


class Search:
    def __init__(self, project: SearchLoop, zone: tzinfo | None) -> None:
        self.project, self._zone = project, zone
        self._stretches: dict[int, Stretch] = {}
        self._examples = {self._number(example, "example") for example in project.examples()}
        self._round: list[int] | None = None
        self._choosing = threading.Lock()

    def labels(self) -> list[str]:
        return list(self.project.standing().labels)

    def event(self, n: int) -> Event:
        return self._shown(n, self._verdicts())

    def place(self, n: int) -> Place:
        stretch = self._stretch(n)
        return Place(self.project.file_of(stretch.recording), stretch.start_s, stretch.end_s)

    def judge(self, n: int, verdict: str | None, drawn: Box | None) -> None:
        own = self._stretch(n)
        if n in self._examples:
            raise PanthootError("This is your example, which needs no verdict.")
        if verdict:
            self.project.judge(own.recording, own.start_s, own.end_s, verdict, drawn)
        else:
            self.project.take_back(own.recording, own.start_s, own.end_s)

    def examples(self) -> list[Event]:
        return [self._shown(n, {}) | {"example": True} for n in self._stretches.copy() if n in self._examples]

    def round(self, *, anew: bool = False) -> list[Event]:
        """It stays as it is while it is judged, and when the page is loaded again."""
        with self._choosing:
            if anew or self._round is None:
                self._round = [self._number(stretch) for stretch in self.project.next(ROUND)]
            numbers, verdicts = self._round, self._verdicts()
        return [self._shown(n, verdicts) for n in numbers]

    def judged(self) -> list[Event]:
        """The latest first."""
        verdicts = self._verdicts()
        return [self._shown(n, verdicts) for n in reversed(verdicts)]

    def _number(self, stretch: Stretch, *kind: str) -> int:
        n = number_of(stretch.recording, float(stretch.start_s), float(stretch.end_s), *kind)
        if stretch.score is not None or n not in self._stretches:  # a judged one goes on showing what was proposed
            self._stretches[n] = stretch
        return n

    def _verdicts(self) -> dict[int, Judged]:
        return {self._number(judged.stretch): judged for judged in self.project.verdicts()}

    def _stretch(self, n: int) -> Stretch:
        if n not in self._stretches:
            self.round()  # a tab may be older than this run
        if n not in self._stretches:
            raise NoSuchEvent
        return self._stretches[n]

    def _shown(self, n: int, verdicts: dict[int, Judged]) -> Event:
        own, judged = self._stretch(n), verdicts.get(n)
        return {
            "n": n,
            "file": str(own.file),
            "recording_id": own.recording,
            "label": own.label,
            "start_s": own.start_s,
            "end_s": own.end_s,
            "score": own.score,
            "site": own.site,
            "clock": clock_text(own.clock, self._zone),
            "clip": "here",
            "verdict": judged and judged.verdict,
            "part": judged and judged.box and part_fields(judged.box),
        }


class Training:
    """Makes a project's model on a thread of its own, one at a time."""

    def __init__(self, project: SearchLoop) -> None:
        self._project, self._lock = project, threading.Lock()
        self._doing: tuple[str, float] | None = None
        self._problem: str | None = None
        self._made: tuple[Trained, object] | None = None
        """With the verdicts that it learnt from."""

    @property
    def model(self) -> Path | None:
        return self._made[0].model if self._made and not self._doing else None

    def start(self) -> None:
        with self._lock:
            if not (standing := self._project.standing()).can_train:
                raise PanthootError(standing.advice)
            if not self._doing:
                self._doing, self._problem = ("starting", 0), None
                threading.Thread(target=self._run, daemon=True).start()

    def state(self) -> dict[str, Any]:
        doing, made = self._doing, None if self._doing else self._made
        return {
            "doing": doing and doing[0],
            "share": doing and doing[1],
            "problem": self._problem,
            "model": made and str(made[0].model),
            "summary": made and made[0].summary,
            "outdated": bool(made and made[1] != self._verdicts()),
        }

    def _verdicts(self) -> object:
        return {(j.stretch.recording, j.stretch.start_s, j.verdict, j.box) for j in self._project.verdicts()}

    def _run(self) -> None:
        def report(doing: str, share: float) -> None:
            self._doing = doing, share

        try:
            verdicts = self._verdicts()
            self._made = self._project.make_model(report), verdicts
        except (PanthootError, OSError) as error:
            self._problem = str(error)
        except Exception as error:
            log.exception("training failed")
            self._problem = f"{type(error).__name__}: {error}"
        finally:
            self._doing = None
