"""The models that a station listens with, and their thresholds."""

from collections.abc import Mapping, Sequence

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.detect.detector import rules_for
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.detect.sonotypes.classifier import Classifier
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_edge.station.settings import StationSettings


class Lineup:
    def __init__(self, models: Sequence[Model], settings: StationSettings) -> None:
        if not models:
            raise PanthootError("give a model: a file, `starter`, or `models` in the settings")
        self._settings = settings
        self.classifier = Classifier.load(settings.sonotypes)
        self.revision = -1
        """Counts the changes since the start."""
        self.change(models, settings.thresholds)

    def check(self, models: Sequence[Model], thresholds: Mapping[str, float]) -> None:
        """A private or urgent label that no model has would fail in silence, so it is an error."""
        for model in models:
            rules_for(model, {label: value for label, value in thresholds.items() if label in model.card.targets})
        known, settings = [label for model in models for label in model.card.targets], self._settings
        named = {
            "thresholds": thresholds,
            "private_labels": settings.private_labels,
            "urgent_labels": settings.urgent_labels,
        }
        for setting, labels in named.items():
            if label := min(set(labels) - set(known), default=None):
                raise PanthootError(
                    f"{setting}: no model has the label {label!r}; did you mean {nearest(label, known)!r}?"
                )

    def change(self, models: Sequence[Model], thresholds: Mapping[str, float]) -> None:
        self.check(models, thresholds)
        self.models, self.thresholds = list({model.id: model for model in models}.values()), dict(thresholds)
        self.revision += 1

    def to_replace(self, new: Model, named: str | None) -> Model:
        """The named model, or else the only one, or else the only one that shares labels with the new."""
        alike = [
            model for model in self.models if len(self.models) == 1 or set(model.card.targets) & set(new.card.targets)
        ]
        if len(fitting := [model for model in self.models if model.id == named] if named else alike) != 1:
            raise PanthootError(
                f"say with --replaces which model this replaces: {', '.join(m.id for m in self.models)}"
            )
        return fitting[0]

    @classmethod
    def load(cls, settings: StationSettings) -> "Lineup":
        return cls([load_model(path) for path in settings.models], settings)

    @property
    def labels(self) -> list[str]:
        return [label for model in self.models for label in model.card.targets]

    @property
    def every_model(self) -> list[Model]:
        return [*self.models, *([self.classifier.model] if self.classifier else [])]

    @property
    def highest_hz(self) -> float:
        return max(model.card.front_end.high_hz for model in self.every_model)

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
