"""What the three kinds of review share: a hub's alerts, a scan's events and a search's proposals."""

import hashlib
import json
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from panthoot_edge.tables.boxes import Box

Event = dict[str, Any]
"""As `docs/hub-api.md` describes it."""


class NoSuchEvent(LookupError):
    pass


class Place(NamedTuple):
    """Where an event lies."""

    path: Path
    start_s: float
    end_s: float


class Review(Protocol):
    """Events are known by their number `n`. A wrong one raises `NoSuchEvent`."""

    def labels(self) -> list[str]: ...

    def event(self, n: int) -> Event: ...

    def place(self, n: int) -> Place | None:
        """None while a station still has the clip. Raises `PanthootError` for a recording that is gone."""

    def judge(self, n: int, verdict: str | None, drawn: Box | None) -> None:
        """It is on the disk on return. None takes the verdict back."""


def number_of(*identity: object) -> int:
    """The same in every run, so that a tab from an earlier one cannot judge another stretch. JavaScript can hold it."""
    return int.from_bytes(hashlib.sha256(ascii(identity).encode()).digest()[:7]) >> 4


def chance_of(*identity: object) -> float:
    """From 0 to 1, at random, and the same in every run."""
    return number_of("chance", *identity) / 2**52


def part_fields(part: Box) -> dict[str, float | None]:
    return {name: getattr(part, name) for name in ("start_s", "end_s", "low_hz", "high_hz")}


def part_text(part: Box | None) -> str | None:
    return json.dumps(part_fields(part)) if part else None


def part_from(text: str | None, label: str) -> Box | None:
    return Box(label=label, **json.loads(text)) if text else None


def clock_text(clock: datetime | None, zone: tzinfo | None) -> str | None:
    """In `zone`, if the recording tells its own. Otherwise as the recorder's clock showed it."""
    if clock is None:
        return None
    if clock.tzinfo is None or zone:
        return f"{clock.astimezone(zone) if clock.tzinfo else clock:%Y-%m-%d %H:%M:%S}"
    offset = clock.isoformat()[-6:].removesuffix(":00").replace("+0", "+").replace("-0", "-").removesuffix("+0")
    return f"{clock:%Y-%m-%d %H:%M:%S} UTC{offset}"
