"""From a front end's windows to the shape and the scale that a source takes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.model import INPUT
from panthoot_export.importing.graph import Graph
from panthoot_export.importing.source import Source
from panthoot_export.importing.spec import Front

_FRAMES, _CHANNELS, _BANDS = 1, 2, 3


@dataclass(frozen=True)
class Inlet:
    """`apply` feeds the source's own runtime, and `add_to` builds the same steps into the model file."""

    front: Front
    shape: list[int]
    """Of one window, as the source takes it."""
    parts: list[int]
    """A window's frames, channels and bands."""
    order: list[int]
    """Of the batch and these."""
    mean: float
    deviation: float

    @classmethod
    def of(cls, source: Source) -> Self:
        spec, shape = source.spec, source.shape
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        ends = [axis for axis in axes[:1] + axes[-1:] if shape[axis] == 3] if spec.deltas else []
        axes, wanted = [axis for axis in axes if axis not in ends[:1]], 1 if spec.front_end == "waveform" else 2
        if len(axes) < wanted or any(shape[axis] for axis in axes[:-wanted]) or spec.deltas != bool(ends):
            raise PanthootError(
                f"the model takes windows of {' x '.join(str(size or 'any') for size in shape)}, which is not "
                f"{'three channels' if spec.deltas else 'one channel'} of `front_end: {spec.front_end}`"
            )
        front, bands_first = spec.front([shape[axis] for axis in axes[-wanted:]])
        parts = [front.shape[0], 3 if spec.deltas else 1, spec.bands or 1]
        roles = dict(zip(axes[-wanted:], [_BANDS, _FRAMES] if bands_first else [_FRAMES, _BANDS], strict=False))
        roles |= dict.fromkeys(ends[:1], _CHANNELS)
        order = [0, *dict.fromkeys([*(roles[axis] for axis in sorted(roles)), _CHANNELS, _BANDS])]
        sizes = [parts[roles[axis] - 1] if axis in roles else 1 for axis in range(len(shape))]
        return cls(front, sizes, parts, order, spec.mean, spec.deviation)

    def apply(self, windows: Floats) -> Floats:
        turned = windows.reshape(-1, *self.parts).transpose(self.order)
        return ((turned - self.mean) / self.deviation).reshape(-1, *self.shape).astype(np.float32, order="C")

    def add_to(self, graph: Graph, out: str) -> None:
        name, moved = INPUT, [role for role in self.order[1:] if self.parts[role - 1] > 1]
        if moved != sorted(moved):
            name = graph.add("Transpose", graph.reshape(name, self.parts), perm=self.order)
        if (self.mean, self.deviation) != (0, 1):
            name = graph.add("Sub", name, np.array(self.mean, np.float32))
            name = graph.add("Div", name, np.array(self.deviation, np.float32))
        graph.reshape(name, self.shape, out)
