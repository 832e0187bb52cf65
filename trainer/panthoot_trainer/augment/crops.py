"""The windows that a network trains on, drawn in pools."""

from collections.abc import Sequence

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import BANDS, BandFrontEnd
from panthoot_edge.features.logmel import LogMel, LogMelStrip
from panthoot_trainer.augment.scenes import Scene, SceneMaker, StretchSceneMaker
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.store import Stored
from panthoot_trainer.settings import TrainSettings

PER_SCENE = 8
"""A scene is dearer than a window, so each gives several."""
PER_STRETCH = 8
EQ_DB = 6
P_FLAT = 0.2
"""The share of scenes that lose their spectrum's shape, so that a network does not know a place by its insects."""


class Crops:
    scene_maker = SceneMaker

    def __init__(
        self,
        front: BandFrontEnd,
        settings: TrainSettings,
        sampler: Sampler,
        targets: Targets,
        noises: Sequence[Stored] = (),
    ) -> None:
        self.front, self._settings, self._sampler, self._targets = front, settings, sampler, targets
        self._scenes = self.scene_maker(front, settings, sampler, targets, noises) if settings.mix else None

    def pool(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Windows in random order, and their targets."""
        windows = np.empty((count, *self.front.shape), np.float32)
        targets = np.empty((count, len(self._targets.labels)), np.float32)
        places = rng.permutation(count)
        mixed = round(count * self._settings.mix)

        for first in range(0, mixed, PER_SCENE):
            assert self._scenes is not None
            own = places[first : min(mixed, first + PER_SCENE)]
            scene = self._scenes.make(self._sampler.draw(rng), len(own), rng)
            windows[own], targets[own] = self._windows_of(scene, rng), scene.targets

        for place in places[mixed:].tolist():
            item = self._sampler.draw(rng)
            starts = rng.integers(*item.starts, size=1, endpoint=True)
            windows[place] = self._shifted(item.windows(starts.tolist())[0], rng)
            targets[place] = self._targets.of(item, starts)[0]
        return windows, targets

    def _windows_of(self, scene: Scene, rng: np.random.Generator) -> Floats:
        features = LogMel(self.front, self.front.sample_rate)
        frames = np.concatenate([features.push(scene.samples[:, None]), features.finish()])
        strip = LogMelStrip(self.front, self._shifted(self._recoloured(frames, rng), rng))
        return strip.cut(scene.starts.tolist())

    def _recoloured(self, frames: Floats, rng: np.random.Generator) -> Floats:
        """As through another microphone, or more forest. A fixed filter leaves the adapting channel as it is."""
        curve = np.interp(np.linspace(0, 4, BANDS), np.arange(5), rng.normal(0, EQ_DB * rng.random(), 5))
        frames[:, 1] += ((curve - curve.mean()) / self.front.unit_db).astype(np.float32)
        if rng.random() < P_FLAT:
            frames[:, 1] = 0
        return frames

    def _shifted(self, frames: Floats, rng: np.random.Generator) -> Floats:
        shift = int(rng.integers(-self._settings.band_shift, self._settings.band_shift + 1))
        if not shift:
            return frames
        shifted = np.roll(frames, shift, axis=-1)
        edge = slice(shift) if shift > 0 else slice(shift, None)
        shifted[..., edge] = frames[..., edge]
        return shifted


class StretchCrops(Crops):
    """For examples that hold their call somewhere. Each `PER_STRETCH` windows in a row cover one example."""

    scene_maker = StretchSceneMaker

    def pool(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        assert self._scenes is not None
        items = [self._sampler.draw(rng) for _ in range(0, count, PER_STRETCH)]
        scenes = [self._scenes.make(item, PER_STRETCH, rng) for item in items]
        windows = np.concatenate([self._windows_of(scene, rng) for scene in scenes])
        return windows, np.concatenate([scene.targets for scene in scenes])
