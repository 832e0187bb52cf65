"""What stations publish. `docs/messages.md` describes it."""

import re
from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, PlainSerializer, ValidationError

from panthoot_edge.report.text import iso
from panthoot_edge.settings import Record, first_problem

ROOT = "panthoot"
ONLINE, OFFLINE = "online", "offline"
LIMIT_BYTES = 2**16


def _station_name(name: str) -> str:
    if not (0 < len(name) <= 64 and name.isprintable()) or re.search(r"[/+#]", name):
        raise ValueError(f"{name!r:.80} cannot be part of a topic: use up to 64 characters, and none of / + #")
    return name


StationName = Annotated[str, AfterValidator(_station_name)]
Time = Annotated[
    AwareDatetime,
    Field(ge=datetime.fromisoformat("1970-01-01T00:00Z"), lt=datetime.fromisoformat("3000-01-01T00:00Z")),
    PlainSerializer(lambda time: iso(time.timestamp()), str, when_used="json"),
]
Name = Annotated[str, Field(min_length=1, max_length=300)]
Count = Annotated[int, Field(ge=0, lt=2**53)]


def topic(station: str, kind: str) -> str:
    return f"{ROOT}/{station}/{kind}"


class Message(Record):
    """A reader passes over fields that it does not know, so that stations may be newer than it."""

    model_config = ConfigDict(extra="ignore")

    KIND: ClassVar[str]
    """The last level of its topic."""

    v: Literal[1] = 1
    station: StationName
    stream: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")] = "0"

    def payload(self) -> str:
        """JSON, without the optional fields that say nothing."""
        quiet = {name for name, field in type(self).model_fields.items() if field.default is None}
        return self.model_dump_json(exclude={name for name in quiet if getattr(self, name) is None})


class Numbered(Message):
    """It goes through the outbox. `(station, stream, seq)` identifies it."""

    seq: Count = 0
    start: Time
    end: Time | None
    clock_synced: bool


class Detection(Numbered):
    KIND = "detection"

    id: Name = "0"
    phase: Literal["start", "end"]
    label: Name
    score: float = Field(ge=0, le=1)
    model: Name
    alert: Time | None = None
    """When the audio that raised the alert had been heard."""
    interrupted: bool | None = None
    source: Name | None = None
    offset_s: float | None = None
    alert_s: float | None = None
    end_s: float | None = None


KINDS: dict[str, type[Message]] = {kind.KIND: kind for kind in (Detection,)}


def parse(on_topic: str, payload: bytes) -> Message:
    """Read a station's message, or raise ValueError. The broker's ACL vouches for the topic, and for nothing else."""
    _, station, kind = on_topic.split("/")
    if len(payload) > LIMIT_BYTES:
        raise ValueError(f"it is larger than {LIMIT_BYTES} bytes")
    try:
        message = KINDS[kind].model_validate_json(payload)
    except ValidationError as error:
        raise ValueError(first_problem(error)) from None
    if message.station != station:
        raise ValueError("it speaks for another station")
    if missing := {"stream", "seq", "id"}.intersection(type(message).model_fields) - message.model_fields_set:
        raise ValueError(f"it has no {min(missing)}")
    return message
