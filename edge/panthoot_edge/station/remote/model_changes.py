"""Changing a running station's models and thresholds, and changing back if a new model fails."""

import logging
import math
import queue
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.station.active_models import ActiveModels, check_input
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.pipeline import Pipeline
from panthoot_edge.station.remote.command_log import Choice, CommandLog

log = logging.getLogger(__name__)
TRIAL_S = 600
"""Of audio, during which any failure brings the old model back."""
TRIAL_DROPPED_S = 20
QUIET_WAIT_S = 60
"""A swap waits for a moment without calls, but no longer than this."""
Answering = Callable[[int, bool, str], None]
FIRST_STARTER = "cc256611"
"""The id under which the first release stored its bundled model."""


@dataclass(frozen=True)
class Change:
    number: int
    model: Model | None = None
    replaces: str | None = None
    thresholds: dict[str, float] | None = None


def _name_of(model: Model) -> str:
    return model.name if model.is_bundled else model.id


class ModelChanges:
    """`propose` is for any thread. The rest runs between blocks on the scoring thread, so no audio is lost.

    It changes the active models, and only looks at the pipeline, which follows them.
    """

    def __init__(
        self, models: ActiveModels, command_log: CommandLog, tally: Tally, effort: EffortLog, answer: Answering
    ) -> None:
        self._models, self._log, self._tally, self._effort, self._answer = models, command_log, tally, effort, answer
        self._known = {_name_of(model): model for model in models.detectors}
        self._configured = self._choice()
        self._proposed = queue.SimpleQueue[Change]()
        self._next: Change | None = None
        self._waiting_since_s = self._trial_since_s = self._dropped_before_s = 0.0
        self._fallback: Choice | None = None
        state = command_log.state
        names = {FIRST_STARTER: "starter"} if "starter" in self._known else {}
        configured, chosen, fallback = (
            own and own.renamed(names) for own in (state.configured, state.chosen, state.fallback)
        )
        if chosen and configured == self._configured:
            self._fallback = fallback
            try:
                if self._fallback and not state.stopped_cleanly:
                    raise PanthootError("the station did not stop cleanly while it was on trial")
                self._adopt(chosen)
                if self._fallback:
                    self._save(stopped_cleanly=False)
            except (PanthootError, OSError) as error:
                self._fallback = self._fallback or self._configured
                self.roll_back(str(error))

    @property
    def on_trial(self) -> bool:
        return self._fallback is not None

    def propose(self, change: Change) -> None:
        self._proposed.put(change)

    def tick(self, pipeline: Pipeline | None) -> None:
        tally = self._tally
        if self.on_trial:
            if pipeline and not math.isfinite(sum(pipeline.scores.values())):
                self.roll_back("its scores are not numbers")
            elif tally.dropped_s - self._dropped_before_s > TRIAL_DROPPED_S:
                self.roll_back("it cannot keep up")
            elif tally.analysed_s - self._trial_since_s > TRIAL_S:
                self._fallback = None
                self._save()
        if self._next is None and not self._proposed.empty():
            self._next, self._waiting_since_s = self._proposed.get(), tally.analysed_s
        if change := self._next:
            is_busy = change.model and pipeline and not pipeline.is_quiet
            if not is_busy or tally.analysed_s - self._waiting_since_s > QUIET_WAIT_S:
                self._next = None
                self._apply(change, pipeline)

    def recover(self, reason: str, model_id: str) -> bool:
        """A model has failed. Says whether the station can go on without it."""
        if was_on_trial := self.on_trial:
            self.roll_back(reason)
        return was_on_trial

    def roll_back(self, reason: str) -> None:
        fallback, self._fallback = self._fallback or self._configured, None
        try:
            self._adopt(fallback)
        except (PanthootError, OSError):
            self._adopt(self._configured)
        self._save()
        self._answer(self._log.state.trial_number, False, f"the new model was rolled back: {reason}")

    def stop(self) -> None:
        if self.on_trial:
            self._save(stopped_cleanly=True)

    def _apply(self, change: Change, pipeline: Pipeline | None) -> None:
        before = self._choice()
        try:
            if model := change.model:
                old = self._models.to_replace(model, change.replaces)
                if pipeline:
                    check_input(pipeline.opened, [model], None)
                self._known[model.id] = model
                # A threshold that suited the old model says nothing about the new one.
                kept = {label: value for label, value in before.thresholds.items() if label not in old.card.targets}
                after = Choice(
                    models=tuple(model.id if own == _name_of(old) else own for own in before.models), thresholds=kept
                )
            else:
                after = Choice(models=before.models, thresholds=before.thresholds | (change.thresholds or {}))
            self._adopt(after)
        except PanthootError as error:
            self._answer(change.number, False, str(error))
            return
        if model:
            self._fallback = self._fallback or before
            self._trial_since_s, self._dropped_before_s = self._tally.analysed_s, self._tally.dropped_s
        self._save(**{"trial_number": change.number, "stopped_cleanly": False} if model else {})
        self._answer(change.number, True, f"model {model.id} is in use" if model else "the threshold is set")

    def _adopt(self, choice: Choice) -> None:
        models = [self._known.get(name) or load_model(self._log.model_path(name)) for name in choice.models]
        self._models.check(models, choice.thresholds)
        self._effort.close()  # it names the models and thresholds that it was made with
        self._models.change(models, choice.thresholds)

    def _choice(self) -> Choice:
        return Choice(models=tuple(map(_name_of, self._models.detectors)), thresholds=self._models.thresholds)

    def _save(self, **more: object) -> None:
        needed = {
            name for choice in (self._choice(), self._fallback, self._configured) if choice for name in choice.models
        }
        self._known = {name: model for name, model in self._known.items() if name in needed}
        with suppress(OSError):  # the change holds until the next start, and health tells of the disk
            self._log.update(configured=self._configured, chosen=self._choice(), fallback=self._fallback, **more)
            if self._next is None and self._proposed.empty():
                for path in self._log.models_folder.glob("*.onnx"):
                    if path.stem not in needed and not path.name.startswith("."):
                        path.unlink()
