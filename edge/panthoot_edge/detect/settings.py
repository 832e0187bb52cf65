"""The settings that `listen` and `scan` share."""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.settings import Record, pairs


def zone_named(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        if match := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?", name, re.IGNORECASE):
            return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
        with suppress(KeyError):
            return ZoneInfo(name)
        # Windows and macOS take asia/kuching too, so a station must, whose settings were checked there.
        return ZoneInfo({own.casefold(): own for own in available_timezones()}[name.casefold()])
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write it like Asia/Kuching, UTC or +08:00") from None


ZoneName = Annotated[str, AfterValidator(lambda name: zone_named(name) and name)]


class DetectSettings(Record):
    thresholds: Annotated[dict[str, float], BeforeValidator(pairs)] = Field(default_factory=dict)
    confirm: Path | None = None
    sonotypes: Path | None = None
    timezone: ZoneName | None = None
    date_order: DateOrder | None = None

    @property
    def zone(self) -> tzinfo | None:
        """For times in file names, where they do not tell their own."""
        return zone_named(self.timezone) if self.timezone else None
