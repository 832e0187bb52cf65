"""Everything that `listen` can be told. `docs/settings.md` explains each."""

import platform
from datetime import datetime
from pathlib import Path

import platformdirs
from pydantic import Field, field_validator

from panthoot_edge.detect.settings import DetectSettings
from panthoot_edge.report.broker import BrokerSettings
from panthoot_edge.report.messages import StationName


class StationSettings(BrokerSettings, DetectSettings):
    station: StationName = Field(default_factory=platform.node, validate_default=True)
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_state_path("panthoot"))

    input: str | None = Field(default=None, repr=False)
    rate: int | None = Field(default=None, ge=1000, le=768_000)
    realtime: bool = False
    start_time: datetime | None = None
    wait_for_input: bool = False

    trust_clock: bool = False
    health_interval_s: float = Field(default=900, ge=1)

    @field_validator("start_time")
    @classmethod
    def _has_a_zone(cls, time: datetime | None) -> datetime | None:
        if time and (time.tzinfo is None or not 1970 < time.year < 2999):
            raise ValueError(
                "write a time after 1970 with its zone, such as 2027-01-02T05:30:00Z or ...T13:30:00+08:00"
            )
        return time
