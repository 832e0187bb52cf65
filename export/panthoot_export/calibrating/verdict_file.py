"""The verdicts of a calibration, as a table that `train`, `review` and `scan` can read too."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from panthoot_edge.archive.judged import Judged, read_verdicts
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.rows import write_rows

COLUMNS = (
    *("file", "label", "start_s", "end_s", "verdict"),
    *("judged_from_s", "judged_to_s", "low_hz", "high_hz", "recording_id"),
)


def write_table(rows: Iterable[Judged], out: TextIO) -> None:
    write_rows(map(_cells, rows), COLUMNS, "csv", out)


def _cells(row: Judged) -> dict[str, object]:
    asked, drawn = row.verdict.asked, row.verdict.drawn
    part = (drawn.start_s, drawn.end_s, drawn.low_hz, drawn.high_hz) if drawn else (None,) * 4
    cells = (row.file, asked.label, asked.start_s, asked.end_s, row.verdict.heard, *part, row.recording)
    return dict(zip(COLUMNS, cells, strict=True))


class VerdictFile:
    """It also keeps those of recordings that are not being used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = read_verdicts(path) if path.exists() else []

    def put(self, new: Sequence[Judged]) -> None:
        """Each replaces any on the same stretch. One that heard nothing takes that back."""
        rows = {(own.recording or own.file, own.verdict.asked): own for own in (*self.rows, *new)}
        kept = [own for own in rows.values() if own.verdict.heard]
        write_table(kept, text := io.StringIO())
        write_durably(self.path, text.getvalue().encode(errors="surrogateescape"))
        self.rows = kept
