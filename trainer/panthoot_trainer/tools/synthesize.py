"""Moving examples into another forest's background."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from panthoot_edge.audio.excerpt import loudest_channel
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.examples import Dataset, Example
from panthoot_trainer.data.levels import mixed
from panthoot_trainer.data.loading import whole_files
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.tools.clips import with_audio
from panthoot_trainer.tools.folder import ClipFolder


def synthesize_all(
    dataset: Dataset, backgrounds: Path, out: Path, copies: int, settings: TrainSettings
) -> tuple[int, Path]:
    """Each example is mixed `copies` times, at ratios spread over the range. The copies stay in its group.

    Backgrounds are mixed just as calls are, or a model would learn that mixing means a call. If the data has
    none of its own, each call gets a twin in which another stretch of the forest takes its place.
    """
    rng, forest = np.random.default_rng(settings.seed), whole_files(backgrounds, BACKGROUND, dataset.unreadable)
    front = choose_front_end([*dataset.examples, *forest], settings)
    lengths = np.array([piece.duration_s for piece in forest])
    needs_twins = not any(is_background(example.label) for example in dataset.examples)

    def stretch(count: int, rate: int) -> Floats:
        recording = forest[rng.choice(len(forest), p=lengths / lengths.sum())].recording
        start_s = rng.uniform(0, max(0, recording.duration_s - count / rate))
        with AudioFile(recording.path) as audio:
            return np.resize(_mono(audio.read(start_s, start_s + count / rate + 0.01), audio.rate, rate), count)

    folder, (low_db, high_db) = ClipFolder(out), settings.snr_db
    # One rate for all, so that no class is known by where its spectrum ends.
    rate = min(example.recording.rate for example in [*dataset.examples, *forest])
    for example, samples in with_audio(dataset):
        call = _mono(samples, example.recording.rate, rate)
        for copy in range(copies):
            snr_db = low_db + (high_db - low_db) * (copy + rng.random()) / copies
            pairs: list[tuple[Example, Floats]] = [(example, call)]
            if needs_twins:
                pairs.append((replace(example, box=replace(example.box, label=BACKGROUND)), stretch(len(call), rate)))
            for source, signal in pairs:
                mixture = mixed(signal, stretch(len(signal), rate), snr_db, rate, (front.low_hz, front.high_hz))
                folder.add(source, f"{example.box.start_s:.3f}_snr{snr_db:+.1f}", mixture, rate)
    return folder.finish()


def _mono(samples: Floats, rate: int, new_rate: int) -> Floats:
    resampled: Floats = soxr.resample(loudest_channel(samples), rate, new_rate)
    return resampled
