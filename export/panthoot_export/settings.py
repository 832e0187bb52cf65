"""Everything that `export` can be told."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from panthoot_edge.common.settings import Record, pairs
from panthoot_edge.detect.card import Precision
from panthoot_edge.features.band import STEP_S

ByLabel = Annotated[dict[str, float], BeforeValidator(pairs)]


class ExportSettings(Record):
    precision: Precision | None = None
    site_audio: Path | None = None
    false_alerts_per_day: float | None = Field(default=None, gt=0)
    thresholds: ByLabel = Field(default_factory=dict)
    average_s: ByLabel = Field(default_factory=dict)
    hold_s: ByLabel = Field(default_factory=dict)
    notes: str = ""

    def overrides(self, label: str) -> dict[str, float]:
        """The parts of a label's rule that the user has fixed."""
        given = {"threshold": self.thresholds, "average_s": self.average_s, "hold_s": self.hold_s}
        return {part: values[label] for part, values in given.items() if label in values}

    @model_validator(mode="after")
    def _has_audio_for_its_rate(self) -> Self:
        if self.false_alerts_per_day and not self.site_audio:
            raise ValueError("--false-alerts-per-day needs --site-audio: recordings of the site that hold no targets")
        if self.false_alerts_per_day and self.thresholds:
            raise ValueError("give either --false-alerts-per-day or --threshold")
        if wrong := [seconds for seconds in self.average_s.values() if seconds % STEP_S]:
            raise ValueError(f"average_s is {wrong[0]:g}, but must be a multiple of {STEP_S:g}")
        return self
