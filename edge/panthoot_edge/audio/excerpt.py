"""A few seconds of sound, for a person to hear."""

import io
import math
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats

EVENT_NOTE = "event_start_s="
"""In a clip's comment, before the time at which its event starts."""


def loudest_channel(samples: Floats) -> Floats:
    """Mono, without the risk that channels in opposite phase cancel."""
    return _loudest_of([samples])[0]


def _loudest_of(parts: list[Floats]) -> list[Floats]:
    """A part with one channel stands for as many alike as the others have."""
    parts = [own if np.isfinite(np.vdot(own, own)) else np.nan_to_num(own, posinf=0, neginf=0) for own in parts]
    channel = int(np.argmax(sum(len(own) * own.var(axis=0) for own in parts if own.shape[1] > 1)))
    return [own[:, min(channel, own.shape[1] - 1)] for own in parts]


class Excerpt(NamedTuple):
    samples: NDArray[np.int16]
    """Mono."""
    rate: int

    @staticmethod
    def of(parts: list[Floats], rate: int, highest_rate: int, *, loud: bool = False) -> "Excerpt":
        """The loudest channel of consecutive blocks. With `loud` it is turned up as far as it goes."""
        return Draft(rate, highest_rate).finish(parts, loud=loud)

    def flac(self, note: str = "") -> bytes:
        # This level is the first with long frames, which is as quick as the lowest and a little smaller.
        with soundfile.SoundFile(
            out := io.BytesIO(), "w", self.rate, 1, "PCM_16", format="FLAC", compression_level=3 / 8
        ) as file:
            if note:
                file.comment = note
            file.write(self.samples)
        return out.getvalue()


class Draft:
    """An excerpt whose first parts are taken early, since they need less room at its own rate."""

    def __init__(self, rate: int, highest_rate: int) -> None:
        self.rate = min(rate, highest_rate)
        self._resampler = soxr.ResampleStream(rate, highest_rate, 1, quality="MQ") if rate > highest_rate else None
        self._pieces = [np.empty(0, np.float32)]

    def add(self, parts: list[Floats]) -> None:
        """Parts with several channels must wait for `finish`, which chooses among those."""
        self._pieces += map(self._resampler.resample_chunk if self._resampler else np.asarray, _loudest_of(parts))

    def finish(self, parts: list[Floats], *, most_s: float = math.inf, loud: bool = False) -> Excerpt:
        self.add(parts)
        if self._resampler:
            self._pieces.append(self._resampler.resample_chunk(self._pieces[0], last=True))
        peak = float(max(max(piece.max(initial=1e-6), -piece.min(initial=0)) for piece in self._pieces))
        gain, whole = 2**15 * (0.95 / peak if loud or peak > 1 else 1), []
        while self._pieces:  # one at a time, so that a long clip is never there twice
            scaled = self._pieces.pop() * gain
            whole.append(np.rint(scaled, out=scaled).clip(-(2**15), 2**15 - 1, out=scaled).astype(np.int16))
        samples = np.concatenate(whole[::-1])
        return Excerpt(samples[: round(min(len(samples), most_s * self.rate))], self.rate)


def flac_of(samples: Floats, rate: int, highest_rate: int, *, loud: bool = False, note: str = "") -> bytes:
    """The loudest channel, as 16-bit FLAC."""
    return Excerpt.of([np.asarray(samples, np.float32)], rate, highest_rate, loud=loud).flac(note)
