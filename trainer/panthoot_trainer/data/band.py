"""The front end for a data set."""

import numpy as np

from panthoot_edge.common.labels import is_background
from panthoot_edge.features.band import RATES, RESAMPLER_PASSBAND, rate_holding
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_trainer.data.examples import Example
from panthoot_trainer.settings import TrainSettings

WHOLE_BAND_HZ = (50.0, 16000.0)


def choose_front_end(examples: list[Example], settings: TrainSettings) -> LogMelFrontEnd:
    """The given band, else what the boxes cover, else all that the audio has up to 16 kHz."""
    poorest = min((example.recording for example in examples), key=lambda recording: recording.rate)
    if settings.band:
        front = LogMelFrontEnd.for_band(*settings.band, settings.sample_rate, settings.overview_s)
        front.check_source(poorest.rate, poorest.path)
        return front

    ceiling_hz = min(poorest.rate, settings.sample_rate or RATES[-1]) / 2
    low_hz, high_hz = _band_of_boxes(examples) or WHOLE_BAND_HZ
    high_hz = min(high_hz, ceiling_hz)
    low_hz = max(0, min(low_hz, high_hz - 200))
    # Nothing is gained by a rate above the audio's own.
    whole = high_hz in (ceiling_hz, WHOLE_BAND_HZ[1])
    rate = settings.sample_rate or rate_holding(high_hz if whole else min(high_hz / RESAMPLER_PASSBAND, ceiling_hz))
    return LogMelFrontEnd.for_band(low_hz, high_hz, rate, settings.overview_s)


def _band_of_boxes(examples: list[Example]) -> tuple[float, float] | None:
    """Nearly all of each label's boxes, with a margin: one box drawn from top to bottom must not set the band."""
    bands: dict[str, list[tuple[float, float]]] = {}
    for example in examples:
        if not is_background(example.label):
            own = bands.setdefault(example.label, [])
            if example.box.low_hz is not None and example.box.high_hz is not None:
                own.append((example.box.low_hz, example.box.high_hz))
    if not bands or not all(bands.values()):
        return None
    low_hz = min(np.quantile([low for low, _ in own], 0.05) for own in bands.values())
    high_hz = max(np.quantile([high for _, high in own], 0.95) for own in bands.values())
    return float(max(WHOLE_BAND_HZ[0], round(low_hz * 0.85, -1))), float(round(high_hz * 1.1, -1))
