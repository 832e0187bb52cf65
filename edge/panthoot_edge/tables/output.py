"""Where a command's table goes: to the terminal, or with `--out` into a file that holds nobody's work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TextIO

from panthoot_edge.audio.finding import is_audio
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import read_text, refuse_if_in_use, replacing
from panthoot_edge.tables.table import LIMIT_MB, SPREADSHEETS, find_table

_OURS = (
    {"file", "label", "starts", "ends", "score"},
    {"beginpath", "annotation", "score"},
    {"site", "date", "label", "efforth"},
    {"file", "prediction"},
    {"station", "start", "clocksynced"},
)
"""Columns of the tables that a command can make again: of `scan` and `search next`, `predict` and `events`."""


def format_of(path: Path | None) -> Literal["csv", "jsonl"] | None:
    suffix = path.suffix.lower() if path else ""
    return "csv" if suffix == ".csv" else "jsonl" if suffix == ".jsonl" else None


@contextmanager
def output_to(path: Path | None) -> Iterator[TextIO]:
    """A file is written whole or not at all, in UTF-8 whatever the terminal would make of it."""
    if path is None:
        yield sys.stdout
        sys.stdout.flush()
        return
    refuse_if_in_use(path)
    _check(path)
    with replacing(path, or_beside=True) as scratch:
        with scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            yield file
        _check(path)  # a scan may take a day


def _check(path: Path) -> None:
    if path.is_dir() or is_audio(path) or path.suffix.lower() in SPREADSHEETS:
        raise PanthootError(f"{path} cannot take a table; give --out a file whose name ends with .csv or .jsonl")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    table = None
    with suppress(PanthootError):
        if path.is_file():
            text = read_text(path, limit_mb=4 * LIMIT_MB)
            table = find_table(path, text, lambda keys: any(own <= keys for own in _OURS))
    if table is None:
        raise PanthootError(f"{path} is there already, and is no earlier result; give --out another name")
    if table.is_filled("verdict"):
        raise PanthootError(f"{path} holds verdicts, which would be lost; give --out another name")
