"""The live display that shows a technician that the microphone works."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from panthoot_edge.audio.ring import Block
from panthoot_edge.common.text import printable
from panthoot_edge.station.health.signal_check import RAIL, level_db

QUIETEST_DB = -90
MOST_LABELS = 12


@contextmanager
def live_meter(thresholds: Mapping[str, float]) -> Iterator[Callable[[Block, dict[str, float]], None]]:
    """Gives the function to call with each block. Drawing happens on another thread, four times a second."""
    latest: list[tuple[Block, dict[str, float]]] = []

    def show(block: Block, scores: dict[str, float]) -> None:
        latest[:] = [(block, scores)]

    def draw() -> Table | Text:
        return _table(*latest[0], thresholds) if latest else Text("waiting for sound")

    with Live(console=Console(stderr=True), get_renderable=draw, transient=True, redirect_stdout=False):
        yield show


def _table(block: Block, scores: dict[str, float], thresholds: Mapping[str, float]) -> Table:
    table = Table.grid(padding=(0, 2))

    def add(name: str, share: float, value: str, colour: str) -> None:
        table.add_row(
            Text(printable(name)), ProgressBar(1, share, 40, complete_style=colour, finished_style=colour), value
        )

    level = level_db(block.samples)
    if level is None:
        add("input", 0, "no signal", "red")
    else:
        clips = bool(np.abs(block.samples).max() >= RAIL)
        add(
            "input",
            max(0, 1 - level / QUIETEST_DB),
            f"{level:.0f} dBFS{' clipping' * clips}",
            "red" if clips else "green",
        )
    shown = set(sorted(scores, key=lambda label: -scores[label])[:MOST_LABELS])
    for label, score in scores.items():
        if label in shown:
            threshold = thresholds.get(label, 1)
            add(label, score, f"{score:.2f} (alerts at {threshold:.2f})", "red" if score >= threshold else "cyan")
    return table
