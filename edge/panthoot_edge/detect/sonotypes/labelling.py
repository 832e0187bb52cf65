"""`classify`: from tables of boxes to one table with their sonotypes."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.sonotypes.classifier import Classifier, Verdict
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.raven import RavenWriter

log = logging.getLogger(__name__)


def label_boxes(classifier: Classifier, data: Path, label_column: str | None, out: TextIO) -> list[str]:
    """Gives a line for each recording that had to be left out."""
    if not data.exists():
        raise PanthootError(f"{data}: no such file or folder")
    found = find_annotations(data, label_column, need_labels=False)
    if not found.boxes:
        raise PanthootError([*found.without_audio, *found.unused, f"{data} holds no table of a recording"][0])
    for line in (*(f"not used: {line}" for line in found.unused), *found.wrong_boxes):
        log.warning("%s", line)
    writer, problems = RavenWriter(out, ["Score", "Group", "Familiar", "Given"]), found.without_audio
    for path, boxes in progress(found.boxes.items(), "recordings", len(found.boxes)):
        try:
            with AudioFile(path) as audio:
                writer.add(path, audio.duration_s, [_row(box, classifier.of_box(audio, box)) for box in boxes])
        except PanthootError as error:
            problems.append(str(error))
    return problems


def _row(box: Box, verdict: Verdict) -> tuple[Box, list[str]]:
    band = {"low_hz": verdict.box.low_hz, "high_hz": verdict.box.high_hz} if box.high_hz is None else {}
    more = [f"{verdict.probabilities.max():.3f}", verdict.taxon or "", "yes" if verdict.familiar else "no", box.label]
    return replace(box, label=verdict.label, **band), more  # type: ignore[arg-type]
