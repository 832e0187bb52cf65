import logging
import os
import sys
from contextlib import ExitStack
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.logs import libraries_silenced
from panthoot_edge.common.startup import keep_memory_small
from panthoot_edge.common.wording import counted, say_next

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def listen(
    context: Context,
    models: options.ModelArguments = None,
    input: Annotated[
        str | None,
        Option(
            metavar="DEVICE|FILE|-|URL",
            help="A microphone, a file or a stream's address; or - for a pipe of 16-bit mono sound.",
        ),
    ] = None,
    broker: options.Broker = None,
    station: options.Station = None,
    state_dir: options.StateDir = None,
    config: options.Config = None,
    rate: Annotated[
        int | None, Option(metavar="HZ", help="The sample rate of a pipe, or to ask of a microphone.")
    ] = None,
    channel: Annotated[int | None, Option(metavar="N", help="Use only this channel, counted from 1.")] = None,
    realtime: Annotated[bool | None, Option("--realtime", help="Play a file at its true speed.")] = None,
    start_time: Annotated[
        str | None, Option(metavar="TIME", help="When a file that does not say so began, or `now`.")
    ] = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    confirm: options.Confirm = None,
    sonotypes: options.Sonotypes = None,
    thresholds: options.Thresholds = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Run a station, which listens and sends alerts until Ctrl-C."""
    from panthoot_edge.audio.source import NeedsRestart
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.station.active_models import ActiveModels
    from panthoot_edge.station.daemon import Station
    from panthoot_edge.station.settings import StationSettings

    settings = load_settings(StationSettings, context.params, config)
    daemon = Station(ActiveModels.load(settings), settings)
    keep_memory_small()
    with ExitStack() as stack:
        stack.enter_context(options.on_stop_signals(daemon.stop))
        stack.enter_context(libraries_silenced())
        if sys.stderr.isatty():
            from panthoot_edge.station.meter import live_meter

            marks = {label: value for model in daemon.models.in_use() for label, value in model.thresholds.items()}
            daemon.on_block = stack.enter_context(live_meter(marks))
        try:
            waiting = daemon.run()
        except NeedsRestart as error:
            if os.name != "posix":
                raise PanthootError(f"{error}; plug the microphone in again, and start `listen` anew") from None
            log.warning("The station starts anew, since %s.", error)
            stack.close()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    if waiting:
        verb = "waits" if waiting == 1 else "wait"
        log.info("%s still %s, and will be sent at the next start.", counted(waiting, "message"), verb)
    else:
        log.info("Everything has been sent, so 0 messages still wait.")
    say_next("to list what the station has heard", "events", "--state-dir", settings.state_dir)
