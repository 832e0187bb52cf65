"""Clips of detections for a colleague. Each says its site, time and score in its name, its tags and a table."""

import io
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile

from panthoot_edge.archive.placing import for_the_eye, later, local_text
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.sndfile import for_libsndfile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import DEVICE_NAME, unused, write_text
from panthoot_edge.common.labels import is_unsure
from panthoot_edge.common.rows import write_rows
from panthoot_edge.common.text import iso, printable
from panthoot_edge.tables.boxes import Box

TABLE = "manifest.csv"
COLUMNS = (
    *("file", "label", "start_s", "end_s", "score", "verdict", "site", "local_time", "start", "model", "threshold"),
    *("group", "source", "#source_start_s"),
)
"""With the verdicts filled in, the table serves as training data. Its `start_s` and `end_s` count within the clip."""
LONGEST_S = 60
"""Of a longer event, only the beginning is kept."""


@dataclass(frozen=True)
class Clipped:
    """One detection, and where its sound lies."""

    path: Path
    box: Box
    score: float
    site: str
    local_time: datetime | None
    model: str = ""
    threshold: float | None = None
    verdict: str | None = None
    source: str = ""
    """What to call its recording, if not by its name."""


def is_empty(folder: Path) -> bool:
    """Finder and Explorer leave files of their own in a folder that was only looked at."""
    litter = (".DS_Store", "desktop.ini", "Thumbs.db")
    return not folder.exists() or all(path.name in litter for path in folder.iterdir())


def new_folder(path: Path) -> Path:
    if not is_empty(path):
        raise PanthootError(f"{path} is not empty; name a new folder")
    path.mkdir(parents=True, exist_ok=True)
    return path


def as_file_name(text: str) -> str:
    """For any system, and short enough to leave room for more."""
    name = re.sub(
        r'[\x00-\x1f/\\:*?"<>|]|^[.=+@-]|[. ]$', "_", text.encode(errors="replace")[:70].decode(errors="ignore")
    )
    return DEVICE_NAME.sub(r"\g<0>_", name) or "_"


def write_clip(path: Path, samples: Floats, rate: int, **tags: str) -> None:
    path.parent.mkdir(exist_ok=True)
    samples = samples.reshape(len(samples), -1)
    with soundfile.SoundFile(for_libsndfile(path), "w", rate, samples.shape[1], "PCM_24", format="FLAC") as file:
        for name, text in tags.items():
            setattr(file, name, text)
        file.write(samples / max(1.0, float(np.abs(samples).max())))


class SharedClips:
    def __init__(self, folder: Path, margin_s: float) -> None:
        self._folder, self._margin_s, self._rows = new_folder(folder), margin_s, list[dict[str, object]]()

    def add(self, own: Clipped) -> None:
        """Raises PanthootError if its recording cannot be read."""
        box, clock = own.box, own.local_time
        from_s, end_s = max(0, box.start_s - self._margin_s), min(box.end_s, box.start_s + LONGEST_S)
        with AudioFile(own.path) as audio:
            samples = audio.read(from_s, max(end_s + self._margin_s, from_s + 0.5))
        # As in a recorder's names, the time is that of the first sample, so the clip can be scanned again.
        first = later(clock, from_s - box.start_s)
        when = f"{first:%Y%m%dT%H%M%S%z}" if first else f"{as_file_name(own.path.stem)}_at_{box.start_s:.0f}s"
        name = "_".join(
            filter(None, [own.site and as_file_name(own.site), when, as_file_name(box.label), f"{own.score:.2f}"])
        )
        # A folder is taken for a class, and a detection that nobody has judged belongs to none.
        folder = self._folder if is_unsure(own.verdict or "") else self._folder / as_file_name(own.verdict or "")
        path = unused(folder / f"{name}.flac")
        facts = {"site": own.site, "time": for_the_eye(clock), "score": f"{own.score:.3f}", "model": own.model}
        comment = "; ".join(f"{key} {value}" for key, value in facts.items() if value)
        write_clip(path, samples, audio.rate, title=printable(box.label), comment=printable(comment))
        row = {name: getattr(own, name) for name in ("score", "verdict", "site", "model", "threshold")}
        row |= {"file": path.relative_to(self._folder).as_posix(), "label": box.label}
        row |= {"start_s": round(box.start_s - from_s, 3), "end_s": round(min(end_s, audio.read_s) - from_s, 3)}
        row |= {"source": own.source or own.path.name, "#source_start_s": None if own.source else box.start_s}
        if clock:
            row |= {"local_time": local_text(clock), "group": clock.date().isoformat()}
            row |= {"start": iso(clock.astimezone(UTC).timestamp())} if clock.tzinfo else {}
        self._rows.append(row)

    def finish(self) -> tuple[int, Path]:
        write_rows(self._rows, COLUMNS, "csv", text := io.StringIO())
        write_text(table := self._folder / TABLE, text.getvalue())
        return len(self._rows), table
