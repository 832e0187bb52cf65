"""Rows as JSON lines, CSV or a table for the eye."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TextIO

from panthoot_edge.common.text import cell, printable

RowFormat = Literal["table", "jsonl", "csv"]


def write_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], format: RowFormat, out: TextIO) -> None:
    """JSON lines hold all of each row; the others, the given columns."""
    if format == "jsonl":
        out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    elif format == "csv":
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(map(cell, columns))
        writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    else:
        lines = [columns, *([printable(str("-" if row.get(c) is None else row[c])) for c in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        out.writelines("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
