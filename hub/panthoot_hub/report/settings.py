"""Everything that `report` can be told. `docs/report.md` explains each."""

from collections.abc import Mapping
from datetime import date, tzinfo
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record, first_problem, load_settings
from panthoot_edge.detect.settings import ZoneName, zone_named
from panthoot_hub.settings import HubSettings


class ReportSettings(Record):
    timezone: ZoneName | None = None
    deployments: Path | None = None
    places: Path | None = None
    date_order: DateOrder | None = None
    workers: int | None = Field(default=None, ge=1, le=1024)

    model_files: tuple[str, ...] = ()
    verdict_files: tuple[Path, ...] = ()
    labels: tuple[str, ...] = ()
    first_day: date | None = None
    last_day: date | None = None

    occasion_days: int = Field(default=1, ge=1, le=3660)
    least_effort_h: float = Field(default=0, ge=0)
    confirmed_only: bool = False
    coordinates: bool = False
    clips: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise ValueError(f"the last day, {self.last_day}, is before the first")
        return self

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone) if self.timezone else None


def settings_from(flags: Mapping[str, Any], config: Path | None) -> ReportSettings:
    """The zone and the tables of places may come from a hub's settings. The rest is for one report."""
    hub = load_settings(HubSettings, flags, config)
    given = {key: value for key, value in flags.items() if key in ReportSettings.model_fields and value is not None}
    try:
        return ReportSettings.model_validate(given | hub.model_dump(include={"timezone", "deployments", "places"}))
    except ValidationError as error:
        raise PanthootError(f"wrong setting: {first_problem(error)}") from None
