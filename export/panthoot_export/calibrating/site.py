"""A model's scores on as much of a site's audio as an allowance of false alerts needs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from panthoot_edge.archive.jobs import Outcome
from panthoot_edge.archive.pool import work_through
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import Model
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.data.loading import whole_files
from panthoot_trainer.data.seen import marks
from panthoot_trainer.evaluation.alerts import covered_s
from panthoot_trainer.evaluation.scoring import scores_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    id: str
    windows: Floats
    """Shaped (windows, labels)."""
    listened_s: float
    """The time in which the microphone worked."""
    started: datetime | None


Site = dict[Recording, Scores]


@dataclass(frozen=True)
class Scoring:
    model: Model
    result_type = Scores

    @property
    def identity(self) -> str:
        return f"scores {self.model.id}"

    def __call__(self, path: Path) -> Outcome[Scores]:
        windows, deaf = scores_of(self.model, path)
        with AudioFile(path) as audio:
            listened_s = covered_s([(0, audio.duration_s)], but=deaf)
            return Outcome(Scores(recording_id(path), windows, listened_s, audio.origin().start.written))


def score_site(
    model: Model,
    audio: Sequence[Path],
    left_out: list[str],
    *,
    enough_s: float = float("inf"),
    workers: int | None = None,
) -> Site:
    """A copy of a recording counts once. Of more audio than `enough_s`, the same files are drawn every time, and
    those that the model has learnt from come last.
    """
    found = {own.recording.path: own.recording for folder in audio for own in whole_files(folder, "", left_out)}
    content = {path: marks(recording)["content"] for path, recording in found.items()}
    learnt = set(model.card.seen.get("content", ()))
    waiting = sorted(found, key=lambda path: (content[path] not in learnt, content[path]))
    by_id: dict[str, tuple[Recording, Scores]] = {}
    while waiting and (lacking_s := enough_s - sum(scores.listened_s for _, scores in by_id.values())) > 0:
        files = []
        while waiting and lacking_s > 0:
            files.append(waiting.pop())
            lacking_s -= found[files[-1]].duration_s
        for path, (scores, error) in work_through(Scoring(model), sorted(files), None, workers=workers):
            if scores:
                by_id.setdefault(scores.id, (found[path], scores))
            left_out += filter(None, [error])
    if not any(scores.listened_s for _, scores in by_id.values()):
        reason = "it is all silence, as from a dead microphone" if by_id else left_out[-1]
        raise PanthootError(f"no site audio can be used: {reason}")
    if count := sum(content[recording.path] in learnt for recording, _ in by_id.values()):
        log.warning(
            "the model has learnt from %d of these recordings, so it will raise more false alerts on others", count
        )
    if waiting:
        log.info("%d of the %d recordings, drawn by chance, are enough for this rate.", len(by_id), len(found))
    return dict(by_id.values())
