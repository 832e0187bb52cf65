"""From examples to the backbone's features."""

import zlib
from dataclasses import dataclass, field

import numpy as np
import torch

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.boxes import VALUES, BoxFormat
from panthoot_trainer.data.examples import Example
from panthoot_trainer.fitting.loop import move_to, pick_device
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.backbone import Backbone
from panthoot_trainer.sonotypes.copies import Copier, load_noises


@dataclass(frozen=True)
class Embedded:
    """Row 0 is the example itself, and the rest its augmented copies."""

    example: Example
    features: Floats
    values: Floats

    def first(self, rows: int) -> "Embedded":
        return Embedded(self.example, self.features[:rows], self.values[:rows])


@dataclass
class Embedder:
    backbone: Backbone
    front: BandFrontEnd
    format: BoxFormat
    settings: TrainSettings
    copier: Copier = field(init=False)

    def __post_init__(self) -> None:
        self.copier = Copier(self.front, self.format, load_noises(self.settings.noise, self.front.sample_rate))
        self._device = pick_device(self.settings.device)
        move_to(self._device, self.backbone)

    def windows(self, example: Example, copies: int) -> Floats:
        """An example's copies depend on the seed and on the example, and not on which others there are."""
        name = f"{example.recording.path.name} {example.box.start_s}".encode(errors="replace")
        rng = np.random.default_rng([self.settings.seed, zlib.crc32(name)])
        return np.stack(list(self.copier.windows(example, self.copier.changes(copies, rng), rng)))

    @torch.inference_mode()
    def embed(self, example: Example, copies: int = 0) -> Embedded:
        windows = torch.from_numpy(self.windows(example, copies))
        features = torch.cat([self.backbone(part[:, :-1].to(self._device)).cpu() for part in windows.split(4)])
        return Embedded(example, features.numpy(), windows[:, -1, :VALUES].numpy().copy())
