"""Verdicts from a CSV file, such as the rows of `search next` once they are filled in."""

from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables import columns
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.table import MISSING, file_named, find_table, table_text
from panthoot_edge.tables.times import Times
from panthoot_trainer.search.project import Answer
from panthoot_trainer.search.verdicts import span_in, spelt

_YES, _NO = ("yes", "y", "true"), ("no", "n", "false")


def read_answers(path: Path) -> tuple[list[Answer], int]:
    """The verdicts, and the number of rows that have none. A `verdict` column outranks `label`."""
    table = find_table(path, table_text(path), columns.names_files)
    if not table or not (column := table.first_of("verdict", "label")):
        raise PanthootError(f"{path} needs a header row with 'file', 'start_s', 'end_s' and 'label'")
    times, file, answers = Times(table), str(table.first_of(*columns.FILE_COLUMNS)), []
    for row in table.rows:
        if (label := row[column]) in MISSING:
            continue
        if label.casefold() in (*_YES, *_NO):
            raise row.error(f"{label!r} does not say what the stretch holds; write its label, or background")
        if (recording := file_named(row[file], path.parent, Path())) is None:
            raise row.error(f"there is no file {row[file]!r}; is its card plugged in?")
        span, band = times.span(row), times.band(row)
        try:
            with AudioFile(recording) as audio:
                span, label = span_in(audio, span), spelt(label, [])
        except PanthootError as error:
            raise row.error(str(error)) from None
        answers.append(Answer(recording, span, label, Box(*span, label, *band) if band[1] else None))
    return answers, len(table.rows) - len(answers)
