"""A project as something to train on: its verdicts, and what the search is sure of in the rest of the archive."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND, UNSURE
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.discover import describe
from panthoot_trainer.data.examples import Dataset, Example, Recording
from panthoot_trainer.search.head import Heads
from panthoot_trainer.search.index import Index
from panthoot_trainer.search.project import Project
from panthoot_trainer.search.recordings import Known, Recordings
from panthoot_trainer.search.unjudged import guesses
from panthoot_trainer.search.verdicts import Verdicts
from panthoot_trainer.settings import DataSettings, TrainSettings

BATCH, SNR_DB = 64, (-6, 6)
CROPS_PER_EPOCH = 2048
"""A label's share of an epoch, for up to `MOST_LABELS`."""
MOST_LABELS = 4
_NOT_FOR_PROJECTS = {
    *DataSettings.model_fields.keys() - {"date_order"},
    *("model", "teacher", "mined_audio", "cache_dir", "mix", "snr_db", "batch_size", "schedule", "keep"),
}


@dataclass(frozen=True)
class Lesson:
    source: Literal["verdict", "guess", "random guess"]
    """A random guess is background that was drawn without regard to its score, and so may validate."""
    day: str
    recording: str


@dataclass(frozen=True)
class Lessons:
    dataset: Dataset
    about: dict[Example, Lesson]
    originals: list[Recording]
    """The recordings that the verdicts' clips were cut from."""
    settings: TrainSettings


def lessons_of(sources: Sequence[Path], settings: TrainSettings) -> Lessons:
    if len(sources) > 1:
        raise PanthootError("a search project is trained by itself; add other clips to it as examples or verdicts")
    usual = TrainSettings()
    if changed := sorted(name for name in _NOT_FOR_PROJECTS if getattr(settings, name) != getattr(usual, name)):
        raise PanthootError(f"the setting {changed[0]!r} is not for a search project, which trains `tiny` its own way")
    with Project(sources[0]) as project:
        folder, recordings = project.folder, Recordings(project.folder)
        labels, verdicts = project.targets(), Verdicts(folder).all()
        log_odds = Heads(labels, verdicts, Index(folder)).log_odds()
        guessed = guesses(labels, log_odds, verdicts, recordings, settings.seed)
        judged = [(own, recordings[own.recording]) for own in verdicts if own.verdict != UNSURE]

    dataset, about = Dataset(), dict[Example, Lesson]()
    for verdict, known in judged:
        clip = describe(folder.clips / verdict.clip_name)
        about[Example(clip, verdict.box_in_clip)] = Lesson("verdict", known.day, known.id)
    original = cache(_original)
    for (_, known, start_s, end_s), label, is_any in guessed:
        lesson = Lesson("random guess" if is_any else "guess", known.day, known.id)
        about[Example(original(known), Box(start_s, end_s, label))] = lesson
    if not any(label == BACKGROUND for _, label, _ in guessed):
        if not any(verdict.verdict == BACKGROUND for verdict in verdicts):
            raise PanthootError(
                f"{folder.path} has no background to learn from; plug in a card that it has indexed, or judge some "
                "stretches as background"
            )
        dataset.warnings.append(
            "no unjudged recording is at hand, and from the verdicts alone the model will raise more false alerts; "
            f"plug in a card, or say where the recordings are with `panthoot search start {folder.path} ARCHIVE`"
        )
    dataset.examples += about
    originals = [original(known) for _, known in judged if known.found_at]
    return Lessons(dataset, about, originals, _for_project(settings, folder.band, len(labels)))


def _original(known: Known) -> Recording:
    assert known.found_at is not None
    with AudioFile(known.found_at) as audio:
        group = known.day if known.origin.start.written else str(known.found_at)
        return Recording(known.found_at, audio.rate, known.duration_s, group)


def _for_project(settings: TrainSettings, band: tuple[float, float], labels: int) -> TrainSettings:
    crops = settings.crops_per_epoch if "crops_per_epoch" in settings.model_fields_set else None
    own = {"band": settings.band or band, "crops_per_epoch": crops or CROPS_PER_EPOCH * min(labels, MOST_LABELS)}
    return settings.model_copy(update=own | {"batch_size": BATCH, "snr_db": SNR_DB})
