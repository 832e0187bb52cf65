"""A new folder of clips with its manifest."""

import io
from datetime import datetime
from pathlib import Path

from panthoot_edge.archive.placing import local_text
from panthoot_edge.archive.shared_clips import as_file_name, new_folder, write_clip
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.files import unused, write_text
from panthoot_edge.common.rows import write_rows
from panthoot_trainer.data.examples import Example

COLUMNS = ("file", "label", "group", "recorder", "site", "local_time")


class ClipFolder:
    def __init__(self, path: Path) -> None:
        self._path, self._rows = new_folder(path), list[dict[str, str | None]]()

    def add(self, example: Example, suffix: str, samples: Floats, rate: int, clock: datetime | None = None) -> None:
        recording = example.recording
        path = unused(self._path / as_file_name(example.label) / f"{recording.path.stem}_{suffix}.flac")
        write_clip(path, samples, rate)
        known = (recording.group, recording.recorder, recording.site, local_text(clock))
        self._rows.append(
            dict(zip(COLUMNS, (path.relative_to(self._path).as_posix(), example.label, *known), strict=True))
        )

    def finish(self) -> tuple[int, Path]:
        """Write the manifest, which keeps each clip in the group of its recording."""
        write_rows(self._rows, COLUMNS, "csv", text := io.StringIO())
        write_text(manifest := self._path / "manifest.csv", text.getvalue())
        return len(self._rows), manifest
