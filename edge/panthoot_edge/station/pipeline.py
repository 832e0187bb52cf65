"""One opening of an input, from its first block to its last: samples in, events and clips out."""

import math
import time
from functools import partial

from panthoot_edge.audio.pace import BLOCK_S, samples_in
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Opened
from panthoot_edge.common.arrays import Floats, as_sound, distinct
from panthoot_edge.detect.confirming import detector_for
from panthoot_edge.detect.detector import Detector
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.clips.recorder import ClipRecorder
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.health.effort import Tally
from panthoot_edge.station.health.muffling import Muffling
from panthoot_edge.station.health.signal_check import SignalCheck
from panthoot_edge.station.loudness import Loudness
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.second_stage import SecondStage
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock, Stamp
from panthoot_edge.station.timing.timeline import Timeline

CLIP_RATE = 16000


class ModelFailed(Exception):
    """Raised from a model's own error, once the other models have had the block."""

    def __init__(self, reason: str, model_id: str) -> None:
        super().__init__(reason)
        self.model_id = model_id


class Pipeline:
    def __init__(
        self,
        opened: Opened,
        settings: StationSettings,
        models: ActiveModels,
        *,
        clock: Clock,
        reporter: Reporter,
        clips: ClipStore,
        tally: Tally,
        muffling: Muffling,
    ) -> None:
        self.opened, self.muffling = opened, muffling
        self.check = SignalCheck(leaves_out_quiet=opened.leaves_out_quiet)
        self._models, self._reporter, self._tally = models, reporter, tally
        self._channel = slice(settings.channel - 1, settings.channel) if settings.channel else None
        self._timeline = Timeline(clock, start=opened.start or settings.start_time, live=opened.live)
        clip_rate = max(CLIP_RATE, *(model.card.front_end.sample_rate for model in models.detectors))
        self._clips = ClipRecorder(clips, settings, opened.rate, clip_rate, self._name_of)
        self._second_stage = models.classifier and SecondStage(models.classifier, opened.rate, can_wait=not opened.live)
        self._loudness, self._longest_delay_s = Loudness(opened.rate), settings.longest_delay_s
        self._samples, self._revision = 0, -1
        self._detectors: list[Detector] = []
        self.follow_models()

    @property
    def position_s(self) -> float:
        return self._samples / self.opened.rate

    @property
    def scores(self) -> dict[str, float]:
        return {label: score for detector in self._alerting for label, score in detector.scores.items()}

    @property
    def is_quiet(self) -> bool:
        return not any(detector.open_events for detector in self._alerting) and max(self.scores.values()) < 0.1

    @property
    def _alerting(self) -> list[Detector]:
        return [detector for detector in self._detectors if not self._models.is_shadow(detector.model.id)]

    @property
    def bulk_s(self) -> float:
        """How much of a file is best heard at once."""
        return max(own.model.block_s_at(self.opened.rate) for own in self._detectors)

    def not_numbers(self) -> list[str]:
        """The ids of the models whose scores are no numbers."""
        return [own.model.id for own in self._detectors if not math.isfinite(sum(own.scores.values()))]

    def now(self) -> Stamp:
        """The time of the latest sample."""
        return self._timeline.stamp().after(self.position_s)

    def may_sleep_s(self) -> float:
        """The audio, in whole blocks, up to the first block at which an event could start or end."""
        due_s, rate = min(own.next_change_s(self._longest_delay_s) for own in self._alerting), self.opened.rate
        return BLOCK_S * max(1, math.ceil((due_s * rate - self._samples) / samples_in(BLOCK_S, rate) - 1e-6))

    def hear(self, block: Block) -> None:
        samples = as_sound(block.samples[:, self._channel] if self._channel else block.samples)
        tally, rate, sound = self._tally, self.opened.rate, distinct(samples)
        if block.lost:
            tally.dropped_s += block.lost / rate
            self.pass_over(block.lost)
        self._samples += len(samples)
        seconds = len(samples) / rate
        if block.heard_at is not None:
            tally.dropped_s += self._timeline.arrived(self.position_s, block.heard_at)
        given = block.as_given
        kept = given if given is not None and given.shape == sound.shape and given.nbytes < sound.nbytes else sound
        self._clips.hear(kept, self.position_s, self._lag_s)
        self._loudness.hear(kept, self.position_s, self._lag_s + seconds)
        if self._second_stage:
            self._second_stage.hear(kept, self.position_s, self._lag_s + seconds)
        unheard = len(sound)
        for stretch in self.check.usable(sound, rate):
            self.muffling.hear(stretch, rate, self._hour)
            tally.muffled_s += len(stretch) / rate * self.muffling.muffled
            unheard -= len(stretch)
        tally.analysed_s += (len(sound) - unheard) / rate
        tally.deaf_s += unheard / rate
        self._score(samples)
        self._clips.keep_due()

    def pass_over(self, samples: int) -> None:
        """Audio that is not scored still takes time."""
        self._samples += samples
        for detector in self._detectors:
            self._report(detector, detector.skip(samples))
        self._clips.keep_due(everything=True)

    def note_progress(self) -> None:
        for detector in self._detectors:
            for event in detector.open_events:
                self._reporter.note_progress(event, detector.model.id, self.opened, self._timeline.stamp())

    def finish(self) -> None:
        """End the open events. The pipeline can go on afterwards."""
        for detector in self._detectors:
            self._report(detector, detector.finish())
        self._clips.keep_due(everything=True)

    def close(self, *, hurry: bool = False) -> None:
        self.finish()
        if self._second_stage:
            self._second_stage.close(hurry=hurry)

    def follow_models(self) -> None:
        """Take up changed models and thresholds. A new model begins at the very sample at which the old one ends."""
        models = self._models
        if self._revision == models.revision:
            return
        old = {detector.model.id: detector for detector in self._detectors}
        self._revision, self._lag_s = models.revision, models.lag_s
        self._detectors = [old.pop(own.id) if own.id in old else self._detector(own) for own in models.detectors]
        for detector in self._detectors:
            detector.set_thresholds(models.thresholds_of(detector.model))
        for detector in old.values():
            try:
                self._report(detector, detector.finish())
            except Exception:  # it may be going because it fails
                self._report(detector, detector.end_events())

    def _score(self, samples: Floats) -> None:
        failure: tuple[Exception, str] | None = None
        for detector in self._detectors:
            try:
                events = detector.feed(samples)
            except Exception as error:  # onnxruntime's errors have no other common base
                failure = failure or (error, detector.model.id)
            else:
                self._report(detector, events)
        if failure:
            cause, model_id = failure
            raise ModelFailed(f"it failed ({type(cause).__name__})", model_id) from cause

    def _report(self, detector: Detector, events: list[Event]) -> None:
        reporter, model, second = self._reporter, detector.model, self._second_stage
        for event in events:
            told = event, model.id, self.opened, self._timeline.stamp(), self._loudness.of(event, model.id)
            if event.end_s is None:
                name = reporter.start(*told).id
                if second:
                    second.started(name, event)
            else:
                name, record = reporter.end(*told)
                if second:
                    second.ended(name, event, model.card.front_end, record)
                else:
                    record({})
            self._clips.note(name, event)

    def _detector(self, model: Model) -> Detector:
        channels = 1 if self._channel else self.opened.channels
        detector = detector_for(model, self._models.confirmer, self.opened.rate, channels)
        detector.skip(self._samples)
        if self._clips.needs_scores_of(model):
            detector.on_scores = partial(self._clips.note_scores, model)
        return detector

    def _hour(self) -> int:
        return int(now.utc // 3600 % 24) if (now := self.now()).synced else -1

    def _name_of(self, position_s: float) -> str:
        return time.strftime("%Y%m%d_%H%M%SZ", time.gmtime(self._timeline.stamp().utc + position_s))
