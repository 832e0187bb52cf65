"""`panthoot fleet`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.wording import say_next
from panthoot_hub.cli import SigningKeyFile, import_card
from panthoot_hub.fleet_cli import models, status
from panthoot_hub.fleet_cli.sending import (
    HubFolder,
    Stations,
    Unseen,
    Wait,
    check_names,
    commander_of,
    finish,
    for_each,
    model_id,
    say,
    send_checked,
)

log = logging.getLogger(__name__)
app = Typer(
    help="See and change what the stations run. A command is kept until its station has answered.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(status.app)
app.add_typer(models.app)


@app.command()
def threshold(
    context: Context,
    stations: Stations,
    label: Annotated[str, Argument(metavar="LABEL", help="Such as gibbon.")],
    value: Annotated[float, Argument(metavar="SCORE", help="From 0 to 1. A higher one raises fewer alerts.")],
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Only for this one, which may be in shadow: its id or file."),
    ] = None,
    unseen: Unseen = False,
    wait: Wait = 30,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Change a label's threshold."""
    from panthoot_edge.protocol.commands import SetThreshold

    with commander_of(context) as commander:
        named = model and model_id(commander, model)
        commands = for_each(
            stations, lambda name: SetThreshold(station=name, label=label, threshold=value, model=named)
        )
        send_checked(context, commander, commands)


@app.command()
def clip(
    context: Context,
    station: Annotated[str, Argument(metavar="STATION", help="The station that heard it.")],
    event: Annotated[str, Argument(metavar="EVENT_ID", help="The event's `id`, as in the hub's list as CSV.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The sound file to write. [default: EVENT_ID.flac]")
    ] = None,
    unseen: Unseen = False,
    wait: Wait = 60,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Fetch an event's clip. One that comes later goes to the hub."""
    from panthoot_edge.common.files import write_durably
    from panthoot_edge.protocol.commands import SendClip

    if len(for_each(station, lambda name: SendClip(station=name, event=event))) != 1:
        raise PanthootError("a clip comes from one station; name only that")
    with commander_of(context) as commander:
        check_names(commander, [station.strip()], unseen=unseen)
        outcome = commander.fetch(station.strip(), event, wait)
    if outcome.clip:
        write_durably(path := out or Path(f"{event}.flac"), outcome.clip)
        say(station, f"the clip is in {path}")
        log.info("Next, to hear it, open that file in Audacity, Raven or any player.")
    else:
        finish(context, [outcome])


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
    """List the commands that have no answer yet. They are also sent again."""
    from panthoot_edge.common.settings import words

    with commander_of(context) as commander:
        for station in words(withdraw) if withdraw else ():
            if not (own := commander.kept.waiting(station)):
                commander.look_up()
                commander.roll.check([station])
                raise PanthootError(f"no command waits for {station!r}")
            for kept in own:
                commander.withdraw(kept)
                say(station, f"the command to {kept.words} is withdrawn")
        if not (outcomes := commander.send_again(wait)):
            print("No command waits for an answer.")
        finish(context, outcomes, with_subjects=True)


@app.command()
def key(file: Annotated[Path, Argument(metavar="FILE", help="Where the signing key is, or is to be made.")]) -> None:
    """Make the key that signs commands. A fleet that was made by `provision` has one already."""
    from panthoot_edge.common.files import write_durably
    from panthoot_edge.protocol.commands import SigningKey

    if not file.exists():
        write_durably(file, SigningKey().secret.encode(), 0o600)
    print(f"command_key: {SigningKey.read(file).public}")
    log.info("Put that line in each station's settings. Keep %s secret: whoever has it can command them.", file)
    say_next("to start a hub that signs with it", "hub", "--signing-key", file)


app.command("import")(import_card)
