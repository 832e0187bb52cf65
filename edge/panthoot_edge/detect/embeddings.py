"""What a model makes of each window, before it names anything."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.model import Model


@dataclass(frozen=True)
class Embeddings:
    start_s: NDArray[np.float64]
    """Of each window."""
    vectors: Floats
    """Shaped (windows, the model's `embedding_size`)."""


def embed(model: Model, path: str | os.PathLike[str]) -> Embeddings:
    """The embedding of every window of a sound file."""
    with AudioFile(Path(path)) as audio:
        vectors = np.concatenate([model.embed(windows) for windows in model.windows_of(audio)])
    return Embeddings(np.arange(len(vectors), dtype=np.float64) * model.card.front_end.timing.step_s, vectors)
