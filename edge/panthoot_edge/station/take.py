"""One opening of an input, from its first block to its last."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from panthoot_edge.arrays import Floats
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Opened
from panthoot_edge.detect.detector import Detector
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.errors import PanthootError
from panthoot_edge.features.frontend import STEP_S, WINDOW_S
from panthoot_edge.station.clip_store import ClipStore
from panthoot_edge.station.clock import Clock, Stamp
from panthoot_edge.station.effort import Tally
from panthoot_edge.station.evidence import Evidence
from panthoot_edge.station.lineup import Lineup
from panthoot_edge.station.muffling import Muffling
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.signal_check import SignalCheck
from panthoot_edge.station.timeline import Timeline

CLIP_RATE = 16000
PRIVATE_SCORE = 0.3


@dataclass
class Fixtures:
    """What outlasts any one take."""

    settings: StationSettings
    lineup: Lineup
    clock: Clock
    reporter: Reporter
    clips: ClipStore
    tally: Tally


def check_input(opened: Opened, models: Sequence[Model], channel: int | None) -> None:
    for model in models:
        model.card.front_end.check_source(opened.rate, opened.name)
    if channel and channel > opened.channels:
        raise PanthootError(f"{opened.name} has {opened.channels} channels, so there is no channel {channel}")


class Take:
    def __init__(self, opened: Opened, fixtures: Fixtures, muffling: Muffling) -> None:
        self.opened, self.muffling, self.check = opened, muffling, SignalCheck()
        self._fixtures, settings, models = fixtures, fixtures.settings, fixtures.lineup.models
        self._channel = slice(settings.channel - 1, settings.channel) if settings.channel else None
        self._timeline = Timeline(fixtures.clock, start=opened.start or settings.start_time, live=opened.live)
        self._samples = 0
        self._detectors = [self._detector(model) for model in models]
        lag_s = max(rule.average_s for model in models for rule in model.card.rules.values()) + 1.5
        clip_rate = max(CLIP_RATE, *(model.card.front_end.sample_rate for model in models))
        self._evidence = Evidence(fixtures.clips, settings, opened.rate, clip_rate, lag_s, self._name_of)

    @property
    def position_s(self) -> float:
        return self._samples / self.opened.rate

    @property
    def scores(self) -> dict[str, float]:
        return {label: score for detector in self._detectors for label, score in detector.scores.items()}

    @property
    def is_quiet(self) -> bool:
        return not any(detector.open_events for detector in self._detectors) and max(self.scores.values()) < 0.1

    def now(self) -> Stamp:
        """The time of the latest sample."""
        return self._timeline.stamp().after(self.position_s)

    def hear(self, block: Block) -> None:
        samples = np.ascontiguousarray(block.samples[:, self._channel]) if self._channel else block.samples
        tally, rate = self._fixtures.tally, self.opened.rate
        if block.lost:
            tally.dropped_s += block.lost / rate
            self.pass_over(block.lost)
        self._samples += len(samples)
        seconds = len(samples) / rate
        if block.heard_at is not None:
            tally.dropped_s += self._timeline.arrived(self.position_s, block.heard_at)
        self._evidence.hear(samples, self.position_s)
        if self.check.is_usable(samples, seconds):
            self.muffling.hear(samples, rate, self._hour)
            tally.analysed_s += seconds
            tally.muffled_s += seconds * self.muffling.muffled
        else:
            samples = np.zeros_like(samples)
            tally.deaf_s += seconds
        self._score(samples)
        self._evidence.keep_due()

    def pass_over(self, samples: int) -> None:
        """Audio that is not scored still takes time."""
        self._samples += samples
        for detector in self._detectors:
            self._report(detector, detector.skip(samples))
        self._evidence.keep_due(everything=True)

    def note_progress(self) -> None:
        for detector in self._detectors:
            for event in detector.open_events:
                self._fixtures.reporter.note_progress(event, detector.model.id, self.opened, self._timeline.stamp())

    def finish(self) -> None:
        """End the open events. The take can go on afterwards."""
        for detector in self._detectors:
            self._report(detector, detector.finish())
        self._evidence.keep_due(everything=True)

    def _score(self, samples: Floats) -> None:
        for detector in self._detectors:
            self._report(detector, detector.feed(samples))

    def _report(self, detector: Detector, events: list[Event]) -> None:
        for event in events:
            message = self._fixtures.reporter.report(event, detector.model.id, self.opened, self._timeline.stamp())
            self._evidence.note(message.id, event)

    def _find_private(self, scores: dict[str, list[float]], first_s: float) -> None:
        """One word is too short to be an event, but must not be kept either."""
        for label in self._fixtures.settings.private_labels:
            for index, score in enumerate(scores.get(label, ())):
                if score >= PRIVATE_SCORE:
                    self._evidence.mark_private(start_s := first_s + index * STEP_S, start_s + WINDOW_S)

    def _detector(self, model: Model) -> Detector:
        channels = 1 if self._channel else self.opened.channels
        detector = Detector(model, self.opened.rate, channels, thresholds=self._fixtures.lineup.thresholds_of(model))
        detector.skip(self._samples)
        if self._fixtures.settings.private_labels:
            detector.on_scores = self._find_private
        return detector

    def _hour(self) -> int:
        return int(now.utc // 3600 % 24) if (now := self.now()).synced else -1

    def _name_of(self, position_s: float) -> str:
        return time.strftime("%Y%m%d_%H%M%SZ", time.gmtime(self._timeline.stamp().utc + position_s))
