"""Unlabelled sound of a site, parted into what is surely forest and what may be a real chainsaw or voice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr

from panthoot_edge.audio.excerpt import loudest_channel
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.events import Event, events_in
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import STEP_S
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.guard.sounds import RATE, unit

MOST_S, STRETCH_S = 3 * 3600, 60
"""So much is heard at most, in stretches that are spread over all the files."""
SUSPECT = 0.7
"""Sound is set aside from this share of a label's threshold..."""
MARGIN_S = 2
"""...with so much before and after it."""
MOSTLY = 0.5
"""Where more than this share of a stretch is set aside, the rest may be the same saw idling, and goes too."""
SHORTEST_BACKGROUND_S, SILENCE = 3, 1e-6


@dataclass
class Site:
    embeddings: list[Floats] = field(default_factory=list)
    """Of the windows that are forest."""
    backgrounds: list[Floats] = field(default_factory=list)
    """Their sound, as `Scenes` takes it."""
    suspects: list[tuple[Path, float, Event]] = field(default_factory=list)
    """Each with the time in its file."""
    recordings: list[Recording] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    heard_s: float = 0

    @property
    def forest_s(self) -> float:
        return sum(map(len, self.embeddings)) * STEP_S


def hear_site(guard: Model, files: Sequence[Path], rng: np.random.Generator) -> Site:
    site = Site()
    for index in progress(rng.permutation(len(files)).tolist(), "listening"):
        if site.heard_s >= MOST_S:
            break
        try:
            with AudioFile(files[index]) as audio:
                guard.card.front_end.check_source(audio.rate, audio.path)
                site.recordings.append(Recording(audio.path, audio.rate, audio.duration_s, str(audio.path)))
                for start_s, samples in _stretches(audio, MOST_S / len(files), rng):
                    _part(site, guard, samples, audio.path, start_s)
        except PanthootError as error:
            site.unreadable.append(str(error))
    return site


def _stretches(audio: AudioFile, wanted_s: float, rng: np.random.Generator) -> Iterator[tuple[float, Floats]]:
    starts_s = np.arange(0, max(audio.duration_s - SHORTEST_BACKGROUND_S, 1), STRETCH_S).tolist()
    for start_s in sorted(rng.permutation(starts_s)[: max(1, round(wanted_s / STRETCH_S))].tolist()):
        samples = loudest_channel(audio.read(start_s, start_s + STRETCH_S))
        if samples.std() > SILENCE:
            yield start_s, soxr.resample(samples, audio.rate, RATE)


def _part(site: Site, guard: Model, samples: Floats, path: Path, start_s: float) -> None:
    front = guard.card.front_end
    windows = np.concatenate(list(front.windows(RATE).of([samples[:, None]])))
    scores, is_forest = guard.score(windows), np.ones(len(windows), bool)
    times_s = np.arange(len(windows)) * STEP_S
    for label, rule in guard.card.rules.items():
        wary = rule.model_copy(update={"threshold": rule.threshold * SUSPECT})
        for event in events_in(scores[:, guard.labels.index(label)].tolist(), label, wary, front.timing):
            is_forest &= (times_s < event.start_s - MARGIN_S) | (times_s > (event.end_s or 0) + MARGIN_S)
            site.suspects.append((path, start_s + event.start_s, event))
    site.heard_s += len(samples) / RATE
    if np.count_nonzero(~is_forest) > MOSTLY * len(windows):
        return
    site.embeddings.append(guard.embed(windows[is_forest]))
    edges_s = np.flatnonzero(np.diff(is_forest, prepend=False, append=False)).reshape(-1, 2) * STEP_S
    site.backgrounds += [
        unit(samples[round(first_s * RATE) : round(last_s * RATE)])
        for first_s, last_s in edges_s
        if last_s - first_s >= SHORTEST_BACKGROUND_S
    ]
