"""Praat's TextGrids, through crowsetta."""

import io
import re
from pathlib import Path

from panthoot_edge.common.errors import PanthootError, nearest, needs_extra
from panthoot_edge.tables.boxes import Box, Selection
from panthoot_edge.tables.table import tidy

EVERY_TIER = "*"
_LINE = re.compile(r'(?:"[^"]*"|[^"\n])+')
_LAST_NUMBER = re.compile(r"(?<![^\s=])-?[\d.]+(?:e[+-]?\d+)?(?=\s*$)", re.IGNORECASE)


def selections(path: Path, text: str, tier: str | None, *, need_labels: bool = True) -> list[Selection]:
    """Of the one tier that has labels, or the chosen one. An interval without text is unmarked audio."""
    with needs_extra("train"):
        from crowsetta.formats.seq.textgrid.parse import parse_fp

    try:
        lines = [_plain(line) for line in _LINE.findall(re.sub("\r\n?", "\n", text)) if line.strip()]
        tiers = parse_fp(io.StringIO("\n".join([*lines[:2], "", *lines[2:], ""])))["tiers"]
    except (AttributeError, ValueError, UnboundLocalError):
        raise PanthootError(f"{path} is not a whole TextGrid; in Praat, use 'Save as text file'") from None

    found: dict[str, list[Selection]] = {}
    for own in tiers:
        marks = (
            [(interval.xmin, interval.xmax, interval.text) for interval in own.intervals]
            if hasattr(own, "intervals")
            else [(point.number, point.number, point.mark) for point in own.points]
        )
        found.setdefault(tidy(own.name), []).extend(
            Selection(Box(start_s, end_s, tidy(label.replace('""', '"'))), f"{path} tier {own.name!r}")
            for start_s, end_s, label in marks
            if label.strip()
        )
    if tier not in (None, EVERY_TIER):
        if not (chosen := [name for name in found if name.casefold() == tidy(str(tier)).casefold()]):
            raise PanthootError(f"{path} has no tier {tier!r}; did you mean {nearest(str(tier), [*found, '*'])!r}?")
        return found[chosen[0]]
    if need_labels and tier is None and len(filled := [repr(name) for name in found if found[name]]) > 1:
        raise PanthootError(
            f"{path}: the tiers {' and '.join(filled)} could hold the labels; pick one with --label-column, "
            f"or all with --label-column '{EVERY_TIER}'"
        )
    return [selection for own in found.values() for selection in own]


def _plain(line: str) -> str:
    """crowsetta takes a value from each line, and would read 5e-05 as 5, and -1 as 1."""
    if '"' in line:
        return line.replace("\n", " ")
    return _LAST_NUMBER.sub(lambda n: f"{max(0, float(n[0])):.9f}" if re.search("[-eE]", n[0]) else n[0], line)
