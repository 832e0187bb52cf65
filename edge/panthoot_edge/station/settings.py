"""Everything that `listen` can be told. `docs/settings.md` explains each."""

import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self

import platformdirs
from pydantic import BeforeValidator, Field, field_validator, model_validator

from panthoot_edge.common.settings import Words, words
from panthoot_edge.detect.settings import DetectSettings
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.protocol.messages import StationName
from panthoot_edge.station.timing.schedule import Schedule


def default_state_dir() -> Path:
    return platformdirs.user_state_path("panthoot")


class StationSettings(BrokerSettings, DetectSettings):
    station: StationName = Field(default_factory=platform.node, validate_default=True)
    state_dir: Path = Field(default_factory=default_state_dir)
    models: Annotated[tuple[Path, ...], BeforeValidator(words)] = ()

    input: str | None = Field(default=None, repr=False)
    channel: int | None = Field(default=None, ge=1, le=64)
    rate: int | None = Field(default=None, ge=1000, le=768_000)
    realtime: bool = False
    start_time: datetime | None = None
    wait_for_input: bool = False
    longest_delay_s: float = Field(default=1, ge=0, le=4)

    clips: bool = True
    clip_before_s: float = Field(default=3, ge=0, le=30)
    clip_after_s: float = Field(default=2, ge=0, le=30)
    clip_longest_s: float = Field(default=30, ge=1, le=300)
    clip_quota_mb: float = Field(default=1000, gt=0)
    keep_speech: bool = False
    private_labels: Words = ()
    random_clips_per_day: float = Field(default=0, ge=0, le=2000)

    schedule: Words = ()
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    connect_every_min: float | None = Field(default=None, gt=0)
    urgent_labels: Words = ()

    command_key: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]{43}=$")
    home_assistant: bool = False
    trust_clock: bool = False
    health_interval_s: float = Field(default=300, ge=1)

    @field_validator("start_time", mode="before")
    @classmethod
    def _may_be_now(cls, time: object) -> object:
        return datetime.now(UTC) if isinstance(time, str) and time.strip().lower() == "now" else time

    @field_validator("start_time")
    @classmethod
    def _has_a_zone(cls, time: datetime | None) -> datetime | None:
        if time and (time.tzinfo is None or not 1970 < time.year < 2999):
            raise ValueError("write a time after 1970 with its zone, such as 2027-01-02T05:30:00Z or ...+08:00")
        return time

    @model_validator(mode="after")
    def _has_a_sound_schedule(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("latitude and longitude go together")
        self.listening_schedule()
        return self

    def listening_schedule(self) -> Schedule:
        place = None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)
        return Schedule(self.schedule, self.zone, place)
