"""Everything that `export` can be told."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.settings import Record, first_problem, pairs
from panthoot_edge.detect.card import Precision, Rule

ByLabel = Annotated[dict[str, float], BeforeValidator(pairs)]


class CardSettings(Record):
    """What a user may fix in the card of any model."""

    thresholds: ByLabel = Field(default_factory=dict)
    average_s: ByLabel = Field(default_factory=dict)
    hold_s: ByLabel = Field(default_factory=dict)
    notes: str = ""

    def check_labels(self, labels: Sequence[str], owner: str) -> None:
        if unknown := {*self.thresholds, *self.average_s, *self.hold_s} - set(labels):
            guess = f"; did you mean {nearest(min(unknown), labels)!r}?" if labels else ""
            raise PanthootError(f"{owner} has no label {min(unknown)!r}{guess}")

    def applied_to(self, rule: Rule, label: str) -> Rule:
        given = {"threshold": self.thresholds, "average_s": self.average_s, "hold_s": self.hold_s}
        fixed = {part: values[label] for part, values in given.items() if label in values}
        try:
            return Rule.model_validate(rule.model_dump() | fixed)
        except ValidationError as error:
            raise PanthootError(f"wrong setting: {first_problem(error)}") from None

    def check_steps(self, step_s: float) -> None:
        if wrong := [seconds for seconds in self.average_s.values() if abs(math.remainder(seconds, step_s)) > 1e-6]:
            raise PanthootError(f"average_s is {wrong[0]:g}, but must be a multiple of {step_s:g}")


class ExportSettings(CardSettings):
    precision: Precision | None = None
    site_audio: Path | None = None
    false_alerts_per_day: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _has_audio_for_its_rate(self) -> Self:
        if self.false_alerts_per_day and not self.site_audio:
            raise ValueError("--false-alerts-per-day needs --site-audio: recordings of the site")
        if self.false_alerts_per_day and self.thresholds:
            raise ValueError("give either --false-alerts-per-day or --threshold")
        return self
