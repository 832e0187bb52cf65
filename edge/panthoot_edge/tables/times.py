"""Which columns of a table say where a sound lies. No column that looks like one of them is passed over in silence."""

import re
from typing import NamedTuple

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import band_of
from panthoot_edge.tables.table import MISSING, Row, Table

JUDGED = ("judgedfroms", "judgedtos")
_SECONDS = {"s|secs?|seconds?": 1, "ms|msecs?|milliseconds?": 1e-3, "mins?|minutes?": 60, "": 1}
_HERTZ = {"hz": 1, "khz": 1e3, "": 1}
_OF = "(?:time|t|event|call|sound|seg|segment|box|label|annotation)?"
_FREQUENCY = "(?:f|freq|frequency)"
_START = f"{_OF}(?:start|begin|beginning|onset)(?:time)?|from|tmin|t0|xmin"
_END = f"{_OF}(?:end|stop|finish)(?:time)?|to|tmax|t1|xmax"
_OFFSET = f"{_OF}offset(?:time)?"
_DURATION = f"{_OF}(?:duration|dur|length)|deltatime"
_LOW = f"(?:low|lower|min){_FREQUENCY}?|{_FREQUENCY}(?:low|min)|extentstart"
_HIGH = f"(?:high|upper|max){_FREQUENCY}?|{_FREQUENCY}(?:high|max)|extentend"

_TIME_WORD = re.compile(
    r"\b(start|begin|onset|end|stop|offset|from|to|time|duration|dur|position|timestamp|datetime|t[012]?|[tx]m(in|ax)"
    r"|sec|second|ms|frame|d[eé]but|fin|in[ií]cio|fim|mulai|akhir)s?\b|\b(start|begin|end|stop)[a-z]*(time|sample|frame)"
    r"|. s$|^length$"
)
_FREQUENCY_WORD = re.compile(r"freq|hz|\brate\b|\bzone\b|\bextent\b")
_CLOCK = re.compile(r"\d:\d\d|\d[-/]\d+[-/]\d|\d\.\d+\.\d")


class Column(NamedTuple):
    key: str
    unit: float


def looks_like_time(name: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    return bool(_TIME_WORD.search(words)) and not _FREQUENCY_WORD.search(words)


def has_times(keys: set[str]) -> bool:
    """Whether a header has a column for the start, or for a moment and a length."""
    return bool(_named(keys, _START, _SECONDS) or (keys & {"offset", "time"} and _named(keys, _DURATION, _SECONDS)))


def _named(keys: set[str], pattern: str, units: dict[str, float]) -> list[Column]:
    """Those that name their unit come first."""
    return [
        Column(key, factor)
        for unit, factor in units.items()
        for key in sorted(keys)
        if re.fullmatch(f"(?:{pattern})(?:in)?(?:{unit})", key)
    ]


class Times:
    """Reads the time and the band of each row. Raises if the table has a time that it cannot use."""

    def __init__(self, table: Table) -> None:
        self._table = table
        keys = {key for key in table.columns if table.has_figures(key) or not table.is_filled(key)}
        numeric = {key for key in keys if not any(_CLOCK.search(row[key]) for row in table.rows)}

        def find(pattern: str, units: dict[str, float] = _SECONDS) -> Column | None:
            return next(iter(_named(numeric, pattern, units)), None)

        # Beside a verdict: the part of the row's stretch that the reviewer was shown, or drew.
        self._judged = [Column(key, 1) for key in JUDGED if key in table.columns]
        self._length = find(_DURATION)
        self._start = find(_START) or (self._length and find(f"{_OFFSET}|time"))
        self._end = find(_END) or (find(_OFFSET) if self._start and "onset" in self._start.key else None)
        # warbleR's columns are in kilohertz, and do not say so.
        self._low = find(_LOW, _HERTZ) or find("bottomfreq", {"": 1e3})
        self._high = find(_HIGH, _HERTZ) or find("topfreq", {"": 1e3})
        times = [self._start, self._end, self._length] if self._start and (self._end or self._length) else []
        times += self._judged if times and len(self._judged) == len(JUDGED) else []
        self._numbers = table.numbers(*(column and column.key for column in (*times, self._low, self._high)))

        # Beside the times that are used, the date and hour of a call add nothing. `alert_s` is from `scan`.
        used = {column.key for column in times if column} | ((keys - numeric) | {"alerts"} if times else set())
        used |= {"localtime"} - numeric  # Panthoot's own tables have it, also those of whole clips
        for key, name in table.columns.items():
            if key not in used and looks_like_time(name) and table.has_figures(key):
                raise PanthootError(
                    f"{table.path}: the column {name!r} looks like a time, and would not be used. To say where a sound "
                    "lies, give 'start_s' and 'end_s' in seconds from the recording's start; to have a column passed "
                    "over, put # before its name"
                )
        self.are_given = bool(times)

    def span(self, row: Row) -> tuple[float, float] | None:
        """None where the row gives no time, and so speaks of its whole recording."""
        start, end, length = (
            column if column and row[column.key] not in MISSING else None
            for column in (self._start, self._end, self._length)
        )
        if not self.are_given or not (start or end):
            return None
        if not start or not (end or length):
            raise row.error(f"no {'end' if start else 'start'}; fill it in or delete the row")
        start_s = self._read(row, start)
        ends_s = [round(first_s + self._read(row, own), 9) for first_s, own in ((0, end), (start_s, length)) if own]
        if max(ends_s) - min(ends_s) > 1:
            assert length is not None
            raise row.error(
                f"{self._table.columns[length.key]!r} is not the time from start to end; mend it, or put # before the "
                "column's name to have it passed over"
            )
        return start_s, ends_s[0]

    def judged_span(self, row: Row) -> tuple[float, float] | None:
        """As `span`, or the part of it that its verdict speaks of."""
        if len(self._judged) < len(JUDGED) or any(row[key] in MISSING for key in JUDGED):
            return self.span(row)
        return self._read(row, self._judged[0]), self._read(row, self._judged[1])

    def band(self, row: Row) -> tuple[float | None, float | None]:
        if not (self._low and self._high) or row[self._high.key] in MISSING:
            return None, None
        return band_of(self._read(row, self._low), self._read(row, self._high))

    def _read(self, row: Row, column: Column) -> float:
        value = self._numbers.read(row, column.key)
        return value if column.unit == 1 else round(value * column.unit, 9)
