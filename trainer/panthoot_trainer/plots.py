"""Plots, without a screen or pyplot's global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.figure import Figure

STYLE: Any = {
    "text.parse_math": False,  # a label may hold dollar signs
    "svg.fonttype": "none",  # the browser has fonts for scripts that matplotlib's own lacks
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}


@contextmanager
def figure(
    out: Path | BinaryIO,
    size: tuple[float, float] = (6, 3.6),
    grid: tuple[int, int] = (1, 1),
    format: str | None = None,
) -> Iterator[Any]:
    """Axes to draw on, which are saved when the block ends."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawing = Figure(figsize=size, layout="constrained")
        yield drawing.subplots(*grid)
        drawing.savefig(out, format=format, dpi=110)
