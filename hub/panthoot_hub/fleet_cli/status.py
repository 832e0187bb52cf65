"""`panthoot fleet status`."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import listed
from panthoot_edge.common.text import lasting, printable
from panthoot_edge.common.wording import say_next
from panthoot_hub.cli import SigningKeyFile
from panthoot_hub.fleet_cli.sending import HubFolder, same_fleet, settings_of

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def status(
    context: Context,
    stations: Annotated[
        str | None, Argument(metavar="[STATION,...]", help="Only these stations. [default: all]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each station, for programs.")] = False,
    config: options.Config = None,
    broker: options.Broker = None,
    signing_key: SigningKeyFile = None,
    state_dir: HubFolder = None,
) -> None:
    """Show each station's models and thresholds. It also lists the commands that have no answer yet."""
    from panthoot_edge.common.settings import words
    from panthoot_hub.commands.commander import NoBroker, commanding
    from panthoot_hub.commands.roll import read_roll
    from panthoot_hub.commands.status import status_of
    from panthoot_hub.store.database import Store

    settings = settings_of(context)
    with closing(Store(settings.state_dir)) as store:
        try:
            with commanding(settings, signs=False) as commander:
                commander.look_up()
                roll = commander.roll
        except NoBroker as error:
            log.warning("%s. This is what the hub last heard.", error)
            roll = read_roll(store, settings)
        roll.check(names := words(stations) if stations else list(roll.health))
        with store.reading() as database:
            found = status_of(database, {name: roll.health[name] for name in names})
    for station in found:
        station["offline"] = station["station"] in roll.offline
        print(json.dumps(station, ensure_ascii=False) if as_json else "\n".join(map(printable, _lines(station))))
    if not found:
        log.info(
            "No station has called yet. Give the hub's --config, or check a station's link with `panthoot doctor`."
        )
    elif not as_json:
        log.info("Each model is shown by its id, and each of its labels with the threshold at which it alerts.")
        say_next("to change a threshold", "fleet", "threshold", "STATION", "LABEL", "SCORE", *same_fleet(context))


def _lines(station: dict[str, Any]) -> Iterator[str]:
    yield f"{station['station']}: {_last_word(station)}" + "; it is offline now" * station["offline"]
    for heading, part in (("alerts", "models"), ("in shadow", "shadows"), ("roll-back", "previous")):
        for model in station[part]:
            name = f" ({model['name']})" if model["name"] else ""
            thresholds = listed(f"{label} {value:.3g}" for label, value in model["thresholds"].items())
            yield f"  {heading:<9}  {model['id']}{name}: {thresholds}"
            for label, counts in model.get("events", {}).items():
                if any(own["events"] for own in counts.values()):
                    beside = f"{_events(counts['shadow'])}, against {_events(counts['alerting'])} that were alerts"
                    yield f"  {'':<9}  {label}: {beside}"
    if station.get("on_trial"):
        yield "  on trial   for its first ten minutes, a new model is undone if it fails"
    yield from (f"  waiting    {words}" for words in station["waiting"])
    if station["refused"]:
        yield f"  refused    {station['refused']}"
    if station.get("obeys") == 0:
        yield "  note       it has no command_key in its settings, so it obeys no command"
    elif station["reported"] and station["obeys"] is None:
        yield "  note       it runs release 0.1, and obeys only `threshold`, `model` and `clip`"


def _last_word(station: dict[str, Any]) -> str:
    if not station["reported"]:
        return "it has not reported yet"
    ago = lasting(time.time() - datetime.fromisoformat(station["reported"]).timestamp())
    state = "listening" if station["listening"] else "resting" if station["input"] == "resting" else "deaf"
    when = f"{ago} ago" if station["clock_synced"] else "by a clock that was not set"
    return f"it was {'stopped' if station['stopped'] else state} at its last report, {when}"


def _events(counts: dict[str, int]) -> str:
    judged = f" ({counts['right']} right of {counts['judged']} judged)" if counts["judged"] else ""
    return f"{counts['events']} event{'s' * (counts['events'] != 1)}{judged}"
