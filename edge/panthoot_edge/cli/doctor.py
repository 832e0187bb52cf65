import logging
from typing import Annotated

from typer import Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.logs import libraries_silenced

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def doctor(
    context: Context,
    models: options.ModelArguments = None,
    input: Annotated[str | None, Option(metavar="DEVICE|FILE|URL", help="As for `listen`.")] = None,
    broker: options.Broker = None,
    station: options.Station = None,
    state_dir: options.StateDir = None,
    config: options.Config = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Check a station, and say how to mend what is wrong.

    It tries the model, the microphone, the speed, the clock, the disk and the link to base camp.
    """
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.common.text import printable
    from panthoot_edge.station.doctor import examine
    from panthoot_edge.station.settings import StationSettings

    failed = False
    with libraries_silenced():
        for check, verdict, what, remedy in examine(load_settings(StationSettings, context.params, config)):
            print(f"{verdict:<8} {check:<11} {printable(what)}", flush=True)
            if remedy:
                print(f"{'':<20} to mend: {printable(remedy)}")
            failed |= verdict == "FAILED"
    if failed:
        raise Exit(1)
    log.info("Next, to start the station, give the same words to `panthoot listen`. The installer does that for you.")
