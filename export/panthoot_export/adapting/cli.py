from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from panthoot_edge.common.errors import needs_extra
from panthoot_edge.common.text import printable
from panthoot_edge.common.wording import counted
from panthoot_export.options import Out, report_written
from panthoot_trainer.cli.options import report_left_out

app = Typer()
SHOWN = 10


@app.command()
def adapt(
    audio: Annotated[list[Path], Argument(metavar="AUDIO...", help="Unlabelled recordings of the site, or folders.")],
    out: Out,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed hears other stretches.")] = 0,
) -> None:
    """Fit the bundled `guard` to your forest. The recordings may hold chainsaws and voices, but need not."""
    with needs_extra("train"):
        from panthoot_export.adapting import adapter

        card, site = adapter.adapt(audio, out, seed)
    print(f"It heard {site.heard_s / 60:.1f} minutes, and learnt {site.forest_s / 60:.1f} of them as forest.")
    if site.suspects:
        print(f"It left out {counted(len(site.suspects), 'sound')} that may be real. Listen to the likeliest:")
    for path, start_s, event in sorted(site.suspects, key=lambda own: -own[2].score)[:SHOWN]:
        print(printable(f"  {event.label} {event.score:.2f} at {start_s:.0f} s of {path}"))
    report_written(out, card)
    report_left_out(site.unreadable)
