"""What a command does to a station's models. Base camp works it out before it sends one, and the station again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from panthoot_edge.common.errors import PanthootError, listed, nearest
from panthoot_edge.protocol.commands import InstallModel, ModelCommand, PromoteModel, RemoveModel, SetThreshold
from panthoot_edge.protocol.messages import Health, ModelInUse

ALL = "all"
"""Among the labels to drop, it stands for any."""


def labels_of(models: Iterable[ModelInUse]) -> list[str]:
    return list(dict.fromkeys(label for model in models for label in model.thresholds))


def ids_of(models: Iterable[ModelInUse]) -> list[str]:
    return [model.id for model in models]


@dataclass(frozen=True)
class ModelSet:
    """As health tells it. Its methods raise PanthootError with the reason why a station refuses a command."""

    models: Sequence[ModelInUse]
    shadows: Sequence[ModelInUse] = ()
    previous: Sequence[ModelInUse] = ()

    @classmethod
    def of(cls, health: Health) -> "ModelSet":
        return cls(health.models, health.shadows or (), health.previous or ())

    def after(self, command: ModelCommand, new: ModelInUse | None = None) -> "ModelSet":
        """`new` is the model that comes with the command. No label is lost unless the command names it."""
        if isinstance(command, InstallModel):
            assert new is not None
            after = self._in_shadow(new) if command.role == "shadow" else self._alerting(new, command)
        elif isinstance(command, PromoteModel):
            after = self._promoted(command)
        elif isinstance(command, RemoveModel):
            after = self._without(self.named(command.model))
        elif self.previous:
            after = ModelSet(self.rolled_back, _but(self.shadows, *self.previous))
        else:
            raise PanthootError("there is no change of models to roll back")
        allowed = command.drop or ()
        if ALL not in allowed and (lost := [label for label in self.lost_in(after) if label not in allowed]):
            keep = {InstallModel: "`panthoot fleet add`", PromoteModel: "--beside"}.get(type(command))
            raise PanthootError(
                f"this would end the station's alerts for {listed(lost)}; "
                + (f"to keep them use {keep}, and " if keep else "")
                + f"to end them add --drop {_for_a_shell(self.lost_in(after))}"
            )
        return after

    @property
    def rolled_back(self) -> list[ModelInUse]:
        """A model that returns has the thresholds that it left with, and one that stays keeps its own."""
        return [_same_among(self.models, model) for model in self.previous]

    def lost_in(self, after: "ModelSet") -> list[str]:
        kept = set(labels_of(after.models))
        return [label for label in labels_of(self.models) if label not in kept]

    def check_threshold(self, command: SetThreshold) -> None:
        known = labels_of([self.named(command.model)] if command.model else self.models)
        if command.label in known:
            return
        if not command.model and (shadows := [own for own in self.shadows if command.label in own.thresholds]):
            raise PanthootError(f"only a model in shadow has the label {command.label!r}; add --model {shadows[0].id}")
        whose = f"model {command.model} has no" if command.model else "no model has the"
        raise PanthootError(f"{whose} label {command.label!r}; did you mean {nearest(command.label, known)!r}?")

    def named(self, model_id: str) -> ModelInUse:
        for model in (every := [*self.models, *self.shadows]):
            if model.id == model_id:
                return model
        raise PanthootError(f"the station has no model {model_id}, but {_described(every)}")

    def replaced_by(self, new: ModelInUse, named: str | None) -> ModelInUse:
        """The named model, or else the only one, or else the only one with the same labels, or with some of them."""
        if named:
            fitting = [model for model in self.models if model.id == named]
        elif len(fitting := [own for own in self.models if own.thresholds.keys() == new.thresholds.keys()]) != 1:
            fitting = [own for own in self.models if len(self.models) == 1 or own.thresholds.keys() & new.thresholds]
        if len(fitting) != 1:
            raise PanthootError(f"say with --replaces which model this replaces: {_described(self.models)}")
        return fitting[0]

    def _alerting(self, new: ModelInUse, command: InstallModel | PromoteModel) -> "ModelSet":
        if new.id in ids_of(self.models):
            return self
        new = _same_among(self.shadows, new)
        if command.role == "beside":
            models = [*self.models, new]
        else:
            old = self.replaced_by(new, command.replaces)
            models = [new if own is old else own for own in self.models]
        return ModelSet(models, _but(self.shadows, new), self.models)

    def _in_shadow(self, new: ModelInUse) -> "ModelSet":
        if new.id in ids_of(self.models):
            raise PanthootError(f"model {new.id} already raises alerts there, so it cannot run in shadow too")
        return self if new.id in ids_of(self.shadows) else replace(self, shadows=[*self.shadows, new])

    def _promoted(self, command: PromoteModel) -> "ModelSet":
        if command.model:
            return self._alerting(self.named(command.model), command)
        if not self.shadows:
            raise PanthootError("no model is in shadow there; `panthoot fleet shadow` sends one")
        if len(self.shadows) > 1:
            raise PanthootError(f"name the model to promote: {_described(self.shadows)}")
        return self._alerting(self.shadows[0], command)

    def _without(self, model: ModelInUse) -> "ModelSet":
        if model.id in ids_of(self.shadows):
            return replace(self, shadows=_but(self.shadows, model))
        if len(self.models) == 1:
            raise PanthootError(
                f"model {model.id} is the only one that raises alerts; `panthoot fleet model` replaces it"
            )
        return ModelSet(_but(self.models, model), self.shadows, self.models)


def _same_among(models: Sequence[ModelInUse], model: ModelInUse) -> ModelInUse:
    return next((own for own in models if own.id == model.id), model)


def _but(models: Sequence[ModelInUse], *others: ModelInUse) -> list[ModelInUse]:
    return [model for model in models if model.id not in ids_of(others)]


def _described(models: Sequence[ModelInUse]) -> str:
    return listed(f"{model.id} ({listed(model.thresholds, 3)})" for model in models)


def _for_a_shell(labels: Sequence[str]) -> str:
    """Double quotes serve every system's shell."""
    words = [label if label.replace("_", "").isalnum() else f'"{label}"' for label in labels]
    return " --drop ".join(words) if len(words) <= 5 else ALL
