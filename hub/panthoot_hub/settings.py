"""Everything that `hub` and `fleet` can be told. `docs/settings.md` explains each."""

import ipaddress
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Self

import platformdirs
from pydantic import Field, SecretStr, model_validator

from panthoot_edge.common.settings import Record, Words
from panthoot_edge.detect.settings import ZoneName, zone_named
from panthoot_edge.mqtt.broker import BrokerSettings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Route(Record):
    """Who is told of what. Empty lists mean all."""

    url: SecretStr
    labels: Words = ()
    stations: Words = ()
    technician: bool = False
    """Tell this address of deaf and overdue stations, and not of alerts."""


class WebSettings(Record):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    web_username: str = "panthoot"
    web_password: SecretStr | None = None
    timezone: ZoneName | None = None

    @model_validator(mode="after")
    def _is_not_open_to_all(self) -> Self:
        if self.web_password and len(self.web_password.get_secret_value()) < 10:
            raise ValueError("web_password needs at least 10 characters")
        if not (self.web_password or is_loopback(self.host)):
            raise ValueError(f"on {self.host} anyone could see where the animals are; set PANTHOOT_WEB_PASSWORD first")
        return self

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone) if self.timezone else UTC


class HubSettings(BrokerSettings, WebSettings):
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_state_path("panthoot") / "hub")
    embedded_port: int = Field(default=1883, ge=0, le=65535)
    signing_key: Path | None = None
    places: Path | None = None

    notify: tuple[Route, ...] = Field(default=(), repr=False)
    neighbour_km: float = Field(default=2, ge=0)
    chorus_s: float = Field(default=120, ge=0)
    late_s: float = Field(default=600, gt=0)
    fault_grace_s: float = Field(default=300, ge=0)
