"""The commands that change a station's models."""

from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError
from panthoot_hub.cli import SigningKeyFile
from panthoot_hub.fleet_cli.sending import (
    HubFolder,
    Stations,
    Unseen,
    Wait,
    commander_of,
    for_each,
    model_id,
    send_checked,
)

app = Typer()
Replaces = Annotated[str | None, Option(metavar="MODEL", help="Which of a station's several models: its id or file.")]
Drop = Annotated[
    list[str] | None, Option(metavar="LABEL", help="A label whose alerts may end, or `all`. It may be repeated.")
]


@app.command()
def model(
    context: Context,
    stations: Stations,
    file: options.ModelArgument,
    replaces: Replaces = None,
    drop: Drop = None,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Put a model in the place of another. A station tries it first, and goes back to the old one if it fails."""
    _install(context, stations, file, None, replaces, drop)


@app.command()
def add(
    context: Context,
    stations: Stations,
    file: options.ModelArgument,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Run a model beside those that a station has."""
    _install(context, stations, file, "beside")


@app.command()
def shadow(
    context: Context,
    stations: Stations,
    file: options.ModelArgument,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Try a model without ringing anybody. It runs "in shadow": its events are stored, and can be judged."""
    _install(context, stations, file, "shadow")


@app.command()
def promote(
    context: Context,
    stations: Stations,
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Its id or file, if several are in shadow.")] = None,
    replaces: Replaces = None,
    beside: Annotated[bool, Option("--beside", help="Keep all the other models.")] = False,
    drop: Drop = None,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Let a model in shadow raise alerts. It takes the old one's place."""
    from panthoot_edge.protocol.commands import PromoteModel

    if beside and replaces:
        raise PanthootError("a model runs beside the others or replaces one; give only one of --beside and --replaces")
    with commander_of(context) as commander:
        new, old = (written and model_id(commander, written) for written in (model, replaces))
        commands = for_each(
            stations,
            lambda station: PromoteModel(
                station=station, model=new, replaces=old, role="beside" if beside else None, drop=_labels(drop)
            ),
        )
        send_checked(context, commander, commands)


@app.command()
def remove(
    context: Context,
    stations: Stations,
    model: Annotated[str, Argument(metavar="MODEL", help="Its id or file.")],
    drop: Drop = None,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Take a model out of use, or out of the shadow."""
    from panthoot_edge.protocol.commands import RemoveModel

    with commander_of(context) as commander:
        named = model_id(commander, model)
        commands = for_each(stations, lambda station: RemoveModel(station=station, model=named, drop=_labels(drop)))
        send_checked(context, commander, commands)


@app.command()
def rollback(
    context: Context,
    stations: Stations,
    drop: Drop = None,
    unseen: Unseen = False,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Undo the last change of the models that raise alerts. The station has kept the old one."""
    from panthoot_edge.protocol.commands import RollBack

    commands = for_each(stations, lambda station: RollBack(station=station, drop=_labels(drop)))
    with commander_of(context) as commander:
        send_checked(context, commander, commands)


def _install(
    context: Context,
    stations: str,
    file: str,
    role: Literal["beside", "shadow"] | None,
    replaces: str | None = None,
    drop: list[str] | None = None,
) -> None:
    from panthoot_edge.detect.detector import rules_for
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.protocol.commands import InstallModel, digest, pieces_of

    rules_for(loaded := load_model(file))
    with commander_of(context) as commander:
        digests = list(map(digest, pieces := pieces_of(loaded.content, commander.link.largest_packet)))
        old = replaces and model_id(commander, replaces)
        commands = for_each(
            stations,
            lambda station: InstallModel(station=station, pieces=digests, replaces=old, role=role, drop=_labels(drop)),
        )
        send_checked(context, commander, commands, loaded, pieces)


def _labels(written: list[str] | None) -> list[str]:
    """A label may itself have a comma, so `a,b` stands for that, and for both of them."""
    from panthoot_edge.common.settings import words

    return list(dict.fromkeys(label for own in written or () for label in (own, *words(own)) if label))
