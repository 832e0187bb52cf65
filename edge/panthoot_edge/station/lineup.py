"""The models that a station listens with, and their thresholds."""

from collections.abc import Sequence

from panthoot_edge.detect.detector import rules_for
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.errors import PanthootError, nearest
from panthoot_edge.report.messages import ModelInUse
from panthoot_edge.station.settings import StationSettings


class Lineup:
    def __init__(self, models: Sequence[Model], settings: StationSettings) -> None:
        self.models, self.thresholds = list({model.id: model for model in models}.values()), dict(settings.thresholds)
        self.revision = 0
        """Counts the changes since the start."""
        if not models:
            raise PanthootError("give a model: a file, `starter`, or `models` in the settings")
        known = self.labels
        named = {
            "thresholds": self.thresholds,
            "private_labels": settings.private_labels,
            "urgent_labels": settings.urgent_labels,
        }
        for setting, labels in named.items():
            if unknown := set(labels) - set(known):
                label = min(unknown)
                raise PanthootError(
                    f"{setting}: no model has the label {label!r}; did you mean {nearest(label, known)!r}?"
                )
        self.in_use()

    @classmethod
    def load(cls, settings: StationSettings) -> "Lineup":
        return cls([load_model(path) for path in settings.models], settings)

    @property
    def labels(self) -> list[str]:
        return [label for model in self.models for label in model.card.targets]

    @property
    def highest_hz(self) -> float:
        return max(model.card.front_end.high_hz for model in self.models)

    def thresholds_of(self, model: Model) -> dict[str, float]:
        return {label: value for label, value in self.thresholds.items() if label in model.card.targets}

    def in_use(self) -> list[ModelInUse]:
        return [
            ModelInUse(
                id=model.id,
                calibrated=model.card.calibrated,
                thresholds={
                    label: rule.threshold for label, rule in rules_for(model, self.thresholds_of(model)).items()
                },
            )
            for model in self.models
        ]
