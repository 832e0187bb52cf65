"""Everything that `hub` and `fleet` can be told. `docs/settings.md` explains each."""

import ipaddress
import re
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Self

import platformdirs
from pydantic import BeforeValidator, Field, SecretStr, model_validator

from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.settings import Record, Words, words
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
    min_score: float = Field(default=0, ge=0, le=1)
    min_duration_s: float = Field(default=0, ge=0, le=3600)
    coordinates: bool = False
    link: bool = False
    escalate_after_s: float | None = Field(default=None, gt=0, le=86400)
    """Tell this address only of threats that nobody has taken this long after the first notice."""
    technician: bool = False
    """Tell this address of deaf and overdue stations, and not of alerts."""
    clips: bool = True
    """For EarthRanger."""

    @model_validator(mode="after")
    def _has_one_purpose(self) -> Self:
        if [self.technician, self.escalate_after_s is not None, self.is_earthranger].count(True) > 1:
            raise ValueError("an entry is for a technician, for escalate_after_s or for EarthRanger; give each its own")
        return self

    @property
    def is_earthranger(self) -> bool:
        return self.url.get_secret_value().strip().lower().startswith("earthranger://")

    @property
    def rings_first(self) -> bool:
        return not (self.technician or self.escalate_after_s or self.is_earthranger)

    def covers(self, station: str) -> bool:
        return not self.stations or station in self.stations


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
    deployments: Path | None = None
    date_order: DateOrder | None = None
    map: Annotated[tuple[Path, ...], BeforeValidator(words)] = ()
    page_url: str | None = None

    notify: tuple[Route, ...] = Field(default=(), repr=False)
    neighbour_km: float = Field(default=2, ge=0)
    chorus_s: float = Field(default=120, ge=0)
    threats: Words = ("chainsaw", "gunshot", "speech")
    incident_s: float = Field(default=1800, ge=0, le=86400)
    ring_again_s: float = Field(default=600, ge=0, le=86400)
    late_s: float = Field(default=600, gt=0)
    fault_grace_s: float = Field(default=300, ge=0)

    @model_validator(mode="after")
    def _can_keep_its_routes(self) -> Self:
        if self.page_url and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", self.page_url):
            raise ValueError("write page_url like https://hub.example.org, without a login")
        for route in self.notify:
            if route.link and not self.page_url:
                raise ValueError(f"{self.name_of(route)} asks for a link; set page_url to where phones find the page")
            if route.escalate_after_s and not any(other.rings_first for other in self.notify):
                raise ValueError(f"{self.name_of(route)} has escalate_after_s, so add an entry that is rung before it")
        return self

    def name_of(self, route: Route) -> str:
        """For messages, since its address is a secret."""
        return f"notify entry {self.notify.index(route) + 1}"

    def is_threat(self, label: str) -> bool:
        return _is_among(label, self.threats)

    def wants(self, route: Route, station: str, label: str) -> bool:
        """Where the animals are goes to EarthRanger only if its entry names them."""
        is_usual = not route.is_earthranger or self.is_threat(label)
        is_chosen = _is_among(label, route.labels) if route.labels else is_usual
        return is_chosen and route.covers(station) and not route.technician


def _is_among(label: str, labels: tuple[str, ...]) -> bool:
    return label.casefold() in map(str.casefold, labels)
