"""When a recording began, as it says so itself. A zone is never guessed."""

from collections import defaultdict
from datetime import UTC, datetime, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple


class Start(NamedTuple):
    written: datetime | None = None
    """With its zone, if the recording tells that."""
    zone_word: str = ""
    """What stands where a zone would, and does not settle it, such as EST."""
    doubt: str = ""
    """Why nothing is `written`, where something like a time was there."""

    def in_utc(self, zone: tzinfo | None) -> datetime | None:
        if self.written is None or self.why_unknown(zone):
            return None
        return self.written.replace(tzinfo=self.written.tzinfo or zone).astimezone(UTC)

    def why_unknown(self, zone: tzinfo | None) -> str | None:
        """`zone` is the one that the user gives for times without their own."""
        if self.written is None:
            return self.doubt or "neither its name nor its metadata tells a time"
        if self.written.tzinfo:
            return None
        local = self.written.replace(tzinfo=zone)
        if self.zone_word and not (isinstance(zone, timezone) or self.zone_word in (f"{local:%Z}", f"{local:%z}")):
            return f"{self.zone_word!r} may be a zone; give the offset from UTC, such as --timezone=-05:00"
        if zone is None:
            return "its time has no zone; give it with --timezone, such as --timezone Asia/Kuching"
        if local.utcoffset() != local.replace(fold=1).utcoffset():
            return "the clocks changed in that hour; give the recorder's offset from UTC, such as --timezone +01:00"
        return None


class Untimed:
    """Collects the files without a start time, to tell of them in one line."""

    def __init__(self) -> None:
        self._files = defaultdict[str, list[tuple[Path, str]]](list)

    def add(self, path: Path, why: str) -> None:
        self._files[why.rpartition("; ")[2]].append((path, why))  # causes with one remedy are one kind

    def line(self, total: int) -> str | None:
        if not (count := sum(map(len, self._files.values()))):
            return None
        kinds = [
            f"{f'{len(own)}, such' if len(self._files) > 1 else 'Such'} as {own[0][0]}: {own[0][1]}"
            for own in self._files.values()
        ]
        return f"{count} of {total} files {'has' if count == 1 else 'have'} no start time. {'. '.join(kinds)}"
