"""Verdicts from a table, and the scanned files that they belong to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import Recordings, id_or_none
from panthoot_edge.tables.table import file_named, read_table, tidy
from panthoot_edge.tables.times import JUDGED, Times
from panthoot_edge.tables.verdicts import Verdict, verdict_reader


class Judged(NamedTuple):
    file: str
    """Where its recording lay at the time."""
    recording: str | None
    """Its `recording_id`, if that is known."""
    verdict: Verdict


def read_verdicts(path: Path) -> list[Judged]:
    """From the CSV that `panthoot review` gives, or from the results of `scan` with a `verdict` column."""
    table = read_table(path, ["file", "label", "start_s", "verdict"])
    heard_in, starts, found = verdict_reader(table), table.numbers("starts"), []
    times, ids = Times(table) if "ends" in table.columns else None, dict[str, str | None]()
    for row in table.rows:
        if (heard := heard_in(row)) is None:
            continue
        if not row["recordingid"] and row["file"] not in ids:
            file = file_named(row["file"], Path(), path.parent)
            ids[row["file"]] = id_or_none(file) if file else None
        start_s, end_s = (times and times.span(row)) or (starts.read(row, "starts"),) * 2
        asked, drawn = Box(start_s, end_s, tidy(row["label"])), None
        if times and row[JUDGED[0]] and (part := times.judged_span(row)):
            drawn = Box(*part, heard, *times.band(row))
        found.append(Judged(row["file"], row["recordingid"] or ids[row["file"]], Verdict(asked, heard, drawn)))
    return found


def by_file(judged: Sequence[Judged], paths: Sequence[Path]) -> dict[Path | str, list[Verdict]]:
    """Under the path that has their recording's content. Those that none has stay under the name that they gave."""
    recordings, found = Recordings(paths), defaultdict[Path | str, list[Verdict]](list)
    for file, recording, verdict in judged:
        path = recordings.with_content(recording, file) if recording else recordings.called(file)
        found[path or file].append(verdict)
    return found
