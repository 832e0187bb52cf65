"""When, and on which recorder, a file was made."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

_GUANO_TIME = re.compile(r"^Timestamp:\s*(\S+)", re.MULTILINE)
_AUDIOMOTH_TIME = re.compile(
    r"Recorded at (\d\d):(\d\d):(\d\d)(\.\d+)? (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
)
_DATE = r"((?:19|20)\d\d)-?(\d\d)-?(\d\d)"
_NAME_TIME = re.compile(rf"(?<!\d){_DATE}[_T $-]?(\d\d)[-:.]?(\d\d)[-:.]?(\d\d)(Z?)(?!\d)")
_NAME_DATE = re.compile(rf"(?<!\d){_DATE}(?:\d{{6}})?(?!\d)")


def start_time(*, guano: str, comment: str, name: str, zone: tzinfo | None) -> datetime | None:
    """The start in UTC, from the first of these that tells it. A time without a zone counts only with `zone`."""
    found = (_from_guano(guano), _from_comment(comment), time_in_name(name))
    times = [time for time in found if time and 1970 < time.year < 2999]  # a clock that was never set tells nothing
    zoned = [time for time in times if time.tzinfo] or [time.replace(tzinfo=zone) for time in times if zone]
    return zoned[0].astimezone(UTC) if zoned else None


def date_in_name(name: str) -> date | None:
    for match in _NAME_DATE.finditer(name):
        with suppress(ValueError):
            return date(*map(int, match.groups()))
    return None


def recorder_of(*, comment: str, name: str) -> str | None:
    """What stands before the date in a name such as `S10_20180620_080003`, else an AudioMoth's serial number."""
    if (match := _NAME_DATE.search(name)) and (prefix := name[: match.start()].strip("_- ")):
        return prefix
    return match[1] if (match := re.search(r"by AudioMoth ([0-9A-F]{16})", comment)) else None


def _from_guano(guano: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(match[1]) if (match := _GUANO_TIME.search(guano)) else None
    return None


def _from_comment(comment: str) -> datetime | None:
    if match := _AUDIOMOTH_TIME.search(comment.replace("\\/", "/")):
        hour, minute, second, fraction, day, month, year, sign, zone_hours, zone_minutes = match.groups()
        with suppress(ValueError, OverflowError):
            offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
            zone = timezone(-offset if sign == "-" else offset)
            time = datetime(int(year), int(month), int(day), int(hour), int(minute), int(second), tzinfo=zone)
            return time + timedelta(seconds=float(fraction or 0))
    return None


def time_in_name(name: str) -> datetime | None:
    if match := _NAME_TIME.search(name):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*match.groups()))
    return None
