"""Tables with a header, other than Raven's: a person's own, BirdNET-Analyzer's, DCASE's and Kaleidoscope's."""

from collections.abc import Callable
from pathlib import Path

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.labels import UNSURE
from panthoot_edge.tables.boxes import Box, Selection
from panthoot_edge.tables.table import Row, Table, column_key, find_table, tidy
from panthoot_edge.tables.times import Times, has_times
from panthoot_edge.tables.verdicts import verdict_reader

FILE_COLUMNS = ("file", "filename", "filepath", "path", "audiofile", "soundfile", "soundfiles")
_OTHERS_FILE_COLUMNS = ("audiofilename", "infile")
LABEL_COLUMNS = (
    *("annotation", "species", "class", "calltype", "soundtype", "sonotype", "label", "commonname"),
    *("eventlabel", "manualid"),
)
_RESULTS = (
    {"file", "label", "starts", "ends", "score"},
    {"selection", "view", "channel", "begintimes", "endtimes", "lowfreqhz", "highfreqhz"}
    | {"beginpath", "beginfile", "fileoffsets", "annotation", "score"},
)
"""The columns of a detector's findings, as plain rows and for Raven."""
_BESIDE_RESULTS = {"site", "clock", "localtime", "start", "end", "secondstage", "model", "threshold", "version"}
_MARKS = {"POS": "{}", "UNK": "{}?", "NEG": ""}
"""DCASE's few-shot tables have a column for each label, with one of these in each row."""


def find_columns(path: Path, text: str) -> Table | None:
    def has_start(keys: set[str]) -> bool:  # a label track's row may hold the word "start"
        return has_times(keys) and sum(not key.isdecimal() for key in keys if key) > 1

    return find_table(path, text, has_start) or find_table(path, text, names_files)


def names_files(keys: set[str]) -> bool:
    return len(keys) > 1 and not keys.isdisjoint(FILE_COLUMNS)


def is_birdnets(table: Table) -> bool:
    return "confidence" in table.columns and bool(table.first_of("commonname", "scientificname"))


def has_verdicts(table: Table) -> bool:
    return "verdict" in table.columns


def why_no_labels(table: Table, chosen: str | None) -> str | None:
    """For a table of Panthoot's own that looks like labels, and holds none to learn from."""
    if {"station", "clocksynced"} <= table.columns.keys() and not table.first_of(*FILE_COLUMNS):
        return f"{table.path} lists alerts without their audio; download 'Verdicts with their clips' from the hub"
    keys = table.columns.keys()
    is_scans = "alerts" in keys or {"outcome", "score", "threshold"} <= keys or keys - _BESIDE_RESULTS in _RESULTS
    if is_scans and not has_verdicts(table) and column_key(chosen or "") not in table.columns:
        return (
            f"{table.path} is what `scan` found, and nobody's labels; judge it with `panthoot review`, add a 'verdict' "
            "column, or, if you have corrected every row, name the labels with --label-column"
        )
    return None


def label_reader(table: Table, column: str | None) -> Callable[[Row], str]:
    """A row without a verdict is unknown."""
    if column != "verdict":
        return lambda row: tidy(row[column or ""])
    read = verdict_reader(table, next((key for key in ("label", *LABEL_COLUMNS) if table.is_filled(key)), None))
    return lambda row: read(row) or UNSURE


def is_manifest(table: Table) -> bool:
    """A list of files, or of parts of them. Unlike a recording's own table, it says nothing about the rest."""
    is_ravens = "selection" in table.columns and table.first_of("begintimes", "begintime")
    return bool(table.first_of(*FILE_COLUMNS)) and not (
        is_ravens or is_birdnets(table) or "eventlabel" in table.columns
    )


def has_labels(table: Table, chosen: str | None) -> bool:
    return bool(table.first_of(column_key(chosen or ""), "verdict", *LABEL_COLUMNS, "scientificname") or _marked(table))


def label_column(table: Table, chosen: str | None, *, needed: bool = True) -> str | None:
    """A verdict outranks the label that it judges."""
    names = ", ".join(repr(name) for name in table.columns.values())
    if chosen:
        if column_key(chosen) not in table.columns:
            guess = nearest(chosen, table.columns.values())
            raise PanthootError(f"{table.path} has no column {chosen!r}; did you mean {guess!r}?")
        return column_key(chosen)
    if has_verdicts(table) or (is_manifest(table) and "label" in table.columns):
        return table.first_of("verdict", "label")
    filled = {key: cells for key in LABEL_COLUMNS if any(cells := tuple(row[key] for row in table.rows))}
    if needed and len(set(filled.values())) > 1:
        choices = " and ".join(repr(table.columns[key]) for key in filled)
        raise PanthootError(f"{table.path}: both {choices} could hold the label; pick one with --label-column")
    found = next(iter(filled), None) or table.first_of("scientificname", *LABEL_COLUMNS)
    if needed and table.rows and not found:
        raise PanthootError(f"{table.path}: no column looks like the label; pick one of {names} with --label-column")
    return found


def selections(table: Table, chosen: str | None = None, *, need_labels: bool = True) -> list[Selection]:
    times, marked = Times(table), _marked(table)
    if table.rows and not times.are_given:
        raise PanthootError(
            f"{table.path} does not say where its sounds lie; give it the columns 'start_s' and 'end_s'"
        )
    label = None if marked and not chosen else label_column(table, chosen, needed=need_labels)
    found, label_of, by_model = [], label_reader(table, label), is_birdnets(table) and not has_verdicts(table)
    for row in table.rows:
        if label is None or label in marked:
            labels = [_MARKS[row[key]].format(table.columns[key]) for key in ([label] if label else marked)]
            labels = [tidy(name) for name in labels if name] if marked else [""]
        else:
            labels = [label_of(row)]
        span, file = times.judged_span(row), _file_of(table, row)
        if span is None and any(labels):
            raise row.error("no start and end; fill them in or delete the row")
        band = (None, None) if is_birdnets(table) else times.band(row)
        boxes: list[Box | None] = [Box(*span, name, *band, tidy(row["taxon"])) for name in labels] if span else []
        found += [
            Selection(box, row.where, file, by_model=by_model, is_verdict=has_verdicts(table))
            for box in boxes or [None]
        ]
    return found


def _file_of(table: Table, row: Row) -> str | None:
    name = row[table.first_of(*FILE_COLUMNS, *_OTHERS_FILE_COLUMNS) or ""]
    return "/".join(filter(None, [row["folder"], name])) if name else None


def _marked(table: Table) -> list[str]:
    return [key for key in table.columns if table.rows and all(row[key] in _MARKS for row in table.rows)]
