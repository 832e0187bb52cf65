"""A new folder of clips with its manifest."""

import csv
import re
from pathlib import Path

import numpy as np
import soundfile

from panthoot_edge.audio.sndfile import for_libsndfile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import cell
from panthoot_trainer.data.examples import Example


def new_folder(path: Path) -> Path:
    if path.exists() and any(path.iterdir()):
        raise PanthootError(f"{path} is not empty; give a new folder as --out")
    path.mkdir(parents=True, exist_ok=True)
    return path


def unused(path: Path) -> Path:
    """Recorders on one schedule write files of one name. A table can only name what is UTF-8."""
    path = path.with_name(path.name.encode(errors="replace").decode().replace("?", "_"))
    names = (path.with_stem(f"{path.stem}_{number}" if number > 1 else path.stem) for number in range(1, 10**6))
    return next(name for name in names if not name.exists())


class ClipFolder:
    def __init__(self, path: Path) -> None:
        self._path, self._rows = new_folder(path), list[list[str]]()

    def add(self, example: Example, suffix: str, samples: Floats, rate: int) -> None:
        recording = example.recording
        folder = self._path / (re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", example.label)[:60])
        folder.mkdir(exist_ok=True)
        path = unused(folder / f"{recording.path.stem}_{suffix}.flac")
        soundfile.write(for_libsndfile(path), samples / max(1.0, float(np.abs(samples).max())), rate, "PCM_24")
        known = [recording.group, recording.recorder or "", recording.site or ""]
        self._rows.append([path.relative_to(self._path).as_posix(), example.label, *known])

    def finish(self) -> tuple[int, Path]:
        """Write the manifest, which keeps each clip in the group of its recording."""
        with (manifest := self._path / "manifest.csv").open(
            "w", newline="", encoding="utf-8", errors="replace"
        ) as file:
            csv.writer(file).writerows(
                [["file", "label", "group", "recorder", "site"], *(map(cell, row) for row in self._rows)]
            )
        return len(self._rows), manifest
