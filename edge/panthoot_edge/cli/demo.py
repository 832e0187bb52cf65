from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

app = Typer()


@app.command()
def demo(
    audio: Annotated[
        Path | None, Argument(metavar="[AUDIO]", help="A recording to play. [default: a synthetic scene]")
    ] = None,
) -> None:
    """Run the whole chain on this machine: a broker, a station with the starter model, and a subscriber."""
    from panthoot_edge.demo.chain import run_demo

    run_demo(audio)
