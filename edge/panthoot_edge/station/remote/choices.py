"""From a command to the station's next choice of models and thresholds."""

from collections.abc import Callable, Sequence

from panthoot_edge.common.errors import listed
from panthoot_edge.detect.model import Model
from panthoot_edge.protocol.commands import ModelCommand, RollBack, SetThreshold
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_edge.protocol.model_set import ModelSet, ids_of, labels_of
from panthoot_edge.station.remote.command_log import Choice

NameOf = Callable[[str], str]
"""From a model's id to its name in a choice."""


def name_of(model: Model) -> str:
    return model.name if model.is_bundled else model.id


def with_threshold(choice: Choice, models: ModelSet, command: SetThreshold, name: NameOf) -> Choice:
    models.check_threshold(command)
    own, label = dict(choice.own_thresholds), command.label
    if command.model:
        own[name(command.model)] = own.get(name(command.model), {}) | {label: command.threshold}
        return choice.model_copy(update={"own_thresholds": own})
    for model in set(own) & set(choice.models):
        own[model] = {other: value for other, value in own[model].items() if other != label}
    return choice.model_copy(
        update={"thresholds": choice.thresholds | {label: command.threshold}, "own_thresholds": own}
    )


def with_models(choice: Choice, before: ModelSet, after: ModelSet, command: ModelCommand, name: NameOf) -> Choice:
    """Every model keeps the thresholds that `after` gives it: those that suited one say nothing about another."""
    staying = labels_of(model for model in after.models if model.id in ids_of(before.models))
    thresholds = {label: value for label, value in choice.thresholds.items() if label in staying}
    own = {name(model.id): choice.own_thresholds.get(name(model.id), {}) for model in (*after.models, *after.shadows)}
    earlier = choice.previous if isinstance(command, RollBack) else None
    for model in after.models:
        if model.id not in ids_of(before.models):
            set_before = {*thresholds, *own[name(model.id)]}
            if earlier:
                set_before |= {*earlier.thresholds, *earlier.own_thresholds.get(name(model.id), {})}
            own[name(model.id)] = {label: value for label, value in model.thresholds.items() if label in set_before}
    previous = choice.previous
    if ids_of(after.models) != ids_of(before.models):
        previous = None if earlier else choice.model_copy(update={"previous": None, "shadows": ()})
    return Choice(
        models=tuple(map(name, ids_of(after.models))),
        shadows=tuple(map(name, ids_of(after.shadows))),
        thresholds=thresholds,
        own_thresholds={model: values for model, values in own.items() if values},
        previous=previous,
    )


def what_changed(before: ModelSet, after: ModelSet) -> str:
    """For the reply."""

    def only_in(models: Sequence[ModelInUse], others: Sequence[ModelInUse]) -> list[str]:
        return [model for model in ids_of(models) if model not in ids_of(others)]

    parts = [
        *(f"model {model} is in use" for model in only_in(after.models, before.models)),
        *(f"model {model} runs in shadow" for model in only_in(after.shadows, before.shadows)),
        *(
            f"model {model} is out of use"
            for model in only_in([*before.models, *before.shadows], [*after.models, *after.shadows])
        ),
        *([f"there are no more alerts for {listed(lost)}"] if (lost := before.lost_in(after)) else []),
    ]
    return "; ".join(parts) or "it had that model already"
