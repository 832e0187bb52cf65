"""What stations publish. `docs/messages.md` describes it."""

import re
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    field_serializer,
    model_validator,
)

from panthoot_edge.common.labels import LONGEST
from panthoot_edge.common.settings import Record, first_problem
from panthoot_edge.common.text import iso

ROOT = "panthoot"
ONLINE, OFFLINE = "online", "offline"
CHECK = "check"
"""`doctor` publishes nothing here, and learns from the acknowledgement whether anybody subscribes."""
HOUR_S, QUARTER_S = 3600, 900
"""The hours and days of every time zone begin on a quarter of a UTC hour."""
LIMIT_BYTES = 2**16
EARLIER = 10
"""How many of the streams before it a stream names."""
COMMANDS_VERSION = 2
"""Stations of the first release obey only version 1: a clip, a label's threshold, and one model for another."""
SHADOW = "shadow-"
"""Before the `phase` of a shadow model's event, so that a reader that knows nothing of shadows cannot ring for it."""


def check_station_name(name: str) -> str:
    if not (0 < len(name) <= 64 and name.isprintable()) or re.search(r"[/+#]", name):
        raise ValueError(f"{name!r:.80} cannot be part of a topic: use up to 64 characters, and none of / + #")
    return name


def _plausible(time: datetime) -> datetime:
    if not 1969 <= time.year < 3000:
        raise ValueError(f"the year {time.year} is out of range")
    return time


StationName = Annotated[str, AfterValidator(check_station_name)]
Time = Annotated[
    AwareDatetime,
    AfterValidator(_plausible),
    PlainSerializer(lambda time: iso(time.timestamp()), str, when_used="json"),
]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Stream = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


def topic(station: str, kind: str) -> str:
    return f"{ROOT}/{station}/{kind}"


class Message(Record):
    """A reader passes over fields that it does not know, so that stations may be newer than it."""

    model_config = ConfigDict(extra="ignore")

    KIND: ClassVar[str]
    """The last level of its topic."""

    v: Literal[1] = 1
    station: StationName
    stream: Stream = "0"
    earlier: Annotated[list[tuple[Stream, Count]], Field(max_length=100)] | None = None
    """The streams before this one, each with its last `seq`. A first message has it, and until then health."""

    def payload(self) -> str:
        """JSON, without the optional fields that say nothing."""
        return self.model_dump_json(exclude={name for name in _optional(type(self)) if getattr(self, name) is None})


@cache
def _optional(kind: type[Message]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if field.default is None} - {"oldest_waiting_seq"}


class Numbered(Message):
    """It goes through the outbox. `(station, stream, seq)` identifies it."""

    seq: Count = 0
    start: Time
    end: Time | None
    clock_synced: bool
    boot: Name | None = None
    clock_offset: Annotated[float, Field(gt=-1e11, lt=1e11)] | None = None
    """The clock that gave these times, less the steady one of this `boot`. If synced, it corrects all that boot's."""
    replay: bool | None = None
    """It is from a file that does not tell when it was recorded, so its times are only those of playing it."""

    def corrected(self, true_offset: float) -> Self:
        """As it would be had the clock been right."""
        by_s = 0 if self.clock_offset is None else true_offset - self.clock_offset
        return self.shifted(by_s).model_copy(update={"clock_offset": round(true_offset, 3)})

    def shifted(self, by_s: float) -> Self:
        """With its times moved to where they are true. Raises ValueError if they cannot be true there."""
        by = timedelta(seconds=round(by_s, 3))
        try:
            times = {name: _plausible(time + by) for name, time in self if isinstance(time, datetime)}
        except OverflowError:
            raise ValueError("its clock_offset is out of range") from None
        return self.model_copy(update=times | {"clock_synced": True, "clock_offset": None})


class Detection(Numbered):
    KIND = "detection"

    id: Name = "0"
    phase: Annotated[
        Literal["start", "end"], WithJsonSchema({"enum": ["start", "end", f"{SHADOW}start", f"{SHADOW}end"]})
    ]
    shadow: bool | None = None
    """Its model only runs in shadow: the event is to be stored and judged, and is no alert."""
    label: Name
    score: float = Field(ge=0, le=1)
    model: Name
    alert: Time | None = None
    """When the audio that raised the alert had been heard."""
    level_db: float | None = None
    """How loud it has been so far, in dB of full scale."""
    interrupted: bool | None = None
    source: Name | None = None
    offset_s: float | None = None
    alert_s: float | None = None
    end_s: float | None = None
    sonotype: Name | None = None
    sonotype_score: float | None = None
    taxon: Name | None = None
    low_hz: float | None = None
    high_hz: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_shadow(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(phase := fields.get("phase"), str) and phase.startswith(SHADOW):
            return fields | {"phase": phase.removeprefix(SHADOW), "shadow": True}
        return fields

    @field_serializer("phase", when_used="json")
    def _write_shadow(self, phase: str) -> str:
        return SHADOW + phase if self.shadow else phase

    def as_interrupted(self) -> Self:
        """The end of an open event, where it was last known to be going on."""
        last = {"end": self.end or self.alert or self.start, "end_s": self.end_s or self.alert_s}
        return self.model_copy(update={"phase": "end", "interrupted": True} | last)


class ModelInUse(Record):
    model_config = ConfigDict(extra="ignore")

    id: Name
    calibrated: bool
    thresholds: dict[Name, float]


Seconds = Annotated[float, Field(ge=0, le=1e10)]
Progress = Annotated[list[tuple[Seconds, Seconds]], Field(max_length=100)]


class EffortSoFar(Record):
    """The period that is still running."""

    model_config = ConfigDict(extra="ignore")

    period: Name
    start: Time
    end: Time
    analysed_s: Seconds
    progress: Progress | None = None


class Effort(Numbered):
    """What a station heard between `start` and `end`, which are at most an hour apart."""

    KIND = "effort"

    period: Name | None = None
    """Of several reports of one period, only the longest counts."""
    end: Time
    analysed_s: Seconds
    progress: Progress | None = None
    """If it listened unevenly: at each quarter of an hour, the seconds since `start` and `analysed_s` until then."""
    dropped_s: Seconds
    deaf_s: Seconds
    muffled_s: Seconds
    models: list[ModelInUse]
    shadows: list[ModelInUse] | None = None

    @model_validator(mode="after")
    def _is_a_short_span(self) -> Self:
        if not 0 <= (self.end - self.start).total_seconds() <= 86400:
            raise ValueError("effort must span between nothing and a day")
        marks = [(0, 0), *(self.progress or ()), ((self.end - self.start).total_seconds(), self.analysed_s)]
        if any(later[0] < mark[0] or later[1] < mark[1] for mark, later in pairwise(marks)):
            raise ValueError("progress must rise from start to end")
        return self


InputState = Literal["ok", "muffled", "clipping", "silent", "missing", "resting"]


class Health(Message):
    """Seconds count from the daemon's start."""

    KIND = "health"

    time: Time
    clock_synced: bool
    listening: bool
    stopped: bool = False
    replay: bool | None = None
    input: InputState
    problems: list[str]
    level_db: float | None
    band_levels_db: list[int] | None = None
    analysed_s: Seconds
    dropped_s: Seconds
    deaf_s: Seconds
    muffled_s: Seconds
    effort: EffortSoFar | None = None
    uptime_s: Seconds
    interval_s: Seconds
    """The next one is due within this."""
    sleeps: bool
    """Whether the station connects only at intervals, and is offline in between."""
    seq: Count = 0
    oldest_waiting_seq: Count | None = None
    sent_until: Time | None = None
    """While messages wait: the broker has taken every alert that began before this."""
    outbox: Count = 0
    discarded: Count = 0
    mqtt: str | None = None
    disk_free_mb: int | None
    clips_mb: float
    cpu_load: float | None
    cpu_temperature_c: float | None = None
    battery_percent: int | None = None
    models: list[ModelInUse]
    shadows: list[ModelInUse] | None = None
    """Models whose events are no alerts."""
    previous: list[ModelInUse] | None = None
    """What a roll-back would put in place of `models`."""
    on_trial: bool | None = None
    obeys: Count | None = None
    """The version of the commands that it obeys, or 0 if it has no key. The first release does not say."""
    version: Name


class Reply(Message):
    """What became of a command. A model that is rolled back gets a second one."""

    KIND = "reply"

    number: Count
    done: bool
    text: Annotated[str, Field(max_length=1000)]
    event: Name | None = None


class Resend(Record):
    """From the hub: each gap is a stream, and the first and last `seq` that are missing from it."""

    gaps: list[tuple[str, Count, Count]] = Field(max_length=200)


KINDS: dict[str, type[Message]] = {kind.KIND: kind for kind in (Detection, Effort, Health, Reply)}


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
    if isinstance(message, Numbered) and (
        missing := {"stream", "seq", "id"}.intersection(type(message).model_fields) - message.model_fields_set
    ):
        raise ValueError(f"it has no {min(missing)}")
    return message
