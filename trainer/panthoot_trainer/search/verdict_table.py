"""Verdicts from a CSV file: the rows of `search next` once they are filled in, or the review page's download."""

from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables import columns
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import find_moved
from panthoot_edge.tables.table import MISSING, Row, file_named, find_table, table_text
from panthoot_edge.tables.times import Times
from panthoot_edge.tables.verdicts import verdict_reader
from panthoot_trainer.search.project import Answer
from panthoot_trainer.search.recordings import Recordings
from panthoot_trainer.search.verdicts import span_in, spelt


def read_answers(path: Path, recordings: Recordings) -> tuple[list[Answer], int]:
    """The verdicts, and the number of rows that have none. A `verdict` column outranks `label`."""
    table = find_table(path, table_text(path), columns.names_files)
    if not table or not table.first_of("verdict", "label"):
        raise PanthootError(f"{path} needs a header row with 'file', 'start_s', 'end_s' and 'label'")
    verdict_of = verdict_reader(table) if "verdict" in table.columns else _label_of
    times, file, answers = Times(table), str(table.first_of(*columns.FILE_COLUMNS)), []
    for row in table.rows:
        if (label := verdict_of(row)) is None:
            continue
        if (recording := _recording_of(row, row[file], recordings)) is None:
            raise row.error(f"there is no file {row[file]!r}, or it holds another recording; is its card plugged in?")
        span, drawn, band = times.span(row), times.judged_span(row), times.band(row)
        try:
            with AudioFile(recording) as audio:
                stretch, label = span_in(audio, span), spelt(label, [])
        except PanthootError as error:
            raise row.error(str(error)) from None
        box = Box(*(drawn or stretch), label, *band) if band[1] or drawn != span else None
        answers.append(Answer(recording, stretch, label, box))
    return answers, len(table.rows) - len(answers)


def _label_of(row: Row) -> str | None:
    if (label := row["label"]).casefold() in ("yes", "no"):
        raise row.error(f"{label!r} does not say what the stretch holds; write its label, or background")
    return None if label in MISSING else label


def _recording_of(row: Row, name: str, recordings: Recordings) -> Path | None:
    folders = row.path.parent, Path()
    if not (id := row["recordingid"]):
        return file_named(name, *folders)
    known = recordings.get(id)
    return (known and known.found_at) or find_moved(name, id, folders)
