"""What a recording's name tells. A time is understood whole, or not used."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

from panthoot_edge.audio.start import Start
from panthoot_edge.common.dates import DateOrder, Readings, could_be, readings_of

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = rf"(?<!\d)(?P<date>\d{{8}}|\d{{1,4}}(?P<dash>[-_.])(?:\d\d?|{'|'.join(_MONTHS)})(?P=dash)\d{{1,4}}"
_COLON = r"[-:._\uf03a\ua789\u2236]"  # Windows allows no colon, so copying programs put look-alikes there
_TIME = (
    r"(?P<gap>-birdnet-(?:(?P<stream>RTSP_\d+)-)?| at |[_T $-]{0,3})"
    rf"(?P<clock>\d{{6}}(?:\d{{3}}){{0,2}}|\d\d?(?P<colon>{_COLON})\d\d(?P=colon)\d\d|\d\d?h\d\dm\d\ds?"
    r"|(?<=T)\d{4}|\d\d?[:h]\d\d(?![:m]))"
    r"(?:\.(?P<fraction>\d{3}|\d{6}))?(?!\d)(?:[ _\u202f]?(?P<half>[ap]m)(?![a-z\d]|[_-]\d))?"
)
_DATED = re.compile(rf"(?={_DATE})(?:(?!\d)|(?=\d{{6}})))", re.IGNORECASE)
_TIMED = re.compile(rf"(?={_DATE}|\d{{6}}){_TIME}(?P<rest>.*))", re.IGNORECASE | re.DOTALL)
_OFFSET = re.compile(
    r"(?:[ _]?(?P<utc>UTC|GMT)|[ _](?=\+)|(?P<bare>))(?P<sign>[+-])"
    r"(?P<hours>[01]?\d)(?:[-:_]?(?P<minutes>00|30|45))?(?![\d:]|\.\d{3})",
    re.IGNORECASE,
)
_UTC = re.compile(r"(?:Z|_Z$|[ _-]?(?:UTC|GMT))(?![a-z]|[+-]\d)", re.IGNORECASE)
_ZONE_WORD = re.compile(
    r"[ _-]?((?:[ECMPH]|A[ECWK]|NZ)[SD]T|[CEW]ES?T|BST|[IJK]ST|SAST|[EW]AT|WIB|WITA?|SGT|MYT|BRT)(?![A-Za-z\d])"
    r"|(\+\d+)"
)
_HEXADECIMAL = re.compile(r"(?:5[89A-F]|6[0-9A-F])[0-9A-F]{6}")
"""The first AudioMoths named a file by its POSIX time. This is from 2016 to 2029."""
_CHANNELS = re.compile(r"_(?:_[01]_|0\+1|-[01]-)_?$")
"""What a Song Meter puts after its prefix to say which microphones a file holds."""
_LONGEST_FILE = timedelta(hours=3)


@lru_cache(maxsize=4)
def start_in_name(name: str, order: DateOrder | None = None) -> Start:
    """`name` is without its suffix."""
    if not (found := _timed(name, order)):
        return Start(doubt="its name has a date but no whole time of day" if _dated(name, order) else "")
    match, readings, clock = found
    if len(days := set(readings.values())) > 1 or (len(match["date"]) == 6 and order not in readings):
        return Start(doubt=could_be(match["date"], days))
    return _with_zone(datetime.combine(days.pop(), clock), match["rest"], is_iso=match["gap"].upper() == "T")


def start_in_hexadecimal(file_name: str) -> Start:
    stem, _, suffix = file_name.rpartition(".")
    if _HEXADECIMAL.fullmatch(stem) and (suffix == "WAV" or not stem.isdecimal()):
        return Start(datetime.fromtimestamp(int(stem, 16), UTC))
    return Start()


def date_in_name(name: str, order: DateOrder | None = None) -> date | None:
    if written := start_in_name(name, order).written:
        return written.date()
    days = set(found[1].values()) if (found := _dated(name, order)) else set()
    return days.pop() if len(days) == 1 else None


def without_date(name: str) -> str:
    """`ridge_20260314` and `ridge_20260402` are one place."""
    if found := _timed(name, None):
        before, after = name[: found[0].start()], found[0]["rest"]
    elif dated := _dated(name, None):
        before, after = name[: dated[0].start()], name[dated[0].end("date") :]
    else:
        return name
    return "_".join(filter(None, (before.strip("_- ."), without_date(after).strip("_- ."))))


def recorder_in_name(name: str) -> str | None:
    """What stands before the date in a name such as `S10_20180620_080003`."""
    if found := _timed(name, None):
        if "birdnet" in found[0]["gap"].lower():  # before the date stands the species
            return found[0]["stream"] or None
        first = found[0].start()
    elif dated := _dated(name, None):
        first = dated[0].start()
    else:
        return None
    prefix = name[:first]
    if re.search(r"[_-]E\d{8}", name):  # Frontier Labs marks the start with S and the end with E
        prefix = re.sub(r"(^|[_-])S$", "", prefix)
    return _CHANNELS.sub("", prefix).strip("_- .") or None


def _readings(match: re.Match[str], order: DateOrder | None) -> Readings:
    if not match["dash"]:
        return readings_of(match["date"], order)
    first, middle, last = match["date"].lower().split(match["dash"])
    if middle in _MONTHS:
        found = readings_of((first, str(_MONTHS.index(middle) + 1), last), order)
        return {own: day for own, day in found.items() if own != "mdy"}
    return readings_of((first, middle, last), order)


def _dated(name: str, order: DateOrder | None) -> tuple[re.Match[str], Readings] | None:
    """Without a time after them, three numbers are a date only with a whole year, and eight digits if it leads."""
    for match in _DATED.finditer(name):
        whole_year = re.search(r"\d{4}", match["date"]) if match["dash"] else match["date"].startswith(("19", "20"))
        if whole_year and (readings := _readings(match, order)):
            return match, readings
    return None


@lru_cache(maxsize=4)
def _timed(name: str, order: DateOrder | None) -> tuple[re.Match[str], Readings, time] | None:
    """Of several, the first with a whole year: `12_03_2026_03_14_06_15_00` has other numbers before its date."""
    found = [
        (match, readings, clock)
        for match in _TIMED.finditer(name)
        if (readings := _readings(match, order)) and (clock := _clock(match))
    ]
    return min(found, key=lambda one: not re.match(r"(19|20)\d\d(\D|\d{4})", one[0]["date"]), default=None)


def _clock(match: re.Match[str]) -> time | None:
    digits = "".join(part.zfill(2) for part in re.findall(r"\d+", match["clock"])).ljust(6, "0")
    hour, minute, second = (int(digits[place : place + 2]) for place in (0, 2, 4))
    if match["half"] and 0 < hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    microsecond = int((match["fraction"] or digits[6:]).ljust(6, "0"))
    return time(hour, minute, second, microsecond) if hour < 24 and minute < 60 and second < 60 else None


def _with_zone(written: datetime, rest: str, *, is_iso: bool) -> Start:
    """`rest` follows the time. After a minus may come a zone, a number, or the time at which the recording ends."""
    if _UTC.match(rest):
        return Start(written.replace(tzinfo=UTC))
    if (match := _OFFSET.match(rest)) and int(match["hours"]) <= 14:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        if match["sign"] == "-" and not match["utc"] and not is_iso:
            to_end = (offset - timedelta(hours=written.hour, minutes=written.minute)) % timedelta(days=1)
            if len(match[0]) == 2:
                return Start(written)
            if not match["minutes"] or to_end <= _LONGEST_FILE:
                return Start(written, zone_word=match[0])
        return Start(written.replace(tzinfo=timezone(-offset if match["sign"] == "-" else offset)))
    word = _ZONE_WORD.match(rest)
    return Start(written, zone_word=word[1] or word[2] if word else "")
