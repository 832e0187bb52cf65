"""`data preview`: a box beside its augmented copies."""

from pathlib import Path

import numpy as np

from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.examples import Example, labels_of
from panthoot_trainer.plots import figure
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.copies import GEOMETRY, Copier, box_settings, load_noises

COLUMNS = 4


def draw_preview(
    examples: list[Example], label: str | None, number: int, settings: TrainSettings, out: Path
) -> Example:
    labels = labels_of(examples)
    if (label := label or labels[-1]) not in labels:
        raise PanthootError(f"the data has no label {label!r}; did you mean {nearest(label, labels)!r}?")
    own = [example for example in examples if example.label == label]
    if number > len(own):
        raise PanthootError(f"{label} has only {len(own)} examples")
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise PanthootError(f"{out} must end in .png, .svg or .pdf")
    front, format = box_settings(examples, choose_front_end(examples, settings), settings, None)
    noises = load_noises(settings.noise, front.sample_rate)
    changes = [*GEOMETRY, *list(noises)[:12]]
    windows = Copier(front, format, noises).windows(own[number - 1], changes, np.random.default_rng(settings.seed))
    rows = -(-(len(changes) + 1) // COLUMNS)
    with figure(out, (11, rows * (0.3 + 2.7 * format.height / format.width)), (rows, COLUMNS)) as grid:
        for axes in grid.flat:
            axes.axis("off")
        for axes, title, window in zip(grid.flat, [label, *changes], windows, strict=False):
            axes.imshow(window[:-1], cmap="gray_r", vmin=0, vmax=1)
            axes.set_title(title)
    return own[number - 1]
