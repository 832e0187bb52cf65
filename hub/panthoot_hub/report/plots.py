"""The report's plots, as SVG."""

import base64
import io
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from panthoot_edge.common.text import printable
from panthoot_hub.report.counts import Counts
from panthoot_hub.report.matrix import Matrix

CALLS, EFFORT, QUIET, UNKNOWN = "#1f6f4a", "#8fa3b3", "#cfe3d6", "#ececec"
MOST_NAMES = 45
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "panthoot", "font.size": 9}


def against_effort(counts: Counts, label: str, keys: Sequence[Hashable], across: str) -> str:
    """Calls for each hour listened, over the hours listened. Where nothing listened, both are grey."""
    cells = [counts.of(label, key) for key in keys]
    effort_h, calls = np.array([(cell.effort_s / 3600, cell.calls_in_effort) for cell in cells]).T
    rates, edges = (
        np.divide(calls, effort_h, out=np.zeros_like(calls), where=effort_h > 0),
        np.arange(len(keys) + 1) - 0.5,
    )
    is_of_sites = isinstance(keys[0], str)
    with _drawing(out := io.BytesIO(), 3.5 if is_of_sites else 3) as figure:
        above, below = figure.subplots(2, 1, sharex=True, height_ratios=(2, 1))
        for axes, values, colour, name in (
            (above, rates, CALLS, "calls an hour"),
            (below, effort_h, EFFORT, "effort (h)"),
        ):
            if len(keys) <= 120:
                axes.bar(range(len(keys)), values, color=colour, width=0.8)
            else:
                axes.stairs(values, edges, fill=True, color=colour)
            top = 1.05 * values.max() or 1
            axes.stairs(top * (effort_h == 0), edges, fill=True, color=UNKNOWN, zorder=0)
            axes.set(ylabel=name, ylim=(0, top), xlim=edges[[0, -1]])
            axes.spines[["top", "right"]].set_visible(False)
        _name_ticks(below.xaxis, keys, MOST_NAMES if is_of_sites else 24 if isinstance(keys[0], int) else 7)
        if is_of_sites and sum(len(str(key)) + 2 for key in keys) > 90:
            below.tick_params(axis="x", labelrotation=90)
        below.set_xlabel(across)
        figure.align_ylabels()
    return _data_uri(out)


def histories(matrix: Matrix, first_days: Sequence[date]) -> str:
    cells = np.array([[0 if own is None else 1 + own for own in row] for row in matrix.found])
    with _drawing(out := io.BytesIO(), 1.1 + 0.17 * min(max(len(cells), 3), MOST_NAMES)) as figure:
        axes, colours = figure.subplots(), [UNKNOWN, QUIET, CALLS]
        axes.imshow(cells, cmap=ListedColormap(colours), vmin=0, vmax=2, aspect="auto", interpolation="none")
        for size, rule in zip(cells.shape, (axes.axhline, axes.axvline), strict=True):
            for edge in range(1, size) if size <= 60 else ():
                rule(edge - 0.5, color="white", linewidth=1)
        _name_ticks(axes.xaxis, first_days, 7)
        _name_ticks(axes.yaxis, matrix.sites, MOST_NAMES)
        axes.set_xlabel("first day of the occasion")
        axes.spines[:].set_visible(False)
        meanings = ("NA: not known", "0: not detected", "1: detected")
        keys = [Patch(color=colour, label=meaning) for colour, meaning in zip(colours, meanings, strict=True)]
        figure.legend(handles=keys[::-1], loc="outside upper right", ncols=3, frameon=False)
    return _data_uri(out)


def _name_ticks(axis: Any, keys: Sequence[Hashable], most: int) -> None:
    def name(place: float, _: int) -> str:
        text = printable(str(keys[round(place)])) if 0 <= place < len(keys) else ""
        return text if len(text) <= 24 else f"{text[:11]}…{text[-12:]}"

    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(name))


@contextmanager
def _drawing(out: io.BytesIO, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield (figure := Figure(figsize=(8, height), layout="constrained"))
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})


def _data_uri(svg: io.BytesIO) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
