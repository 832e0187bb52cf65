import logging
import time
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def watch(
    context: Context,
    broker: options.Broker = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each, for programs.")] = False,
    session: Annotated[
        str | None,
        Option(metavar="NAME", help="Have the broker keep alerts under this name while watch is not running."),
    ] = None,
    config: options.Config = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Print alerts as they arrive, until Ctrl-C. It also says when a station comes, goes or has a fault."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.mqtt.broker import BrokerSettings
    from panthoot_edge.mqtt.watcher import Watcher

    watcher = Watcher(load_settings(BrokerSettings, context.params, config), as_json=as_json, session=session)
    stopped: list[bool] = []
    with options.on_stop_signals(lambda: stopped.append(True)), watcher:
        log.info("Alerts will appear here as they arrive. Ctrl-C ends this.")
        while not stopped and not watcher.output_closed:
            time.sleep(0.1)
    if not watcher.output_closed:
        log.info("Next, to keep alerts, see them on a map and ring phones, give the same broker to `panthoot hub`.")
