"""Dates as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

from panthoot_edge.common.errors import PanthootError

DateOrder = Literal["ymd", "dmy", "mdy"]
ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")
Readings = dict[DateOrder, date]

_NUMERIC = re.compile(r"(\d{1,4})([-/._ ])(\d\d?)\2(\d{1,4})\.?|(\d{8})")
_CLOCK = re.compile(r"(?<=\d)(?:T|,? +)(\d\d?:\d\d.*)$")


def readings_of(parts: str | tuple[str, str, str], order: DateOrder | None = None) -> Readings:
    """The date that three numbers, or a run of six or eight digits, are in each order in which they are one.

    `order` settles only what is open: a year of four digits is a year wherever it stands.
    """
    found: Readings = {}
    for own in ORDERS:
        cuts = (len(parts) - 4, len(parts) - 2) if own == "ymd" else (2, 4)
        numbers = (parts[: cuts[0]], parts[cuts[0] : cuts[1]], parts[cuts[1] :]) if isinstance(parts, str) else parts
        year, month, day = (numbers[own.index(letter)] for letter in "ymd")
        if re.fullmatch(r"(19|20)?\d\d", year) and len(month) <= 2 and len(day) <= 2:
            with suppress(ValueError):
                found[own] = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    if "ymd" in found and (len(parts) == 8 or len(parts[0]) == 4):
        return dict.fromkeys(ORDERS, found["ymd"])
    return {own: day for own, day in found.items() if own == order} or found


def readings_in(text: str, order: DateOrder | None = None) -> Readings:
    """For a cell or an argument. Empty if it is no date. A time of day after the date is passed over."""
    text = split_clock(text)[0]
    if match := _NUMERIC.fullmatch(text):
        found = readings_of(match[5] or (match[1], match[3], match[4]), order)
        if match[2] in ("/", ".") and len(match[1]) < 4 and len(found) > 1:
            found.pop("ymd", None)  # no spreadsheet writes 14/03/26 for the year 2014
        return found
    if len(text) > 40 or not re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text):
        return {}
    from dateutil import parser

    # It fills in whatever is missing, so the date is whole only if other fillings change nothing.
    with suppress(ValueError, OverflowError):
        first, second = (parser.parse(text, default=datetime(n, n, n), ignoretz=True) for n in (1, 3))  # noqa: DTZ001
        if first == second and 1900 < first.year < 2100:
            return dict.fromkeys(ORDERS, first.date())
    return {}


def split_clock(text: str) -> tuple[str, str]:
    """A date, and the time of day that may follow it."""
    match = _CLOCK.search(text := text.strip())
    return (text[: match.start()], match[1]) if match else (text, "")


def read_dates(cells: Iterable[str], order: DateOrder | None = None) -> dict[str, date]:
    """The dates among one table's cells. Whether 03/04/2026 is in March follows from how the others are written."""
    readings = {cell: found for cell in dict.fromkeys(cells) if (found := readings_in(cell, order))}
    fitting = [own for own in ORDERS if all(own in found for found in readings.values())]
    if not fitting:
        first, *others = sorted(readings, key=lambda cell: len(readings[cell]))
        other = next((cell for cell in others if not readings[cell].keys() & readings[first].keys()), others[0])
        raise PanthootError(f"{first!r} and {other!r} have day and month in different orders; write them as 2026-03-14")
    for cell, found in readings.items():
        if len(days := {found[own] for own in fitting}) > 1:
            raise PanthootError(could_be(cell, days))
    return {cell: found[fitting[0]] for cell, found in readings.items()}


def could_be(text: str, days: Iterable[date]) -> str:
    choices = " or ".join(f"{day.day} {day:%B %Y}" for day in sorted(set(days)))
    return f"{text!r} could be {choices}; say how dates are written with --date-order ymd, dmy or mdy"
