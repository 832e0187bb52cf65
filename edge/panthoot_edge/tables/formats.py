"""Which kind of annotations a file holds. Its header decides: only a file without one can be a label track."""

from pathlib import Path

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables import columns, raven, sonic_visualiser, textgrid, tracks
from panthoot_edge.tables.boxes import Selection
from panthoot_edge.tables.table import SPREADSHEETS, table_text
from panthoot_edge.tables.times import has_times

_TRACKS = (".txt", ".ann")
OWN_SUFFIXES = (".textgrid", ".svl", ".ann")
READ = (".txt", ".csv", ".tsv", ".jsonl", *OWN_SUFFIXES)
NOT_READ = {
    ".eaf": "export it from ELAN as a Praat TextGrid",
    ".sv": "in Sonic Visualiser, use 'Export Annotation Layer'",
    **dict.fromkeys((".aup", ".aup3"), "in Audacity, use 'Export Labels'"),
    **dict.fromkeys((".jams", ".rttm", ".lab", ".phn", ".data"), "save it as a CSV with start_s, end_s and label"),
}
_MAYBE = {
    **dict.fromkeys(SPREADSHEETS, "save it as CSV"),
    **dict.fromkeys((".json", ".xml", ".mat"), "if it holds labels, save them as a CSV with start_s, end_s and label"),
}
"""These are taken for annotations only when they are named after a recording."""
SUFFIXES = (*READ, *NOT_READ, *_MAYBE)


class NotUsed(PanthootError):
    """The file looks like annotations, and gives no boxes."""


class IsManifest(NotUsed):
    pass


def read_selections(path: Path, label_column: str | None = None, *, need_labels: bool = True) -> list[Selection] | None:
    """The selections of a file that is meant to hold some, or None if it is no table of any known kind."""
    suffix = path.suffix.lower()
    if remedy := (NOT_READ | _MAYBE).get(suffix):
        raise NotUsed(f"{path} is not read; {remedy}")
    text = table_text(path)
    if not text.strip():
        raise NotUsed(f"{path} is empty; for a recording without calls, give its table a header and no rows")
    if suffix == ".textgrid":
        return textgrid.selections(path, text, label_column, need_labels=need_labels)
    if suffix == ".svl":
        return sonic_visualiser.selections(path, text)
    if table := raven.find_raven(path, text):
        return raven.selections(table, label_column, need_labels=need_labels)
    if table := columns.find_columns(path, text):
        if not (has_times(set(table.columns)) or columns.has_labels(table, label_column)):
            return None
        return columns.selections(table, label_column, need_labels=need_labels)
    return tracks.selections(path, text)


def refuse_results(path: Path, label_column: str | None) -> None:
    """Raises `NotUsed` for a table of what a detector found, which nobody has judged."""
    if path.suffix.lower() in READ and path.suffix.lower() not in OWN_SUFFIXES:
        table = raven.find_raven(path, text := table_text(path)) or columns.find_columns(path, text)
        if table and (why := columns.why_no_labels(table, label_column)):
            raise NotUsed(why)


def holds_annotations(path: Path, label_column: str | None) -> bool:
    """For a file that is named after no recording. Notes, logs and any table of numbers lie beside recordings too."""
    suffix = path.suffix.lower()
    if suffix in OWN_SUFFIXES or suffix not in READ:
        return suffix not in _MAYBE
    try:
        text = table_text(path)
        if raven.find_raven(path, text):
            return True
        if (table := columns.find_columns(path, text)) is None:
            found = tracks.selections(path, text)
            return bool(found and (suffix in _TRACKS or found[0].file))
    except PanthootError:
        return path.name.casefold().endswith("selections.txt")  # reading it will name its fault
    if why := columns.why_no_labels(table, label_column):
        raise NotUsed(why)
    if columns.is_manifest(table) and columns.has_labels(table, label_column):
        raise IsManifest(f"{path} is a manifest; give it by name to use it")
    return has_times(set(table.columns)) and columns.has_labels(table, label_column)
