"""`panthoot fleet`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.errors import PanthootError
from panthoot_edge.report.text import printable
from panthoot_hub.cli import SigningKeyFile

if TYPE_CHECKING:
    from panthoot_edge.fleet.commands import Command
    from panthoot_hub.commander import Outcome

app = Typer(
    help="Send signed commands to stations. They wait at the broker for those that are offline.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Stations = Annotated[str, Argument(metavar="STATION[,...]")]
Wait = Annotated[float, Option(min=0, metavar="SECONDS", help="How long to wait for answers.")]


@app.command()
def threshold(
    context: Context,
    stations: Stations,
    label: Annotated[str, Argument(metavar="LABEL")],
    value: Annotated[float, Argument(metavar="SCORE")],
    wait: Wait = 30,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
) -> None:
    """Change a label's threshold."""
    from panthoot_edge.fleet.commands import SetThreshold

    _finish(_send(context, stations, lambda station: SetThreshold(station=station, label=label, threshold=value)))


@app.command()
def model(
    context: Context,
    stations: Stations,
    file: options.ModelArgument,
    replaces: Annotated[str | None, Option(metavar="ID", help="Which of a station's several models.")] = None,
    wait: Wait = 90,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
) -> None:
    """Install a model. A station checks and tries it first, and goes back to the old one if it fails."""
    from panthoot_edge.detect.detector import rules_for
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.fleet.commands import InstallModel, digest, pieces_of

    rules_for(loaded := load_model(file))
    digests = list(map(digest, pieces := pieces_of(loaded.content)))
    _finish(
        _send(
            context, stations, lambda station: InstallModel(station=station, pieces=digests, replaces=replaces), pieces
        )
    )


@app.command()
def clip(
    context: Context,
    station: Annotated[str, Argument(metavar="STATION")],
    event: Annotated[str, Argument(metavar="EVENT_ID")],
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: EVENT_ID.flac]")] = None,
    wait: Wait = 60,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
) -> None:
    """Fetch an event's clip. One that comes later goes to the hub."""
    from panthoot_edge.files import write_durably
    from panthoot_edge.fleet.commands import SendClip

    outcomes = _send(context, station, lambda name: SendClip(station=name, event=event))
    if outcomes[0].clip:
        write_durably(out or Path(f"{event}.flac"), outcomes[0].clip)
    _finish(outcomes)


@app.command()
def key(file: Annotated[Path, Argument(metavar="FILE", help="Where the signing key is, or is to be made.")]) -> None:
    """Make a signing key without `provision`, and print the line that stations need in their settings."""
    from panthoot_edge.files import write_durably
    from panthoot_edge.fleet.commands import SigningKey

    if not file.exists():
        write_durably(file, SigningKey().secret.encode(), 0o600)
    print(f"command_key: {SigningKey.read(file).public}")


def _send(
    context: Context, stations: str, make: Callable[[str], "Command"], pieces: list[bytes] | None = None
) -> list["Outcome"]:
    from pydantic import ValidationError

    from panthoot_edge.settings import first_problem, load_settings, words
    from panthoot_hub.commander import send
    from panthoot_hub.settings import HubSettings

    try:
        commands = [make(station) for station in dict.fromkeys(words(stations))]
    except ValidationError as error:
        raise PanthootError(first_problem(error)) from None
    config = context.params["config"]
    return send(
        load_settings(HubSettings, context.params, config and Path(config)), commands, context.params["wait"], pieces
    )


def _finish(outcomes: list["Outcome"]) -> None:
    for outcome in outcomes:
        said = outcome.reply.text if outcome.reply else "no answer yet; the command waits at the broker"
        print(printable(f"{outcome.command.station}: {said}"))
    if any(outcome.reply and not outcome.reply.done for outcome in outcomes):
        raise Exit(1)
