"""The worst mistakes, to be seen and heard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.model import Model
from panthoot_edge.features.picture import spectrogram_png
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.evaluation.scoring import ScoredRecording

SHOWN = 16
LONGEST_S = 12


@dataclass(frozen=True)
class Mistake:
    recording: Recording
    start_s: float
    end_s: float
    what: str
    badness: float


def worst_mistakes(model: Model, scored: Sequence[ScoredRecording]) -> list[Mistake]:
    """The most confident of each kind in turn, each stretch of audio once."""
    kinds = [
        sorted(kind, key=lambda mistake: -mistake.badness)
        for kind in (_files(model, scored), _false(scored), _missed(scored))
    ]
    chosen: list[Mistake] = []
    for mistake in (mistake for row in zip_longest(*kinds) for mistake in row if mistake):
        same = (m for m in chosen if m.recording == mistake.recording)
        if not any(m.start_s < mistake.end_s and mistake.start_s < m.end_s for m in same):
            chosen.append(mistake)
        if len(chosen) == SHOWN:
            break
    return chosen


def picture_and_sound(mistake: Mistake, model: Model) -> tuple[bytes, bytes, float, float]:
    """A PNG of the model's band, a FLAC, and the stretch that they cover."""
    start_s = max(0, mistake.start_s - 0.5)
    with AudioFile(mistake.recording.path) as audio:
        samples = audio.read(start_s, min(mistake.end_s + 0.5, start_s + LONGEST_S))
    front = model.card.front_end
    picture = spectrogram_png(samples, audio.rate, front.low_hz, front.high_hz)
    return (
        picture,
        flac_of(samples, audio.rate, max(8000, front.sample_rate), loud=True),
        start_s,
        start_s + len(samples) / audio.rate,
    )


def _files(model: Model, scored: Sequence[ScoredRecording]) -> Iterator[Mistake]:
    for item in (example for recording in scored for example in recording.examples if example.guess != example.truth):
        box, score = item.example.box, float(item.means[item.guess])
        what = f"{box.label}, taken for {model.labels[item.guess]} ({score:.2f})"
        # Of a long file, play the part that is most like a call.
        peak = item.windows[:, item.truth if is_background(model.labels[item.guess]) else item.guess].argmax()
        peak_s = box.start_s + (peak + 0.5) / len(item.windows) * item.example.duration_s
        start_s = max(box.start_s, min(float(peak_s) - LONGEST_S / 2, box.end_s - LONGEST_S + 1))
        yield Mistake(item.example.recording, start_s, box.end_s, what, score - float(item.means[item.truth]))


def _false(scored: Sequence[ScoredRecording]) -> Iterator[Mistake]:
    for item in scored:
        for event in item.verdicts.false:
            what = f"false {event.label} alert ({event.score:.2f})"
            start_s = max(event.start_s, event.alert_s - LONGEST_S / 2)
            yield Mistake(item.recording, start_s, event.end_s or event.alert_s, what, event.score)


def _missed(scored: Sequence[ScoredRecording]) -> Iterator[Mistake]:
    for item in scored:
        scores = {e.example.box.start_s: float(e.means[e.truth]) for e in item.examples}
        for box in item.verdicts.missed:
            yield Mistake(item.recording, box.start_s, box.end_s, f"missed {box.label}", -scores.get(box.start_s, 0))
