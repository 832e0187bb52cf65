"""A box's image, and augmented copies of it (Sun et al. 2022)."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from panthoot_edge.audio.excerpt import loudest_channel
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.sonotypes.classifier import with_context
from panthoot_edge.detect.sonotypes.estimate import estimate_box
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.boxes import BoxFormat, BoxFrontEnd, Spectrogram, View
from panthoot_trainer.data.examples import Example, usual_clip_s
from panthoot_trainer.data.levels import mixed
from panthoot_trainer.data.store import resampled
from panthoot_trainer.settings import TrainSettings

AMOUNT = (0.05, 0.1)
NOISE_SNR_DB = 20 * np.log10(3)
"""A third of the call's strength."""
NOISE_S = 30
PAPER_RATE = 44100
GEOMETRY = ("crop time", "shift", "widen time", "squeeze", "crop frequency", "widen frequency", "crop both")


def box_settings(
    examples: list[Example], front: BandFrontEnd, settings: TrainSettings, size: int | None
) -> tuple[BoxFrontEnd, BoxFormat]:
    """`size` is the side of the image, for a backbone that takes only one."""
    calls = [example for example in examples if not is_background(example.label)]
    uses_band = 2 * sum(example.box.high_hz is not None for example in calls) > len(calls)
    if settings.recipe == "paper":
        own = BoxFrontEnd(
            sample_rate=PAPER_RATE,
            n_fft=256,
            low_hz=front.low_hz,
            high_hz=min(front.high_hz, PAPER_RATE / 2),
        )
        return own, BoxFormat(
            style="paper", height=size or 224, width=size or 224, frame=256, hop=224, uses_band=uses_band
        )
    # A frame of about a hundredth of the usual call shows the notes of a long song and the shape of a short chirp.
    frame = 1 << round(np.log2(front.sample_rate * np.clip(usual_clip_s(examples) / 100, 0.016, 0.08)))
    format = BoxFormat(
        style="mel",
        height=size or 128,
        width=size or 256,
        frame=frame,
        hop=frame // (8 if frame * 20 > front.sample_rate else 4),
        uses_band=uses_band,
    )
    return BoxFrontEnd.like(front), format


def view_for(change: str, rng: np.random.Generator) -> View:
    by, side = rng.uniform(*AMOUNT), rng.integers(2)
    crops, inner, whole = ((by, 1), (0, 1 - by)), (by / 2, 1 - by / 2), (0, 1)
    cropped = crops[side]
    shift = by if side else -by
    time, frequency = {
        "crop time": (cropped, whole),
        "crop frequency": (whole, cropped),
        "crop both": (cropped, crops[rng.integers(2)]),
        "shift": (whole, (shift, 1 + shift)),
        "widen time": (inner, whole),
        "widen frequency": (whole, inner),
        "squeeze": ((-by / 2, 1 + by / 2),) * 2,
    }[change]
    return View(*time, *frequency)


def load_noises(folder: Path | None, rate: int) -> dict[str, list[Floats]]:
    """By kind: the name of the folder that each lies in, or else its own."""
    noises: dict[str, list[Floats]] = {}
    for path in find_audio([folder]) if folder else ():
        with AudioFile(path) as audio:
            samples = soxr.resample(loudest_channel(audio.read(0, NOISE_S)), audio.rate, rate)
        noises.setdefault(path.stem if path.parent == folder else path.parent.name, []).append(samples)
    return noises


class Copier:
    def __init__(self, front: BandFrontEnd, format: BoxFormat, noises: dict[str, list[Floats]]) -> None:
        self.front, self.format, self._noises = front, format, noises

    def changes(self, count: int, rng: np.random.Generator) -> list[str]:
        """Every kind of change in turn. A model that learns from boxes also meets them as a station estimates them."""
        kinds = [*GEOMETRY[:4], *["noise"] * bool(self._noises), *GEOMETRY[4:]]
        if self.format.uses_band and self.format.style == "mel":
            kinds = [kind for pair in zip(kinds[::2], kinds[1::2], strict=False) for kind in ("estimated", *pair)]
        turns = [kinds[turn % len(kinds)] for turn in range(count)]
        return [str(rng.choice(list(self._noises))) if kind == "noise" else kind for kind in turns]

    def windows(self, example: Example, changes: Sequence[str], rng: np.random.Generator) -> Iterator[Floats]:
        """The box as it is, and then with each change: one of `GEOMETRY`, `estimated`, or a kind of noise."""
        box, rate = example.box, self.front.sample_rate
        first_s, last_s = with_context(box.start_s, box.end_s)
        with AudioFile(example.recording.path) as audio:
            self.front.check_source(audio.rate, audio.path)
            blocks = audio.blocks(start_s=first_s, end_s=last_s)
            samples = np.concatenate(list(resampled(blocks, audio.rate, rate, audio.channels)))
        clean = Spectrogram.of(samples, rate, first_s, self.front, self.format)
        extent = clean.extent(box.start_s, box.end_s, box.low_hz, box.high_hz)
        if box.high_hz is None:
            extent = estimate_box(clean, box.start_s, box.end_s)
        # Changes are shares of the box, and a `mel` image shows the whole band. A clip's call fills a part of it.
        rows = np.interp(extent[2:], clean.rows_hz, np.linspace(0, 1, len(clean.rows_hz)))
        height = 1 if self.format.style == "paper" else min(float(rows[1] - rows[0]), 1 / 3)
        yield clean.window(extent)
        for change in changes:
            if change in GEOMETRY:
                view = view_for(change, rng)
                yield clean.window(extent, view._replace(bottom=view.bottom * height, top=1 + (view.top - 1) * height))
            elif change == "estimated":
                yield clean.window(
                    estimate_box(clean, box.start_s - rng.uniform(0, 0.5), box.end_s + rng.uniform(0, 1))
                )
            else:
                noise = self._noises[change][rng.integers(len(self._noises[change]))]
                noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(samples))
                noisy = mixed(loudest_channel(samples), noise, NOISE_SNR_DB, rate, extent[2:])
                yield Spectrogram.of(noisy[:, None], rate, first_s, self.front, self.format).window(extent)
