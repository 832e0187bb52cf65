"""One opening of an input, from its first block to its last."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Opened
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.detector import Detector
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.station.active_models import Lineup
from panthoot_edge.station.clips.recorder import Evidence
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.health.effort import Tally
from panthoot_edge.station.health.muffling import Muffling
from panthoot_edge.station.health.signal_check import SignalCheck
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.second_stage import SecondStage
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock, Stamp
from panthoot_edge.station.timing.timeline import Timeline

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
    rescue: Callable[[str], bool] = lambda reason: False
    """Called when a model fails. Says whether another has taken its place."""


def check_input(opened: Opened, models: Sequence[Model], channel: int | None) -> None:
    for model in models:
        model.card.front_end.check_source(opened.rate, opened.name)
    if channel and channel > opened.channels:
        raise PanthootError(f"{opened.name} has {opened.channels} channels, so there is no channel {channel}")


def _lag_s(model: Model) -> float:
    """How long after a sound its event may be known."""
    return max(rule.average_s for rule in model.card.rules.values()) + model.card.front_end.timing.window_s + 1


class Take:
    def __init__(self, opened: Opened, fixtures: Fixtures, muffling: Muffling) -> None:
        self.opened, self.muffling = opened, muffling
        self.check = SignalCheck(leaves_out_quiet=opened.leaves_out_quiet)
        self._fixtures, settings, models = fixtures, fixtures.settings, fixtures.lineup.models
        self._channel = slice(settings.channel - 1, settings.channel) if settings.channel else None
        self._timeline = Timeline(fixtures.clock, start=opened.start or settings.start_time, live=opened.live)
        self._samples = 0
        self._detectors = [self._detector(model) for model in models]
        lag_s = max(map(_lag_s, models))
        clip_rate = max(CLIP_RATE, *(model.card.front_end.sample_rate for model in models))
        self._evidence = Evidence(fixtures.clips, settings, opened.rate, clip_rate, lag_s, self._name_of)
        classifier = fixtures.lineup.classifier
        self._second_stage = classifier and SecondStage(classifier, opened.rate, lag_s, can_wait=not opened.live)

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
        if self._second_stage:
            self._second_stage.hear(samples, self.position_s)
        if self.check.is_usable(samples, seconds):
            self.muffling.hear(samples, rate, self._hour)
            tally.analysed_s += seconds
            tally.muffled_s += seconds * self.muffling.muffled
        else:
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

    def close(self, *, hurry: bool = False) -> None:
        self.finish()
        if self._second_stage:
            self._second_stage.close(hurry=hurry)

    def follow_lineup(self) -> None:
        """Take up changed models and thresholds. A new model begins at the very sample at which the old one ends."""
        lineup, old = self._fixtures.lineup, {detector.model.id: detector for detector in self._detectors}
        self._detectors = [old.pop(model.id) if model.id in old else self._detector(model) for model in lineup.models]
        for detector in self._detectors:
            detector.set_thresholds(lineup.thresholds_of(detector.model))
        for detector in old.values():
            try:
                self._report(detector, detector.finish())
            except Exception:  # it may be going because it fails
                self._report(detector, detector.end_events())

    def _score(self, samples: Floats) -> None:
        for detector in self._detectors:
            try:
                events = detector.feed(samples)
            except Exception as error:  # onnxruntime's errors have no other common base
                if not self._fixtures.rescue(f"it failed ({type(error).__name__})"):
                    raise
            else:
                self._report(detector, events)

    def _report(self, detector: Detector, events: list[Event]) -> None:
        reporter, model, second = self._fixtures.reporter, detector.model, self._second_stage
        for event in events:
            if event.end_s is None:
                name = reporter.start(event, model.id, self.opened, self._timeline.stamp()).id
                if second:
                    second.started(name, event)
            else:
                name, record = reporter.end(event, model.id, self.opened, self._timeline.stamp())
                if second:
                    second.ended(name, event, model.card.front_end, record)
                else:
                    record({})
            self._evidence.note(name, event)

    def _find_private(self, model: Model, scores: Floats, first_s: float) -> None:
        """One word is too short to be an event, but must not be kept either."""
        window_s, step_s, _ = model.card.front_end.timing
        for label in set(self._fixtures.settings.private_labels).intersection(model.labels):
            for index in np.flatnonzero(scores[:, model.labels.index(label)] >= PRIVATE_SCORE).tolist():
                self._evidence.mark_private(start_s := first_s + index * step_s, start_s + window_s)

    def _detector(self, model: Model) -> Detector:
        channels = 1 if self._channel else self.opened.channels
        detector = Detector(model, self.opened.rate, channels, thresholds=self._fixtures.lineup.thresholds_of(model))
        detector.skip(self._samples)
        if self._fixtures.settings.private_labels:
            detector.on_scores = partial(self._find_private, model)
        return detector

    def _hour(self) -> int:
        return int(now.utc // 3600 % 24) if (now := self.now()).synced else -1

    def _name_of(self, position_s: float) -> str:
        return time.strftime("%Y%m%d_%H%M%SZ", time.gmtime(self._timeline.stamp().utc + position_s))
