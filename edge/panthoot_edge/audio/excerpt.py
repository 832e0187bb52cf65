"""A few seconds of sound, for a person to hear."""

import io

import numpy as np
import soundfile
import soxr

from panthoot_edge.common.arrays import Floats

EVENT_NOTE = "event_start_s="
"""In a clip's comment, before the time at which its event starts."""


def loudest_channel(samples: Floats) -> Floats:
    """Mono, without the risk that channels in opposite phase cancel."""
    if not np.isfinite(samples).all():
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    return samples[:, int(samples.var(axis=0).argmax()) if samples.shape[1] > 1 else 0]


def flac_of(samples: Floats, rate: int, highest_rate: int, *, loud: bool = False, note: str = "") -> bytes:
    """The loudest channel, as 16-bit FLAC. With `loud` it is turned up as far as it goes."""
    mono = loudest_channel(samples)
    if rate > highest_rate:
        mono, rate = soxr.resample(mono, rate, highest_rate, "MQ"), highest_rate
    peak = float(max(mono.max(initial=1e-6), -mono.min(initial=0)))
    with soundfile.SoundFile(out := io.BytesIO(), "w", rate, 1, "PCM_16", format="FLAC", compression_level=0) as file:
        if note:
            file.comment = note
        file.write(mono * (0.95 / peak) if loud or peak > 1 else mono)
    return out.getvalue()
