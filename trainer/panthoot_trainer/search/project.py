"""The search loop on a project: what is offered, and what is answered."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from panthoot_edge.archive.search_loop import Judged, Standing, Stretch
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND, UNSURE
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.search.choosing import choose
from panthoot_trainer.search.folder import ProjectFolder
from panthoot_trainer.search.head import Heads
from panthoot_trainer.search.index import Index
from panthoot_trainer.search.recordings import Known, Recordings
from panthoot_trainer.search.verdicts import Verdict, Verdicts, read_excerpt

ENOUGH = 60
"""Verdicts for each label."""
FEW_CALLS = 5


class Answer(NamedTuple):
    """An example or a verdict, as a user gives it."""

    path: Path
    span: tuple[float, float] | None
    """None for the whole file."""
    label: str
    box: Box | None = None


class Project:
    """All of `SearchLoop` but making the model, which takes the exporter."""

    def __init__(self, path: Path) -> None:
        self.folder = ProjectFolder(path)
        self._verdicts, self._lock = Verdicts(self.folder), threading.RLock()
        self._asked: dict[tuple[str, float, float], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self.folder.database.close()

    def targets(self) -> tuple[str, ...]:
        if not (labels := self._verdicts.labels()):
            raise PanthootError(f"{self.folder.path} has no example; add one with `panthoot search start`")
        return labels

    def standing(self) -> Standing:
        with self._lock:
            labels, verdicts = self._verdicts.labels(), self._verdicts.all()
            recordings, seconds = Recordings(self.folder).totals()
        given = Counter(verdict.verdict for verdict in verdicts if not verdict.is_example)
        counts = {name: given[name] for name in (*labels, BACKGROUND, UNSURE)}
        advice = _advice(labels, given.total() - given[UNSURE], Counter(verdict.verdict for verdict in verdicts))
        return Standing(labels, self.folder.band, recordings, seconds / 3600, counts, advice, bool(labels and seconds))

    def examples(self) -> list[Stretch]:
        """Each in the project's own copy, since the file that it came from may be long gone."""
        with self._lock:
            examples = [verdict for verdict in self._verdicts.all() if verdict.is_example]
            recordings = Recordings(self.folder)
            stretches = [recordings[own.recording].stretch(own.start_s, own.end_s, own.verdict) for own in examples]
        copies = [(self.folder.clips.absolute() / own.clip_name, own.box_in_clip) for own in examples]
        return [
            replace(stretch, recording=recording_id(clip), file=clip, start_s=box.start_s, end_s=box.end_s)
            for stretch, (clip, box) in zip(stretches, copies, strict=True)
        ]

    def next(self, count: int) -> list[Stretch]:
        with self._lock:
            labels, verdicts = self.targets(), self._verdicts.all()
            log_odds, recordings = Heads(labels, verdicts, Index(self.folder)).log_odds(), Recordings(self.folder)
            chosen = choose(count, labels, log_odds, verdicts, recordings)
            if not chosen and not any(recordings[id].found_at for id in recordings.indexed()):
                raise PanthootError(
                    f"none of the recordings is where it was, such as {recordings.at_row(0)[0].places[0]}; plug its "
                    f"card in, or say where they are now with `panthoot search start {self.folder.path} ARCHIVE`"
                )
            self._asked |= {(own.recording, own.start_s, own.end_s): own.label for own in chosen}
            return chosen

    def judge(self, recording: str, start_s: float, end_s: float, verdict: str, box: Box | None = None) -> Judged:
        with self._lock:
            known = Recordings(self.folder)[recording]
        if not known.found_at:
            raise PanthootError(f"{known.places[0]} is not there; plug its card in to judge it")
        return self._judged(self.store([Answer(known.found_at, (start_s, end_s), verdict, box)])[0], known)

    def store(self, answers: Sequence[Answer], *, as_examples: bool = False) -> list[Verdict]:
        """All of them or none."""
        excerpts = [read_excerpt(self.folder, answer.path, answer.span) for answer in answers]
        with self._lock, self.folder.database:
            return [
                self._verdicts.put(
                    own,
                    answer.label,
                    answer.box,
                    asked=self._asked.get((own.recording, own.start_s, own.end_s), ""),
                    is_example=as_examples,
                )
                for own, answer in zip(excerpts, answers, strict=True)
            ]

    def take_back(self, recording: str, start_s: float, end_s: float) -> None:
        with self._lock, self.folder.database:
            self._verdicts.remove(recording, start_s, end_s)

    def verdicts(self) -> list[Judged]:
        with self._lock:
            recordings = Recordings(self.folder)
            return [self._judged(own, recordings[own.recording]) for own in self._verdicts.all() if not own.is_example]

    def file_of(self, recording: str) -> Path:
        with self._lock:
            known = Recordings(self.folder).get(recording)
        if known and known.found_at:
            return known.found_at
        if copy := next((own.file for own in self.examples() if own.recording == recording), None):
            return copy
        raise PanthootError(f"{known.places[0] if known else 'this recording'} is not there; plug its card in")

    def _judged(self, verdict: Verdict, known: Known) -> Judged:
        with self._lock:
            labels = self._verdicts.labels()
        asked = verdict.asked or (verdict.verdict if verdict.verdict in labels or not labels else labels[0])
        return Judged(known.stretch(verdict.start_s, verdict.end_s, asked), verdict.verdict, verdict.box)


def _advice(labels: Sequence[str], verdicts: int, counts: Counter[str]) -> str:
    if not labels:
        return "Add an example of the call."
    if (more := ENOUGH * len(labels) - verdicts) > 0:
        return f"Judge about {more} more stretches, and then make the detector."
    if few := [label for label in labels if counts[label] < FEW_CALLS]:
        return f"A detector can be made now, but it would know few calls of {', '.join(few)}; more would help it most."
    return "There are enough verdicts to make the detector."
