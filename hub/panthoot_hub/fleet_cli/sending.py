"""What the commands of `panthoot fleet` share: their options, the checks before sending, and the answers."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Context, Exit, Option

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.text import printable
from panthoot_edge.common.wording import say_next

if TYPE_CHECKING:
    from panthoot_edge.detect.model import Model
    from panthoot_edge.protocol.commands import Command, ModelCommand, SetThreshold
    from panthoot_hub.commands.checking import Checked
    from panthoot_hub.commands.commander import Commander, Outcome
    from panthoot_hub.settings import HubSettings

log = logging.getLogger(__name__)
NO_ANSWER = "there is no answer yet, so the command waits at the broker until the station calls"
C = TypeVar("C", bound="Command")
Stations = Annotated[str, Argument(metavar="STATION[,...]", help="A station's name, or several with commas between.")]
Wait = Annotated[float, Option(min=0, metavar="SECONDS", help="How long to wait for answers.")]
HubFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder of the hub's records, which keeps the commands. [default: as for `hub`]"),
]
Unseen = Annotated[bool, Option("--unseen", help="The name is right, though no such station has called yet.")]


def settings_of(context: Context) -> "HubSettings":
    from panthoot_edge.common.settings import load_settings
    from panthoot_hub.settings import HubSettings

    config = context.params["config"]
    return load_settings(HubSettings, context.params, config and Path(config))


def commander_of(context: Context) -> AbstractContextManager["Commander"]:
    from panthoot_hub.commands.commander import commanding

    return commanding(settings_of(context))


def for_each(stations: str, make: Callable[[str], C]) -> list[C]:
    from pydantic import ValidationError

    from panthoot_edge.common.settings import first_problem, words

    try:
        return [make(station) for station in dict.fromkeys(words(stations))]
    except ValidationError as error:
        raise PanthootError(first_problem(error)) from None


def check_names(commander: "Commander", names: Sequence[str], *, unseen: bool) -> None:
    commander.look_up(names)
    if commander.roll.unknown(names) and not unseen:
        commander.look_up()
        commander.roll.check(names, "Nothing was sent. If it has only never called, add --unseen.")


def model_id(commander: "Commander", written: str) -> str:
    """From an id, a model file, or the name of one that was sent from here."""
    import re

    from panthoot_edge.common.settings import BUNDLED_MODELS
    from panthoot_edge.detect.model import load_model
    from panthoot_hub.commands.status import model_names

    if re.fullmatch("[0-9a-f]{8}", written.lower()):
        return written.lower()
    if written in BUNDLED_MODELS or Path(written).exists():
        return load_model(written).id
    with commander.store.reading() as database:
        sent = [model for model, name in model_names(database).items() if name == written]
    if len(sent) != 1:
        raise PanthootError(f"{written!r} is no model file; give that, or the id that `panthoot fleet status` shows")
    return sent[0]


def send_checked(
    context: Context,
    commander: "Commander",
    commands: Sequence["ModelCommand | SetThreshold"],
    model: "Model | None" = None,
    pieces: Sequence[bytes] = (),
) -> None:
    """To all of the stations, or to none. Ends with status 1 if one refuses."""
    from panthoot_edge.station.active_models import described
    from panthoot_hub.commands.checking import checked
    from panthoot_hub.commands.status import note_model
    from panthoot_hub.commands.wording import model_words, words_for

    check_names(commander, [command.station for command in commands], unseen=context.params["unseen"])
    sent = f"model {model_words(model.id, {model.id: Path(model.name).name})}" if model else ""
    words, new, reports = words_for(commands[0], sent), described(model) if model else None, dict(commander.roll.health)
    passed: list[Checked] = []
    reasons: dict[str, list[str]] = {}
    for command in commands:
        try:
            waiting = commander.kept.waiting(command.station)
            passed.append(checked(command, reports.get(command.station), waiting, new, words))
        except PanthootError as error:
            reasons.setdefault(str(error), []).append(command.station)
    if reasons:
        *others, last = (f"{listed(stations)}: {reason}" for reason, stations in reasons.items())
        for line in others:
            log.error("%s", line)
        raise PanthootError(f"{last} (nothing was sent)")
    for own in passed:
        if own.supersedes:
            commander.withdraw(own.supersedes)
        if own.supersedes and own.supersedes.words != words:
            say(own.command.station, f"this takes the place of the command to {own.supersedes.words}")
        if own.note or not own.is_needed:
            say(own.command.station, own.note or "it has that model already")
    if model:
        with commander.store.writing() as database:
            note_model(database, model)
    outcomes = commander.send([own.command for own in passed if own.is_needed], context.params["wait"], pieces, words)
    changed = [own.command.station for own in outcomes if own.reply and own.reply.done]
    commander.await_health(lambda: all(commander.roll.health.get(name) != reports.get(name) for name in changed))
    finish(context, outcomes)


def say(station: str, words: str) -> None:
    print(printable(f"{station}: {words.removesuffix('.')}."))


def finish(context: Context, outcomes: list["Outcome"], *, with_subjects: bool = False) -> None:
    for outcome in outcomes:
        silence = "it has obeyed that already" if outcome.cleared else NO_ANSWER
        whose = outcome.command.station + f", asked to {outcome.words}" * with_subjects
        say(whose, outcome.reply.text if outcome.reply else silence)
    if any(outcome.reply and not outcome.reply.done for outcome in outcomes):
        raise Exit(1)
    if context.info_name == "shadow":
        log.info("Once you have judged its events on the hub's page, `panthoot fleet promote` lets it raise alerts.")
    say_next("to see what each station runs", "fleet", "status", *same_fleet(context))


def same_fleet(context: Context) -> list[object]:
    """The flags that the next command needs to reach the same stations."""
    names = ("config", "broker", "state_dir", "signing_key")
    given = {f"--{name.replace('_', '-')}": context.params[name] for name in names}
    return [word for flag, value in given.items() if value for word in (flag, value)]
