"""Examples at the model's rate, and their features, on disk: memory does not grow with the data set."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.files import fingerprint, replacing, write_text
from panthoot_edge.common.labels import is_background
from panthoot_edge.features.band import BANDS, CHANNELS, FRAMES_PER_S, WINDOW_FRAMES, WINDOW_S, BandFrontEnd
from panthoot_edge.features.logmel import LogMel, LogMelStrip
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.levels import band_power

LEAD_S = 5.0
"""Audio kept before a box, so that the running mean and the overview stand where a station's would."""
_LEVEL_S = 30
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Stored:
    """One example in the store. Frames and samples count from the start of its lead-in."""

    example: Example
    stem: Path
    front: BandFrontEnd
    lead_s: float
    samples: int
    frames: int
    power: float
    """In the model's band, over the example itself."""

    @property
    def rate(self) -> int:
        return self.front.sample_rate

    def audio(self, first: int = 0, count: int = -1) -> Floats:
        return np.fromfile(self.stem.with_suffix(".audio"), np.float32, count, offset=4 * first)

    def blocks(self) -> Iterator[Floats]:
        size = 10 * self.rate
        return (self.audio(first, size) for first in range(0, self.samples, size))

    def windows(self, starts: Sequence[int], end: int | None = None) -> Floats:
        """From rising frame numbers, with zeros from frame `end` on."""
        first, size = max(0, starts[0] - self.front.overview_s * FRAMES_PER_S), CHANNELS * BANDS
        count = min(starts[-1] + WINDOW_FRAMES, end or self.frames) - first
        frames = np.fromfile(self.stem.with_suffix(".frames"), np.float32, count * size, offset=4 * first * size)
        return LogMelStrip(self.front, frames.reshape(-1, CHANNELS, BANDS)).cut([start - first for start in starts])

    @property
    def starts(self) -> tuple[int, int]:
        """The first and last frame at which a window may start and still be this example."""
        first = round(self.lead_s * FRAMES_PER_S)
        length = round(self.example.duration_s * FRAMES_PER_S)
        slack = 0 if is_background(self.example.label) else min(length, WINDOW_FRAMES) // 4
        low, high = sorted((first, first + length - WINDOW_FRAMES))
        last = max(0, self.frames - WINDOW_FRAMES)
        return min(max(0, low - slack), last), min(max(0, high + slack), last)

    def chunks(self, batch: int = 64) -> Iterator[Floats]:
        """The example as consecutive chunks, the last one zero-padded, in batches."""
        first = min(round(self.lead_s * FRAMES_PER_S), self.frames - 1)
        end = min(self.frames, first + max(WINDOW_FRAMES, round(self.example.duration_s * FRAMES_PER_S)))
        starts = range(first, end, WINDOW_FRAMES)
        return (self.windows(starts[index : index + batch], end) for index in range(0, len(starts), batch))


def span_with_context(example: Example) -> tuple[float, float | None]:
    """The part of the recording to read for an example. None is its end, which a header may understate."""
    box = example.box
    end_s = box.end_s + WINDOW_S
    return box.start_s - min(LEAD_S, box.start_s), end_s if end_s < example.recording.duration_s else None


class Store:
    def __init__(self, folder: Path, front: BandFrontEnd, *, with_frames: bool = True) -> None:
        """Without frames, examples serve only for scenes. Such a store needs a folder of its own."""
        self.folder, self.front, self._with_frames = folder, front, with_frames
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, example: Example) -> Stored:
        """Read an example from its recording, unless the store has it already. Safe to call from several threads."""
        path, (start_s, end_s) = example.recording.path, span_with_context(example)
        identity = (_VERSION, fingerprint(path), example.box.start_s, example.box.end_s)
        stem = (
            self.folder
            / hashlib.sha256(repr((identity, self.front.model_dump(exclude={"overview_s"}))).encode()).hexdigest()[:24]
        )
        lead_s, rate = example.box.start_s - start_s, self.front.sample_rate
        if not (index := stem.with_suffix(".json")).exists():
            with AudioFile(path) as audio:
                self.front.check_source(audio.rate, path)
                samples, frames = self._write(stem, audio, audio.blocks(start_s=start_s, end_s=end_s))
            own = round(min(max(example.duration_s, WINDOW_S), _LEVEL_S) * rate)
            heard = Stored(example, stem, self.front, lead_s, samples, frames, 0).audio(round(lead_s * rate), own)
            power = band_power(heard, rate, self.front.low_hz, self.front.high_hz)
            write_text(index, json.dumps([samples, frames, power]))
        return Stored(example, stem, self.front, lead_s, *json.loads(index.read_bytes()))

    def _write(self, stem: Path, audio: AudioFile, blocks: Iterable[Floats]) -> tuple[int, int]:
        rate = self.front.sample_rate
        features, loudest, samples, frames = LogMel(self.front, rate, audio.channels), None, 0, 0
        with (
            replacing(stem.with_suffix(".audio")) as audio_path,
            replacing(stem.with_suffix(".frames")) as frame_path,
            audio_path.open("wb") as audio_file,
            frame_path.open("wb") as frame_file,
        ):
            for block in resampled(blocks, audio.rate, rate, audio.channels):
                # Scenes are mixed from one channel. The features use them all, as a station does.
                if loudest is None and block.any():
                    loudest = int(block.var(axis=0).argmax())
                audio_file.write(np.nan_to_num(block[:, loudest or 0], posinf=0, neginf=0).tobytes())
                samples += len(block)
                if self._with_frames:
                    frame_file.write((new := features.push(block)).tobytes())
                    frames += len(new)
            if not self._with_frames:
                return samples, max(1, (samples - self.front.n_fft) // self.front.hop + 1)
            frame_file.write((new := features.finish()).tobytes())
        return samples, frames + len(new)


def resampled(blocks: Iterable[Floats], rate: int, new_rate: int, channels: int) -> Iterator[Floats]:
    if rate == new_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty((0, channels), np.float32), last=True)
