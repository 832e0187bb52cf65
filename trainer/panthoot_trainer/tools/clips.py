"""Cutting selections out of their recordings."""

from collections.abc import Iterator
from pathlib import Path

from panthoot_edge.archive.placing import later
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_trainer.data.examples import Dataset, Example
from panthoot_trainer.tools.folder import ClipFolder

POINT_S = 0.25
"""Kept on either side of a label that marks a moment and has no length."""


def with_audio(dataset: Dataset, margin_s: float = 0) -> Iterator[tuple[Example, Floats]]:
    for example in progress(dataset.examples, "examples"):
        around_s = margin_s or (0 if example.duration_s else POINT_S)
        try:
            with AudioFile(example.recording.path) as audio:
                samples = audio.read(max(0, example.box.start_s - around_s), example.box.end_s + around_s)
        except PanthootError as error:
            dataset.unreadable.append(str(error))
        else:
            yield example, samples


def cut_clips(dataset: Dataset, out: Path, margin_s: float) -> tuple[int, Path]:
    folder = ClipFolder(out)
    for example, samples in with_audio(dataset, margin_s):
        recording, start_s = example.recording, example.box.start_s
        folder.add(example, f"{start_s:.3f}", samples, recording.rate, later(recording.clock, start_s))
    return folder.finish()
