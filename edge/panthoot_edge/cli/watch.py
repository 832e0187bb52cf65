import time
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options

app = Typer()


@app.command()
def watch(
    context: Context,
    broker: options.Broker = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object a line.")] = False,
    session: Annotated[
        str | None,
        Option(metavar="NAME", help="Have the broker keep alerts under this name while watch is not running."),
    ] = None,
    config: options.Config = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Print alerts and station states as they arrive, each once."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.mqtt.broker import BrokerSettings
    from panthoot_edge.mqtt.watcher import Watcher

    watcher = Watcher(load_settings(BrokerSettings, context.params, config), as_json=as_json, session=session)
    stopped: list[bool] = []
    with options.on_stop_signals(lambda: stopped.append(True)), watcher:
        while not stopped and not watcher.output_closed:
            time.sleep(0.1)
