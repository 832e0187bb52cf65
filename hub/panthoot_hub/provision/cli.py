import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def provision(
    stations: Annotated[Path | None, Argument(metavar="[STATIONS.csv]", help="A row for each station.")] = None,
    broker: Annotated[
        str | None, Option(metavar="URL", help="Where stations reach the broker. Needed the first time.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The fleet's folder. Keep it safe.")] = Path("fleet"),
    model: Annotated[str | None, Option(metavar="FILE", help="For rows that name none.")] = None,
    revoke: Annotated[list[str] | None, Option(metavar="NAME", help="Lock a stolen station out.")] = None,
) -> None:
    """Write each station's folder, and the broker's certificate, passwords and ACL."""
    from panthoot_hub.provision import provisioning
    from panthoot_hub.provision.roster import READERS, read_roster

    if not (stations or revoke):
        raise BadParameter("give a table of stations, or --revoke NAME")
    state = provisioning.provision(out, read_roster(stations, model) if stations else [], broker, revoke or [])
    log.info("%d stations may log in, and %d are revoked", len(state.passwords) - len(READERS), len(state.revoked))
    for_linux = shlex.quote((out / "broker").as_posix())
    log.info("nothing changes until the broker has the new files: sudo deploy/install-broker.sh %s", for_linux)
