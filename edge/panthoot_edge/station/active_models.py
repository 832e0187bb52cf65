"""The models that a station listens with, and their thresholds."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from panthoot_edge.audio.source import BLOCK_S, Opened
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.detect.confirming import check_confirmer
from panthoot_edge.detect.detector import Detector, lag_of, rules_for
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.detect.sonotypes.classifier import Classifier
from panthoot_edge.protocol.messages import COMMANDS_VERSION, LIMIT_BYTES, ModelInUse
from panthoot_edge.station.settings import StationSettings

LABEL_BYTES = LIMIT_BYTES // 3
"""Health and effort name every label with its threshold, and must fit in a message."""
BUSY, TOO_BUSY = 0.25, 0.8
"""Shares of one core."""


class ActiveModels:
    def __init__(self, models: Sequence[Model], settings: StationSettings) -> None:
        if not models:
            raise PanthootError("give a model: a file, `starter`, `guard`, or `models` in the settings")
        self._settings = settings
        self.classifier = Classifier.load(settings.sonotypes)
        self.confirmer = load_model(settings.confirm) if settings.confirm else None
        if self.confirmer:
            check_confirmer(self.confirmer, list(models))
        self.revision = -1
        """Counts the changes since the start."""
        self.previous: list[ModelInUse] | None = None
        self.on_trial = False
        self.change(models, settings.thresholds)

    def check(self, models: Sequence[Model], thresholds: Mapping[str, float], shadows: Sequence[Model] = ()) -> None:
        """A private or urgent label that no model has would fail in silence, so it is an error."""
        for model in (*models, *shadows):
            rules_for(model, _its_own(model, thresholds))
        reported = [label for model in (*models, *shadows) for label in model.card.targets]
        if sum(len(label.encode()) + 12 for label in reported) > LABEL_BYTES:
            raise PanthootError(
                f"a station cannot report on {len(reported):,} labels; choose those that matter at its site with "
                "`panthoot import --labels`"
            )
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

    def check_loss(self, labels: Sequence[str]) -> None:
        for setting in ("private_labels", "urgent_labels"):
            if label := min(set(labels) & set(getattr(self._settings, setting)), default=None):
                raise PanthootError(
                    f"the station's own settings name {label!r} under {setting}, so that label must stay"
                )

    def change(
        self,
        models: Sequence[Model],
        thresholds: Mapping[str, float],
        shadows: Sequence[Model] = (),
        own_thresholds: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        """`thresholds` hold for all the models but the shadows. `own_thresholds`, by a model's id, outrank them."""
        self.check(models, thresholds, shadows)
        self.alerting, self.shadows = list({model.id: model for model in models}.values()), list(shadows)
        self.detectors = [*self.alerting, *self.shadows]
        """All that hear the input."""
        self.thresholds, self._own_thresholds = dict(thresholds), own_thresholds or {}
        self.revision += 1

    def is_shadow(self, model_id: str) -> bool:
        return any(model.id == model_id for model in self.shadows)

    @classmethod
    def load(cls, settings: StationSettings) -> "ActiveModels":
        return cls([load_model(path) for path in settings.models], settings)

    @property
    def labels(self) -> list[str]:
        return [label for model in self.alerting for label in model.card.targets]

    @property
    def every_model(self) -> list[Model]:
        others = (self.confirmer, self.classifier.model if self.classifier else None)
        return [*self.detectors, *filter(None, others)]

    @property
    def lowest_rate(self) -> float:
        return max(model.card.front_end.lowest_rate for model in self.every_model)

    @property
    def lag_s(self) -> float:
        return max(map(lag_of, filter(None, (*self.detectors, self.confirmer))))

    def thresholds_of(self, model: Model) -> dict[str, float]:
        shared = {} if self.is_shadow(model.id) else self.thresholds
        return _its_own(model, {**shared, **self._own_thresholds.get(model.id, {})})

    def in_use(self) -> list[ModelInUse]:
        """Those that raise alerts."""
        return [described(model, self.thresholds_of(model)) for model in self.alerting]

    def in_shadow(self) -> list[ModelInUse] | None:
        return [described(model, self.thresholds_of(model)) for model in self.shadows] or None

    def for_health(self) -> dict[str, Any]:
        return {
            "models": self.in_use(),
            "shadows": self.in_shadow(),
            "previous": self.previous,
            "on_trial": self.on_trial or None,
            "obeys": COMMANDS_VERSION if self._settings.command_key else 0,
        }


def _its_own(model: Model, thresholds: Mapping[str, float]) -> dict[str, float]:
    return {label: value for label, value in thresholds.items() if label in model.card.targets}


def described(model: Model, thresholds: Mapping[str, float] | None = None) -> ModelInUse:
    in_force = {label: rule.threshold for label, rule in rules_for(model, _its_own(model, thresholds or {})).items()}
    return ModelInUse(id=model.id, calibrated=model.card.calibrated, thresholds=in_force)


def check_input(opened: Opened, models: Sequence[Model], channel: int | None) -> None:
    for model in models:
        model.card.front_end.check_source(opened.rate, opened.name)
    if channel and channel > opened.channels:
        raise PanthootError(f"{opened.name} has {opened.channels} channels, so there is no channel {channel}")


def share_of_a_core(model: Model) -> float:
    """What scoring a live stream takes, by the clock on the wall."""
    front = model.card.front_end
    rate, seconds = max(48000, front.sample_rate), max(3, 3 * front.timing.window_s)
    detector = Detector(model, rate)
    noise = np.random.default_rng(0).normal(0, 0.01, (round(seconds / BLOCK_S), round(rate * BLOCK_S)))
    began = time.monotonic()
    for block in noise:
        detector.feed(block)
    return (time.monotonic() - began) / seconds
