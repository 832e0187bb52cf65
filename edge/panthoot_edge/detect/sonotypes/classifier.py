"""Running a sonotype model on given boxes, and on events."""

import math
from dataclasses import dataclass
from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.detect.sonotypes.estimate import estimate_box
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.boxes import CONTEXT_S, LONGEST_S, BoxFormat, BoxFrontEnd, Extent, Spectrogram
from panthoot_edge.features.frontend import FrontEnd
from panthoot_edge.tables.boxes import Box

UNKNOWN = "unknown"
EVENT_S = 30
"""Of a longer event, only this much is classified."""


@dataclass(frozen=True)
class Verdict:
    box: Extent
    probabilities: Floats
    label: str
    taxon: str | None
    familiar: bool
    """Whether the sound is as like some training example as the examples are like each other."""

    def fields(self) -> dict[str, str | float]:
        """What an event's end message, or its row in a table, gains."""
        named = {
            "sonotype": self.label,
            "sonotype_score": round(float(self.probabilities.max()), 3),
            "taxon": self.taxon,
        }
        fields = (named if self.familiar else {"sonotype": UNKNOWN}) | {
            "low_hz": round(self.box.low_hz),
            "high_hz": round(self.box.high_hz),
        }
        return {name: value for name, value in fields.items() if isinstance(value, str | float | int)}


def with_context(start_s: float, end_s: float, longest_s: float = LONGEST_S) -> tuple[float, float]:
    return max(0, start_s - CONTEXT_S), min(end_s, start_s + longest_s) + CONTEXT_S


def audio_for(event: Event) -> tuple[float, float]:
    """The stretch by which an event is named. For one that goes on, the most that it can come to."""
    return with_context(event.start_s, math.inf if event.end_s is None else event.end_s, EVENT_S)


def spectrogram_around(audio: AudioFile, box: Box, front: BandFrontEnd, format: BoxFormat) -> Spectrogram:
    front.check_source(audio.rate, audio.path)
    first_s, last_s = with_context(box.start_s, box.end_s)
    return Spectrogram.of(audio.read(first_s, last_s), audio.rate, first_s, front, format)


class Classifier:
    def __init__(self, model: Model) -> None:
        if model.card.sonotypes is None or not isinstance(model.card.front_end, BoxFrontEnd):
            raise PanthootError(f"{model.name} is a detector; this needs a model trained with --model sonotype")
        self.model, self.front, self._card = model, model.card.front_end, model.card.sonotypes

    @classmethod
    def load(cls, path: Path | str | None) -> "Classifier | None":
        return cls(load_model(path)) if path else None

    def of_box(self, audio: AudioFile, box: Box) -> Verdict:
        """A box without frequencies, such as a whole clip, is narrowed to its sound if the model expects that."""
        spectrogram = spectrogram_around(audio, box, self.front, self._card.format)
        if box.high_hz is None:
            return self._judge(spectrogram, estimate_box(spectrogram, box.start_s, box.end_s))
        return self._judge(spectrogram, spectrogram.extent(box.start_s, box.end_s, box.low_hz, box.high_hz))

    def of_event(self, samples: Floats, rate: int, event: Event, detector: FrontEnd) -> Verdict:
        """`samples` begin where `audio_for` says."""
        first_s, last_s = audio_for(event)
        samples = samples[: round(last_s * rate) - round(first_s * rate)]
        spectrogram = Spectrogram.of(samples, rate, first_s, self.front, self._card.format)
        band = detector.low_hz, detector.high_hz
        return self._judge(spectrogram, estimate_box(spectrogram, event.start_s, last_s - CONTEXT_S, band))

    def _judge(self, spectrogram: Spectrogram, box: Extent) -> Verdict:
        (likeness,), (probabilities,) = self.model.outputs(spectrogram.window(box)[None])
        label = self.model.labels[int(probabilities.argmax())]
        return Verdict(
            box, probabilities, label, self._card.taxa.get(label), bool(likeness >= self._card.familiar_from)
        )
