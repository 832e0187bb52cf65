"""What a model file says about itself."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from panthoot_edge.common.labels import LONGEST, is_background
from panthoot_edge.common.settings import Record
from panthoot_edge.features.boxes import BoxFormat
from panthoot_edge.features.kinds import AnyFrontEnd

METADATA_KEY = "panthoot"
FORMAT = 2
"""The newest that this version reads. Trained models need only format 1, which every station reads."""
CALIBRATED_HOURS = 24

Activation = Literal["softmax", "sigmoid"]
Precision = Literal["int8", "float32"]


class Rule(Record):
    """When one label's scores make an event."""

    average_s: float = Field(default=1, gt=0, le=600)
    """A score comes at every step, and those of this many seconds are averaged."""
    threshold: float = Field(default=0.5, gt=0, le=1)
    """An event starts when the average reaches this."""
    release: float = Field(default=0.5, gt=0, le=1)
    """It ends once the average has stayed under this share of the threshold..."""
    hold_s: float = Field(default=2, ge=0, le=3600)
    """...for this long, or for a tenth of the event's length up to 10 s if that is longer: a chainsaw may idle."""


class FalseAlerts(Record):
    """A count of alerts that were judged false, or that came in audio without targets."""

    count: int = Field(ge=0)
    hours: float = Field(gt=0)
    upper_per_day: float
    """The true rate is below this with 95 % confidence, if such audio is what the station hears."""

    @property
    def per_day(self) -> float:
        return 24 * self.count / self.hours


class SonotypeCard(Record):
    format: BoxFormat
    taxa: dict[str, str]
    """The wider group, such as bird, of each label that has one."""
    familiar_from: float
    """A sound that is less like every training example than this is `unknown`."""


class Provenance(Record):
    """Where an imported model came from."""

    name: str
    licence: str
    sha256: str
    """Of the source file."""
    url: str = ""


def _is_none(value: object) -> bool:
    return value is None


class ModelCard(Record):
    """Stations refuse a field that they do not know. New facts that only inform go into `training` or `validation`."""

    format: int = 1
    kind: str = Field(pattern=r"^[\w.-]{1,40}$")
    """Such as `tiny` or `birdnet`. It only informs."""
    labels: tuple[Annotated[str, Field(min_length=1, max_length=LONGEST)], ...]
    """None at all for a model that gives only an embedding."""
    activation: Activation
    precision: Precision
    front_end: AnyFrontEnd
    clip_s: float = Field(gt=0)
    """The length of the usual training clip."""
    rules: dict[str, Rule]
    sonotypes: SonotypeCard | None = None
    false_alerts: FalseAlerts | None = None
    calibrated: bool = False
    """Whether `false_alerts` rests on at least 24 hours."""
    notes: str = ""
    training: dict[str, JsonValue] = Field(default_factory=dict)
    validation: dict[str, JsonValue] = Field(default_factory=dict)
    seen: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Short hashes of the recordings and groups that made this model, so that `evaluate` can notice them."""
    origin: Provenance | None = Field(default=None, exclude_if=_is_none)
    batch: int | None = Field(default=None, ge=1, le=256, exclude_if=_is_none)
    """How many windows are best scored at once."""

    @model_validator(mode="after")
    def _has_a_rule_for_each_target(self) -> Self:
        if len(set(self.labels)) < len(self.labels) or set(self.rules) != set(() if self.sonotypes else self.targets):
            raise ValueError("labels must differ, and each but background needs one rule")
        if len(self.labels) == 1:
            raise ValueError("a lone label needs 'background' beside it")
        if (self.front_end.kind == "boxes") != bool(self.sonotypes):
            raise ValueError("a sonotype model, and no other, takes boxes")
        if not self.sonotypes:
            window_s, step_s, _ = self.front_end.timing
            if not window_s / 100 <= step_s <= window_s:
                raise ValueError("the step must be from a hundredth of the window to all of it")
            if any(abs(math.remainder(rule.average_s, step_s)) > 1e-6 for rule in self.rules.values()):
                raise ValueError(f"average_s must be a multiple of the step, {step_s:g} s")
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(label for label in self.labels if not is_background(label))

    @property
    def chunk_steps(self) -> int:
        """From one window of a file's score to the next. Long windows from elsewhere would cut calls in two."""
        return 1 if self.origin else self.front_end.chunk_steps

    @property
    def can_detect(self) -> bool:
        """A softmax model must name something for every window, so it needs a way to say 'nothing'."""
        return bool(self.rules) and (self.activation == "sigmoid" or self.targets != self.labels)
