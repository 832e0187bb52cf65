"""`panthoot fleet`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import printable
from panthoot_hub.cli import SigningKeyFile, import_card

if TYPE_CHECKING:
    from panthoot_edge.protocol.commands import Command
    from panthoot_hub.commands.commander import Commander, Outcome

app = Typer(
    help="Send signed commands to stations. They are kept until they are answered.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Stations = Annotated[str, Argument(metavar="STATION[,...]")]
Wait = Annotated[float, Option(min=0, metavar="SECONDS", help="How long to wait for answers.")]
HubFolder = Annotated[
    Path | None, Option(metavar="DIR", help="The hub's state folder, where commands are kept. [default: as for `hub`]")
]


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
    state_dir: HubFolder = None,
) -> None:
    """Change a label's threshold."""
    from panthoot_edge.protocol.commands import SetThreshold

    commands = _for_each(stations, lambda station: SetThreshold(station=station, label=label, threshold=value))
    with _commander(context) as commander:
        _finish(commander.send(commands, wait))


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
    state_dir: HubFolder = None,
) -> None:
    """Install a model. A station checks and tries it first, and goes back to the old one if it fails."""
    from panthoot_edge.detect.detector import rules_for
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.protocol.commands import InstallModel, digest, pieces_of

    rules_for(loaded := load_model(file))
    with _commander(context) as commander:
        digests = list(map(digest, pieces := pieces_of(loaded.content, commander.link.largest_packet)))
        commands = _for_each(stations, lambda station: InstallModel(station=station, pieces=digests, replaces=replaces))
        _finish(commander.send(commands, wait, pieces))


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
    state_dir: HubFolder = None,
) -> None:
    """Fetch an event's clip. One that comes later goes to the hub."""
    from panthoot_edge.common.files import write_durably
    from panthoot_edge.protocol.commands import SendClip

    if len(_for_each(station, lambda name: SendClip(station=name, event=event))) != 1:
        raise PanthootError("a clip comes from one station; name only that")
    with _commander(context) as commander:
        outcome = commander.fetch(station.strip(), event, wait)
    if outcome.clip:
        write_durably(path := out or Path(f"{event}.flac"), outcome.clip)
        print(printable(f"{station}: the clip is in {path}"))
    else:
        _finish([outcome])


@app.command()
def waiting(
    context: Context,
    withdraw: Annotated[
        str | None, Option(metavar="STATION[,...]", help="Take back the commands that these have not yet fetched.")
    ] = None,
    wait: Wait = 5,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """List the commands that have no answer yet, and give them to the broker again."""
    from panthoot_edge.common.settings import words

    with _commander(context) as commander:
        for station in words(withdraw) if withdraw else ():
            if not (own := commander.kept.waiting(station)):
                raise PanthootError(f"no command waits for {station!r}")
            for kept in own:
                commander.withdraw(kept)
                print(printable(f"{station}, {kept.command.subject}: withdrawn"))
        if not (outcomes := commander.send_again(wait)):
            print("no command waits for an answer")
        _finish(outcomes, with_subjects=True)


@app.command()
def key(file: Annotated[Path, Argument(metavar="FILE", help="Where the signing key is, or is to be made.")]) -> None:
    """Make a signing key without `provision`, and print the line that stations need in their settings."""
    from panthoot_edge.common.files import write_durably
    from panthoot_edge.protocol.commands import SigningKey

    if not file.exists():
        write_durably(file, SigningKey().secret.encode(), 0o600)
    print(f"command_key: {SigningKey.read(file).public}")


app.command("import")(import_card)


def _for_each(stations: str, make: Callable[[str], "Command"]) -> list["Command"]:
    from pydantic import ValidationError

    from panthoot_edge.common.settings import first_problem, words

    try:
        return [make(station) for station in dict.fromkeys(words(stations))]
    except ValidationError as error:
        raise PanthootError(first_problem(error)) from None


def _commander(context: Context) -> AbstractContextManager["Commander"]:
    from panthoot_edge.common.settings import load_settings
    from panthoot_hub.commands.commander import commanding
    from panthoot_hub.settings import HubSettings

    config = context.params["config"]
    return commanding(load_settings(HubSettings, context.params, config and Path(config)))


def _finish(outcomes: list["Outcome"], *, with_subjects: bool = False) -> None:
    for outcome in outcomes:
        silence = "it was obeyed before" if outcome.cleared else "no answer yet; the command waits at the broker"
        whose = outcome.command.station + f", {outcome.command.subject}" * with_subjects
        print(printable(f"{whose}: {outcome.reply.text if outcome.reply else silence}"))
    if any(outcome.reply and not outcome.reply.done for outcome in outcomes):
        raise Exit(1)
