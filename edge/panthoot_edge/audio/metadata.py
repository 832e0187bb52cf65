"""When, where and on which recorder a file was made."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import PurePath
from typing import Any

from panthoot_edge.audio.names import date_in_name as date_in_name
from panthoot_edge.audio.names import recorder_in_name, start_in_hexadecimal, start_in_name
from panthoot_edge.audio.start import Start
from panthoot_edge.common.dates import DateOrder

# metamoth reads these too, but puts UTC-3:30 at -2:30, and refuses any comment with a sentence that is new to it.
_AUDIOMOTH_TIME = re.compile(
    r"Recorded at (?P<time>\d\d:\d\d:\d\d)(?P<fraction>\.\d+)? (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4})"
    r"(?: by AudioMoth| \(UTC(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::(?P<minutes>\d\d))?)?\))"
)
_AUDIOMOTH_SERIAL = re.compile(r"AudioMoth ([0-9A-F]{16})")
_AUDIOMOTH_DEPLOYMENT = re.compile(r"during deployment ([0-9A-F]{16})")
_WHOLE_TIME = re.compile(r"\d{4}[-/]?\d\d?[-/]?\d\d?[T ]+\d\d?:?\d\d[\d:.,]* ?(Z|UTC|GMT|[+-][\d:]+)?")


@dataclass(frozen=True)
class Origin:
    start: Start
    recorder: str | None = None
    """What stands before the date in the name, or else the serial number."""
    serial: str | None = None
    deployment: str | None = None
    """An AudioMoth's deployment ID."""
    position: tuple[float, float] | None = None


def origin_of(path: PurePath, *, guano: str, comment: str, artist: str, order: DateOrder | None = None) -> Origin:
    """A time with its zone outranks one without, and the metadata outranks the name."""
    fields = _guano_fields(guano) if guano else {}
    starts = [
        _from_guano(fields.get("Timestamp")),
        _from_comment(comment),
        start_in_name(path.stem, order),
        start_in_hexadecimal(path.name),
    ]
    start = max(map(_if_set, starts), key=_worth)
    serial = _first(_AUDIOMOTH_SERIAL, f"{artist} {comment}") or fields.get("Serial")
    deployment, prefix = _first(_AUDIOMOTH_DEPLOYMENT, comment), recorder_in_name(path.stem)
    recorder = (serial or prefix) if prefix in (None, deployment) else prefix
    return Origin(start, recorder, serial, deployment, _position(fields.get("Loc Position")))


def _worth(start: Start) -> tuple[bool, bool, bool]:
    return bool(start.written and start.written.tzinfo), bool(start.written), bool(start.doubt)


def _if_set(start: Start) -> Start:
    if start.written and not 1970 < start.written.year < 2999:
        return Start(doubt=f"it says {start.written.year}; the recorder's clock was never set")
    return start


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    return match[1] if (match := pattern.search(text)) else None


def _guano_fields(text: str) -> dict[str, Any]:
    import guano

    guano.log.disabled = True  # it complains of any field that it cannot convert, and then gives its text
    lines = [line for line in text.splitlines() if ":" in line]
    with suppress(OverflowError):
        return dict(guano.GuanoFile.from_string("\n".join(lines)).items())
    return {}


def _from_guano(stamp: datetime | str | None) -> Start:
    if stamp is None:
        return Start()
    with suppress(ValueError, OverflowError):
        if isinstance(stamp, str) and _WHOLE_TIME.fullmatch(stamp):
            from dateutil import parser

            stamp = parser.parse(stamp)
        if isinstance(stamp, datetime):
            offset = stamp.utcoffset()
            return Start(stamp if offset is None else stamp.replace(tzinfo=timezone(offset)))
    return Start(doubt="its GUANO timestamp is not a whole date and time")


def _from_comment(comment: str) -> Start:
    """The first firmware names no zone, and always keeps UTC."""
    if match := _AUDIOMOTH_TIME.search(comment.replace("\\/", "/")):
        with suppress(ValueError):
            offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
            zone = timezone(-offset if match["sign"] == "-" else offset) if offset else UTC
            written = datetime.fromisoformat("{year}-{month}-{day}T{time}{fraction}".format(**match.groupdict("")))
            return Start(written.replace(tzinfo=zone))
    return Start()


def _position(given: object) -> tuple[float, float] | None:
    """A recorder without a fix writes zeros."""
    if isinstance(given, tuple) and len(given) == 2 and any(given) and abs(given[0]) <= 90 and abs(given[1]) <= 360:
        return given
    return None
