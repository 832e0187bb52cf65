"""The graph of the default embedding."""

import math

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.model import EMBEDDING
from panthoot_edge.features.mel import MelFrontEnd
from panthoot_export.convert import quantise, to_onnx
from panthoot_trainer.augment.noises import coloured, decoy
from panthoot_trainer.sonotypes.backbone import Backbone, load_backbone

RANGE_DB = 25
FINE, COARSE = (2, 1), (4, 2)
"""The frames and bands that one pixel covers. The fine view sees notes, and the coarse one a whole call."""


class SpectrogramEmbedding(nn.Module):
    """From (windows, frames, bands) of natural logarithms to what the network sees at each pitch, at any time."""

    def __init__(self, backbone: Backbone, silence: float) -> None:
        super().__init__()
        self.backbone, self._silence = backbone, silence

    def forward(self, windows: Tensor) -> Tensor:
        energies = windows.exp()[:, None]
        fine, coarse = (self._maps(functional.avg_pool2d(energies, pixel)[:, 0].log()) for pixel in (FINE, COARSE))
        return torch.cat([functional.normalize(own.amax(dim=3).flatten(1)) for own in (fine[-1], coarse[0])], dim=1)

    def _maps(self, levels: Tensor) -> list[Tensor]:
        """Each band counts from its median, so that neither the gain nor a steady insect matters."""
        some = levels[:, ::2]
        # Silence fills up a short clip, and must not pull the median down. It is sorted to the end.
        heard = (some.amax(dim=2, keepdim=True) > self._silence).float()
        middle = (heard.sum(dim=1, keepdim=True) / 2).long().expand(-1, 1, some.shape[2])
        median = some.topk(some.shape[1] // 2 + 1, dim=1).values.gather(1, middle)
        picture = ((levels - median) * (10 / math.log(10) / RANGE_DB)).clamp(0, 1).transpose(1, 2)
        return self.backbone.maps(picture)


def spectrogram_graph(backbone: str, front: MelFrontEnd) -> onnx.ModelProto:
    network = SpectrogramEmbedding(load_backbone(backbone, flatten=False), math.log(front.floor) + 1).eval()
    windows = _made_up_windows(front)
    return quantise(to_onnx(network, windows, (EMBEDDING,)), windows, ["Conv", "Add", "Relu", "MaxPool"])


def _made_up_windows(front: MelFrontEnd) -> Floats:
    """Songs over noise, faint and loud, from which int8 takes its ranges."""
    rng, rate, windows = np.random.default_rng(0), front.sample_rate, list[Floats]()
    for level in np.geomspace(0.3, 30, 24):
        samples = coloured(rng, round(front.timing.window_s * rate), rate)
        for at in rng.integers(len(samples), size=4):
            song = decoy(rng, rate, front.low_hz, front.high_hz)[: len(samples) - at]
            samples[at : at + len(song)] += song * np.float32(level)
        windows += front.windows(rate).of([samples[:, None]])
    return np.concatenate(windows)
