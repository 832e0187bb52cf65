from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from panthoot_edge.common.errors import needs_extra
from panthoot_edge.common.wording import say_next

app = Typer()


@app.command()
def demo(
    audio: Annotated[
        Path | None, Argument(metavar="[AUDIO]", help="A recording to play. [default: a made-up one]")
    ] = None,
    web: Annotated[
        bool, Option("--web", help="Show the hub's page with a few simulated stations, until Ctrl-C.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The page's port, for --web.")] = 8000,
    practice: Annotated[
        Path | None, Option(metavar="DIR", help="Only write made-up recordings, for the manual's tutorials.")
    ] = None,
) -> None:
    """See made-up apes and a chainsaw raise alerts. It needs only this computer."""
    if practice:
        from panthoot_edge.demo.practice import write_practice

        print(f"{practice} now holds a card of {write_practice(practice)} made-up recordings from two sites.")
        say_next("to look for chainsaws in them", "scan", "guard", practice / "card")
    elif web:
        from importlib.metadata import entry_points

        with needs_extra("hub"):
            entry_points(group="panthoot.demos")["web"].load()(port)
    else:
        from panthoot_edge.demo.chain import run_demo

        run_demo(audio)
        say_next("to get recordings for the manual's tutorials", "demo", "--practice", "practice")
