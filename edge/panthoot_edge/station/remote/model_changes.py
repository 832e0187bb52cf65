"""Changing a running station's models and thresholds, and changing back if a new model fails."""

import logging
import queue
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.protocol.commands import InstallModel, ModelCommand, RollBack, SetThreshold
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_edge.protocol.model_set import ModelSet
from panthoot_edge.station.active_models import ActiveModels, check_input, described
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.pipeline import Pipeline
from panthoot_edge.station.remote.choices import name_of, what_changed, with_models, with_threshold
from panthoot_edge.station.remote.command_log import Choice, CommandLog

log = logging.getLogger(__name__)
TRIAL_S = 600
"""Of audio, during which any failure brings the old model back."""
TRIAL_DROPPED_S = 20
"""So much audio lost within that time ends a trial, and at any later time it ends the shadows."""
QUIET_WAIT_S = 60
"""A swap waits for a moment without calls, but no longer than this."""
Answering = Callable[[int, bool, str], None]
FIRST_STARTER = "cc256611"
"""The id under which the first release stored its bundled model."""


@dataclass(frozen=True)
class Change:
    command: ModelCommand | SetThreshold
    model: Model | None = None


class ModelChanges:
    """`propose` is for any thread. The rest runs between blocks on the scoring thread, so no audio is lost.

    It changes the active models, and only looks at the pipeline, which follows them.
    """

    def __init__(
        self, models: ActiveModels, command_log: CommandLog, tally: Tally, effort: EffortLog, answer: Answering
    ) -> None:
        self._models, self._log, self._tally, self._effort, self._answer = models, command_log, tally, effort, answer
        self._known = {name_of(model): model for model in models.alerting}
        self._choice = self._configured = Choice(models=tuple(self._known), thresholds=models.thresholds)
        self._proposed = queue.SimpleQueue[Change]()
        self._next: Change | None = None
        self._waiting_since_s = self._watched_since_s = self._dropped_before_s = 0.0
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
                self._adopt_again(chosen)
                if self._fallback:
                    self._save(stopped_cleanly=False)
            except (PanthootError, OSError) as error:
                self.roll_back(str(error))

    @property
    def on_trial(self) -> bool:
        return self._fallback is not None

    def propose(self, change: Change) -> None:
        self._proposed.put(change)

    def tick(self, pipeline: Pipeline | None) -> None:
        if self.on_trial or self._choice.shadows:
            self._watch(pipeline)
        if self._next is None and not self._proposed.empty():
            self._next, self._waiting_since_s = self._proposed.get(), self._tally.analysed_s
        if change := self._next:
            is_busy = not isinstance(change.command, SetThreshold) and pipeline and not pipeline.is_quiet
            if not is_busy or self._tally.analysed_s - self._waiting_since_s > QUIET_WAIT_S:
                self._next = None
                try:
                    self._answer(change.command.number, True, self._apply(change, pipeline))
                except (PanthootError, OSError) as error:
                    self._answer(change.command.number, False, str(error))
                self._drop_spare_models()

    def recover(self, reason: str, model_id: str) -> bool:
        """A model has failed. Says whether the station can go on without it."""
        if self._models.is_shadow(model_id):
            self._end_shadows([self._name(model_id)], reason)
        elif self.on_trial:
            self.roll_back(reason)
        else:
            return False
        return True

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

    def _watch(self, pipeline: Pipeline | None) -> None:
        tally = self._tally
        for model_id in pipeline.not_numbers() if pipeline and self.on_trial else ():
            if self.recover("its scores are not numbers", model_id):
                return
        if tally.dropped_s - self._dropped_before_s > TRIAL_DROPPED_S:
            self._begin_watching()
            if self._choice.shadows:
                self._end_shadows(self._choice.shadows, "the station could not keep up")
            else:
                self.roll_back("it cannot keep up")
        elif tally.analysed_s - self._watched_since_s > TRIAL_S:
            self._begin_watching()
            if self.on_trial:
                self._fallback = None
                self._save()
                self._drop_spare_models()

    def _begin_watching(self) -> None:
        self._watched_since_s, self._dropped_before_s = self._tally.analysed_s, self._tally.dropped_s

    def _end_shadows(self, names: Sequence[str], reason: str) -> None:
        """A model in shadow must never cost an alert."""

        def without(choice: Choice) -> Choice:
            return choice.model_copy(update={"shadows": tuple(own for own in choice.shadows if own not in names)})

        self._adopt(without(self._choice))
        if self._fallback:
            self._fallback = without(self._fallback) if self._fallback.models != self._choice.models else None
        self._save()
        self._answer(self._log.state.trial_number, False, f"model {', '.join(names)} has left the shadow: {reason}")

    def _apply(self, change: Change, pipeline: Pipeline | None) -> str:
        command, models, choice = change.command, self._models, self._choice
        before = ModelSet(models.in_use(), models.in_shadow() or (), models.previous or ())
        if isinstance(command, SetThreshold):
            self._adopt(with_threshold(choice, before, command, self._name))
            self._save()
            return "the threshold is set"
        if change.model and change.model.id not in (own.id for own in self._known.values()):
            self._known[change.model.id] = change.model
        after = before.after(command, described(change.model) if change.model else None)
        models.check_loss(before.lost_in(after))
        chosen = with_models(choice, before, after, command, self._name)
        if pipeline:
            check_input(pipeline.opened, list(map(self._model, (*chosen.models, *chosen.shadows))), None)
        self._adopt(chosen)
        is_new = {*chosen.models} - {*choice.models} or {*chosen.shadows} - {*choice.shadows}
        # A roll-back is on no trial, or a power cut would bring back the very model that was not wanted.
        if is_new and not isinstance(command, RollBack):
            self._fallback = self._fallback or choice
            self._begin_watching()
            self._save(trial_number=command.number, stopped_cleanly=False)
        else:
            if self._fallback and (self._fallback.models, self._fallback.shadows) == (chosen.models, chosen.shadows):
                self._fallback = None
            self._save()
        return what_changed(before, after)

    def _adopt_again(self, choice: Choice) -> None:
        """After a restart. A shadow whose file is damaged takes no other model with it."""
        try:
            list(map(self._model, choice.shadows))
        except (PanthootError, OSError) as error:
            self._adopt(choice.model_copy(update={"shadows": ()}))
            self._end_shadows(choice.shadows, str(error))
        else:
            self._adopt(choice)

    def _adopt(self, choice: Choice) -> None:
        models, shadows = (list(map(self._model, names)) for names in (choice.models, choice.shadows))
        self._models.check(models, choice.thresholds, shadows)
        own = {self._known[name].id: values for name, values in choice.own_thresholds.items() if name in self._known}
        self._effort.close()  # it names the models and thresholds that it was made with
        self._models.change(models, choice.thresholds, shadows, own)
        if choice.previous != self._choice.previous:
            self._models.previous = self._described(choice.previous)
        self._choice = choice

    def _described(self, choice: Choice | None) -> list[ModelInUse] | None:
        """None, too, if one of its files has been lost."""
        if choice is None:
            return None
        with suppress(PanthootError, OSError):
            return [
                described(
                    self._known.get(name) or load_model(self._log.model_path(name)),
                    choice.thresholds | choice.own_thresholds.get(name, {}),
                )
                for name in choice.models
            ]
        return None

    def _model(self, name: str) -> Model:
        if name not in self._known:
            self._known[name] = load_model(self._log.model_path(name))
        return self._known[name]

    def _name(self, model_id: str) -> str:
        return next((name for name, model in self._known.items() if model.id == model_id), model_id)

    def _save(self, **more: object) -> None:
        self._models.on_trial = self.on_trial
        with suppress(OSError):  # the change holds until the next start, and health tells of the disk
            self._log.update(configured=self._configured, chosen=self._choice, fallback=self._fallback, **more)

    def _drop_spare_models(self) -> None:
        """One that only a roll-back needs stays on the card, but not in memory."""
        choices = [self._choice, self._configured, *filter(None, [self._fallback])]
        loaded = {name for choice in choices for name in (*choice.models, *choice.shadows)}
        self._known = {name: model for name, model in self._known.items() if name in loaded}
        state = self._log.state
        if state.chosen != self._choice or any(
            isinstance(own.command, InstallModel) for own in state.unfinished.values()
        ):
            return
        with suppress(OSError):
            for path in self._log.models_folder.glob("*.onnx"):
                if not (path.name.startswith(".") or any(path.stem in choice.files for choice in choices)):
                    path.unlink()
