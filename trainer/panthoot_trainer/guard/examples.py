"""What `guard` made of some of its training sound, so that adapting it needs no recordings of chainsaws or voices.

A row is the embedding of half a second of a mixture, in 16 levels. Nothing can be played from it.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import Model

FILE = Path(__file__).with_name("examples.npz")
FORMAT, TOP = 1, 15


class Examples(NamedTuple):
    embeddings: Floats
    targets: Floats
    """For each label but background: 1, 0, or NaN where it is not known."""


def save(path: Path, guard: Model, embeddings: Floats, targets: Floats) -> None:
    known = ~np.isnan(targets).all(axis=1)
    largest = np.maximum(embeddings.max(axis=0), 1e-6)
    levels = np.round(np.sqrt(embeddings[known] / largest) * TOP).astype(np.uint8)
    np.savez_compressed(path, format=FORMAT, model=guard.id, levels=levels, largest=largest, targets=targets[known])


def load(path: Path, guard: Model) -> Examples:
    with np.load(path, allow_pickle=False) as stored:
        if (stored["format"], stored["model"]) != (FORMAT, guard.id):
            raise PanthootError(f"{path} does not belong to this guard; install Panthoot again")
        return Examples(np.square(stored["levels"] / np.float32(TOP)) * stored["largest"], stored["targets"])
