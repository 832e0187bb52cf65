import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from panthoot_edge.common.wording import counted

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def provision(
    stations: Annotated[
        Path | None, Argument(metavar="[STATIONS.csv]", help="A table with a row for each station.")
    ] = None,
    broker: Annotated[
        str | None, Option(metavar="URL", help="Where stations reach the broker. Needed the first time.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The fleet's folder. Keep it safe.")] = Path("fleet"),
    model: Annotated[str | None, Option(metavar="FILE", help="The model of each station whose row names none.")] = None,
    revoke: Annotated[list[str] | None, Option(metavar="NAME", help="Lock a stolen station out.")] = None,
) -> None:
    """Make the settings and passwords of a fleet.

    Each station gets a folder, and so do the hub and the broker, which passes messages between them.
    """
    from panthoot_hub.provision import provisioning
    from panthoot_hub.provision.roster import READERS, read_roster

    if not (stations or revoke):
        raise BadParameter("give a table of stations, or --revoke NAME")
    state = provisioning.provision(out, read_roster(stations, model) if stations else [], broker, revoke or [])
    allowed = counted(len(state.passwords) - len(READERS), "station")
    locked = f", and has locked out {', '.join(state.revoked)}" if state.revoked else ""
    log.info("The fleet has %s%s. Keep the folder %s safe, as it holds every password.", allowed, locked, out)
    if stations:
        log.info("Each station needs its own folder from %s, and base camp needs %s.", out / "stations", out / "hub")
    for_linux = shlex.quote((out / "broker").as_posix())
    log.info("Nothing changes until the broker has the new files, so copy %s to its server.", out / "broker")
    log.info("Next, on that server, run: sudo deploy/install-broker.sh %s", for_linux)
