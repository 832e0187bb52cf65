"""The live display that shows a technician that the microphone works."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from panthoot_edge.audio.ring import Block
from panthoot_edge.report.text import printable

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

    samples = np.nan_to_num(block.samples)
    level_db = 20 * math.log10(float(samples.std(axis=0).max()) + 1e-9)
    fault = "no signal" if level_db < -120 else "clipping" if np.abs(samples).max() > 0.999 else ""
    add("input", max(0, 1 - level_db / QUIETEST_DB), f"{level_db:.0f} dBFS {fault}", "red" if fault else "green")
    shown = set(sorted(scores, key=lambda label: -scores[label])[:MOST_LABELS])
    for label, score in scores.items():
        if label in shown:
            threshold = thresholds.get(label, 1)
            add(label, score, f"{score:.2f} (alerts at {threshold:.2f})", "red" if score >= threshold else "cyan")
    return table
