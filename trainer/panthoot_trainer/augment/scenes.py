"""Scenes: a few seconds of an example as a station might meet it, made as sound and heard by the station's own code.

A scene may be faster or slower, may follow other sound, and may lie under noise, a background or another call.
Backgrounds get the same treatment as calls, or a model would learn the treatment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import is_background
from panthoot_edge.features.band import FRAMES_PER_S, STEP_FRAMES, WINDOW_FRAMES, BandFrontEnd
from panthoot_trainer.augment.noises import coloured, decoy, echoing
from panthoot_trainer.data.levels import band_floors, band_power, noise_gain
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.store import Stored
from panthoot_trainer.settings import TrainSettings

BODY_S = 4
"""A scene's windows come from a stretch of at most this length..."""
LEAD_S = 5
"""...and up to this much sound comes before them."""
P_SPEED, P_SPLICE, P_NOISE, P_DUET = 0.7, 0.3, 0.4, 0.25
"""The shares of scenes that change speed, that follow other sound, that get noise, and that get a second call."""
P_AFTER_CALL, P_SYNTHETIC = 0.4, 0.3
"""The share of that other sound which is any example, and of that noise which is made up."""
DUET_DB = 8
LITTLE_BACKGROUND_S = 1200
"""Less background than this holds too few other animals, and a model would learn that any loud song is its target."""
P_DECOY, DECOY_DB = 0.6, (-5, 20)
P_DISTANT, DISTANT_SNR_DB = 0.4, (-8, 4)
"""So little data also holds too few distant calls, and the decoys would teach it to want only clear ones."""
SILENT_DB = 35
"""A window this far under its example's level holds nothing of it."""


@dataclass
class Scene:
    samples: Floats
    starts: NDArray[np.int64]
    """The frames at which windows are to be cut."""
    targets: Floats


class SceneMaker:
    p_noise, p_synthetic, uses_decoys = P_NOISE, P_SYNTHETIC, True

    def __init__(
        self, front: BandFrontEnd, settings: TrainSettings, sampler: Sampler, targets: Targets, noises: Sequence[Stored]
    ) -> None:
        self._front, self._settings, self._sampler, self._targets = front, settings, sampler, targets
        backgrounds = [item for item in sampler.items if is_background(item.example.label) and not item.example.also]
        self._backgrounds = Sampler(backgrounds) if backgrounds else None
        self._noises = Sampler(noises) if noises else None
        self._background = next((i for i, label in enumerate(targets.labels) if is_background(label)), None)
        self._has_duets = settings.activation == "sigmoid" and len(targets.labels) - bool(backgrounds) > 1
        rng, rate = np.random.default_rng(settings.seed), front.sample_rate
        made = [coloured(rng, 2 ** min(18, (8 * rate).bit_length()), rate) for _ in range(48)]
        self._made_noises = [(noise, band_power(noise, rate, front.low_hz, front.high_hz)) for noise in made]
        scarce = 0 < sum(item.example.duration_s for item in backgrounds) < LITTLE_BACKGROUND_S
        songs = [decoy(rng, rate, front.low_hz, front.high_hz) for _ in range(400 * (scarce and self.uses_decoys))]
        self._decoys = [(song, band_power(song, rate, front.low_hz, front.high_hz)) for song in songs]

    def make(self, item: Stored, windows: int, rng: np.random.Generator) -> Scene:
        low, high = item.starts
        # Drawn so that an example's ends come up as often as its middle.
        body = round(BODY_S * FRAMES_PER_S)
        centre = int(rng.integers(low, high + 1))
        first = max(low, min(centre - body // 2, high - body))
        last = min(high, first + body)
        return self._around(item, np.sort(rng.integers(first, last + 1, windows)), first, last, rng)

    def _around(self, item: Stored, own: NDArray[np.int64], first: int, last: int, rng: np.random.Generator) -> Scene:
        hop = self._front.hop
        lead = int(rng.integers(0, LEAD_S * FRAMES_PER_S))
        spliced = rng.random() < P_SPLICE
        origin = first if spliced else max(0, first - lead)
        samples = item.audio(origin * hop, (last - origin + WINDOW_FRAMES + STEP_FRAMES // 2) * hop + self._front.n_fft)

        speed = 1 + self._settings.speed_change * rng.uniform(-1, 1) if rng.random() < P_SPEED else 1
        if speed != 1:
            samples = soxr.resample(samples, speed, 1, "QQ")
        middle = WINDOW_FRAMES // 2
        starts = np.maximum(0, np.round((own - origin + middle) / speed).astype(np.int64) - middle)
        starts = np.minimum(starts, max(0, (len(samples) - self._front.n_fft) // hop + 1 - WINDOW_FRAMES))
        scene = Scene(samples, starts, self._heard(self._targets.of(item, own), samples, starts))

        if spliced:
            self._lead_in(scene, item, lead, rng)
        if self._decoys and rng.random() < P_DECOY:
            self._add_decoys(scene, item, rng)
        if self._decoys and rng.random() < P_DISTANT:
            self._move_away(scene, item, rng)
        if self._has_duets and rng.random() < P_DUET:
            self._add_call(scene, item, rng)
        elif rng.random() < self.p_noise:
            scene.samples += self._noise_under(scene, item, self._settings.snr_db, rng)
        if self._settings.activation == "sigmoid" and self._background is not None:
            others = np.delete(scene.targets, self._background, axis=1)
            scene.targets[:, self._background] = 1 - np.fmax.reduce(others, axis=1)
        return scene

    def _heard(self, targets: Floats, samples: Floats, starts: NDArray[np.int64]) -> Floats:
        """Clips are often padded with silence, and noise mixed into that must not pass for the call."""
        if self._settings.activation == "sigmoid":
            hop = self._front.hop
            powers = np.array([(w := samples[s * hop : (s + WINDOW_FRAMES) * hop]) @ w for s in starts.tolist()])
            targets[powers <= powers.max() / 10 ** (SILENT_DB / 10)] = 0
        return targets

    def _lead_in(self, scene: Scene, item: Stored, frames: int, rng: np.random.Generator) -> None:
        """Put other sound first, as when a call or a noise begins in a stream."""
        hop = self._front.hop
        fade = min(len(scene.samples), int(rng.integers(1, STEP_FRAMES)) * hop)
        if rng.random() < P_AFTER_CALL:  # or a network with an overview would go on reporting a call that has ended
            other = self._sampler.draw(rng)
            before, power = self._stretch(other, frames * hop + fade, rng), other.power
        else:
            before, power = self._noise(frames * hop + fade, rng)
        before = before * noise_gain(item.power, power, rng.uniform(-6, 15))
        ramp = np.sin(np.linspace(0, np.pi / 2, fade, dtype=np.float32))
        scene.samples[:fade] = scene.samples[:fade] * ramp + before[-fade:] * ramp[::-1]
        scene.samples = np.concatenate([before[:-fade], scene.samples])
        scene.starts += frames

    def _add_call(self, scene: Scene, item: Stored, rng: np.random.Generator) -> None:
        """A second example at a like level. Both are to be reported: a chainsaw must not hide a chimpanzee."""
        other = self._sampler.draw(rng)
        if other in self._targets.taught:
            return
        samples = self._stretch(other, len(scene.samples), rng)
        heard = self._heard(self._targets.of(other, scene.starts), samples, scene.starts)
        scene.samples += samples * noise_gain(item.power, other.power, rng.uniform(-DUET_DB, DUET_DB))
        either = np.maximum(scene.targets, heard)
        scene.targets = np.where((scene.targets == 1) | (heard == 1), np.float32(1), either)

    def _add_decoys(self, scene: Scene, item: Stored, rng: np.random.Generator) -> None:
        """Made-up songs: loud ones in background, and in a call fainter ones that leave it audible."""
        louder_db = rng.uniform(*DECOY_DB) if is_background(item.example.label) else rng.uniform(-15, 0)
        at = int(rng.integers(item.rate))
        while at < len(scene.samples):
            song, power = self._decoys[rng.integers(len(self._decoys))]
            scene.samples[at : at + len(song)] += song[: len(scene.samples) - at] * noise_gain(
                item.power, power, -louder_db
            )
            at += len(song) + int(rng.integers(2 * item.rate))

    def _move_away(self, scene: Scene, item: Stored, rng: np.random.Generator) -> None:
        noise = self._noise_under(scene, item, DISTANT_SNR_DB, rng)
        scene.samples = echoing(scene.samples, rng, item.rate)[: len(noise)] + noise

    def _noise_under(self, scene: Scene, item: Stored, snr_db: tuple[float, float], rng: np.random.Generator) -> Floats:
        noise, power = self._noise(len(scene.samples), rng)
        return noise * noise_gain(item.power, power, rng.uniform(*snr_db))

    def _noise(self, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
        """Sound without any target in it, and its power."""
        sources = [source for source in (self._backgrounds, self._noises) if source]
        if not sources or rng.random() < self.p_synthetic:
            noise, power = self._made_noises[rng.integers(len(self._made_noises))]
            return np.resize(noise[rng.integers(max(1, len(noise) - count)) :][:count], count), power
        item = sources[rng.integers(len(sources))].draw(rng)
        return self._stretch(item, count, rng), item.power

    def _stretch(self, item: Stored, count: int, rng: np.random.Generator) -> Floats:
        """`count` samples from within an example, which is repeated if it is too short."""
        first = min(round(item.lead_s * item.rate), item.samples - 1)
        length = max(1, min(round(item.example.duration_s * item.rate), item.samples - first))
        offset = int(rng.integers(max(1, length - count)))
        return np.resize(item.audio(first + offset, min(count, length)), count)


class StretchSceneMaker(SceneMaker):
    """For a handful of calls, whose own backgrounds a network would otherwise learn: most get another's as well.

    Among decoys, a network that has to find the call within its example never finds it.
    """

    p_noise, p_synthetic, uses_decoys = 0.8, 0.1, False

    def make(self, item: Stored, windows: int, rng: np.random.Generator) -> Scene:
        """With the windows spread evenly over all of the example."""
        first, last = item.starts
        own = first + (np.arange(windows) + rng.random()) * (last + 1 - first) / windows
        return self._around(item, own.astype(np.int64), first, last, rng)

    def _noise_under(self, scene: Scene, item: Stored, snr_db: tuple[float, float], rng: np.random.Generator) -> Floats:
        """A stretch's power is mostly wind and insects, and noise that matched it could bury the call at its own pitch.

        So the ratio is between the two backgrounds, at the pitches where the noise would do the most harm.
        """
        noise, _ = self._noise(len(scene.samples), rng)
        own, other = (band_floors(samples, self._front) for samples in (scene.samples, noise))
        return (
            noise * noise_gain(float(np.quantile(own / other, 0.2)), 1, rng.uniform(*snr_db))
            if other.all()
            else 0 * noise
        )
