from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from panthoot_edge.common.errors import needs_extra

app = Typer()


@app.command()
def demo(
    audio: Annotated[
        Path | None, Argument(metavar="[AUDIO]", help="A recording to play. [default: a synthetic scene]")
    ] = None,
    web: Annotated[
        bool, Option("--web", help="Show the hub's page with a few simulated stations, until Ctrl-C.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="For --web.")] = 8000,
) -> None:
    """Run the whole chain on this machine: a broker, a station with the starter model, and a subscriber."""
    if web:
        from importlib.metadata import entry_points

        with needs_extra("hub"):
            entry_points(group="panthoot.demos")["web"].load()(port)
    else:
        from panthoot_edge.demo.chain import run_demo

        run_demo(audio)
