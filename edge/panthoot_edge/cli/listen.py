import logging
import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def listen(
    context: Context,
    model: options.ModelArgument,
    input: Annotated[
        str | None, Option(metavar="DEVICE|FILE|-", help="A microphone's name, a file, or - for 16-bit mono PCM.")
    ] = None,
    broker: options.Broker = None,
    station: Annotated[str | None, Option(metavar="NAME", help="[default: the host's name]")] = None,
    state_dir: options.StateDir = None,
    config: options.Config = None,
    rate: Annotated[
        int | None, Option(metavar="HZ", help="The sample rate of a pipe, or to ask of a microphone.")
    ] = None,
    realtime: Annotated[bool | None, Option("--realtime", help="Feed a file at the pace of the clock.")] = None,
    start_time: Annotated[str | None, Option(metavar="TIME", help="When a file that does not say so began.")] = None,
    timezone: options.Timezone = None,
    thresholds: options.Thresholds = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Run a station: listen, detect, and publish alerts over MQTT."""
    from panthoot_edge.detect.detector import rules_for
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.settings import load_settings
    from panthoot_edge.station.daemon import Station
    from panthoot_edge.station.settings import StationSettings

    settings = load_settings(StationSettings, context.params, config)
    daemon = Station(load_model(model), settings)
    with ExitStack() as stack:
        stack.enter_context(options.on_stop_signals(daemon.stop))
        if sys.stderr.isatty():
            from panthoot_edge.station.meter import live_meter

            rules = rules_for(daemon.model, settings.thresholds)
            daemon.on_block = stack.enter_context(live_meter({label: rule.threshold for label, rule in rules.items()}))
        waiting = daemon.run()
    log.info("%d messages still wait in the outbox%s", waiting, ", for the next start" if waiting else "")
