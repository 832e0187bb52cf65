"""The one path from samples to events."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from panthoot_edge.common.arrays import Floats, as_sound
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import Event, Tracker
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.recent_scores import RecentScores
from panthoot_edge.features.windows import Batch, Windows

BRIDGED_GAP_S = 30
"""An event stays open across lost audio up to this long, so that a station which lags does not alert anew."""


def rules_for(model: Model, thresholds: Mapping[str, float] | None = None) -> dict[str, Rule]:
    """A model's rules for events, with some thresholds replaced."""
    if model.card.sonotypes:
        raise PanthootError(
            f"{model.name} names sounds but does not find them; give it as --sonotypes beside a detector"
        )
    if not model.labels:
        raise PanthootError(f"{model.name} gives only embeddings, and has no labels to detect")
    if not model.card.can_detect:
        raise PanthootError(
            f"{model.name} has no 'background' class, so it would name every sound and alert all day: "
            "train it with background examples, or use it with `predict` only"
        )
    rules = dict(model.card.rules)
    for label, threshold in (thresholds or {}).items():
        if label not in rules:
            raise PanthootError(f"{model.name} has no label {label!r}; did you mean {nearest(label, rules)!r}?")
        if not 0 < threshold <= 1:
            raise PanthootError(f"the threshold for {label!r} is {threshold:g}; it must be above 0 and at most 1")
        rules[label] = rules[label].model_copy(update={"threshold": threshold})
    return rules


def lag_of(model: Model) -> float:
    """The longest that an alert may come after its sound began."""
    return 1 + model.card.front_end.timing.window_s + max(rule.average_s for rule in model.card.rules.values())


class Detector:
    """Feed it one stream, in blocks of any size, from one thread. How the stream is cut makes no difference."""

    def __init__(
        self, model: Model, rate: int, channels: int = 1, *, thresholds: Mapping[str, float] | None = None
    ) -> None:
        self.model, self.rate, self.channels = model, rate, channels
        rules = rules_for(model, thresholds)
        model.card.front_end.check_source(rate)
        self._timing = model.card.front_end.timing
        self._trackers = {
            column: Tracker(label, rules[label], self._timing)
            for column, label in enumerate(model.labels)
            if label in rules
        }
        self._recent = RecentScores(model.score, self._trackers, len(model.labels))
        self._latest_s = 0.0
        self._open = set[int]()
        self.set_thresholds(thresholds or {})
        self.on_scores: Callable[[Floats, float], None] | None = None
        """Given the scores before averaging, shaped (windows, labels), and the start of the first window."""
        self._samples = self._peak = 0
        self._windows: Windows | None
        self._restart()

    @property
    def position_s(self) -> float:
        """How far the stream has come, lost audio included."""
        return self._samples / self.rate

    @property
    def scores(self) -> dict[str, float]:
        """Each label's averaged score at this moment."""
        columns = self._recent.latest().T.tolist()
        return {own.label: sum(columns[i][-own.length :]) / own.length for i, own in self._trackers.items()}

    @property
    def open_events(self) -> list[Event]:
        """As far as they have come."""
        return [event for column in sorted(self._open) if (event := self._trackers[column].so_far)]

    def set_thresholds(self, thresholds: Mapping[str, float]) -> None:
        """From the next window on. Open events stay open."""
        rules = rules_for(self.model, thresholds)
        for tracker in self._trackers.values():
            tracker.rule = rules[tracker.label]
        self._recent.take_up_rules()

    def next_change_s(self, longest_delay_s: float = 0) -> float:
        """How far the stream must have come before any event can start or end, whatever is heard until then.

        A label that averages over less than `longest_delay_s` is taken to be in no hurry, by the difference.
        """
        step_s = self._timing.step_s
        next_s = self._origin_s + self._scored * step_s
        starts = self._recent.windows_to_an_alert(besides=self._open)
        changes = [(next_s + (count - 1) * step_s, length) for count, length in starts]
        changes += [(own.earliest_end_s(next_s), own.length) for own in map(self._trackers.__getitem__, self._open)]
        return self._timing.span_s + min(at_s + max(0, longest_delay_s - length * step_s) for at_s, length in changes)

    def end_events(self) -> list[Event]:
        """End the open events without scoring anything more."""
        return self._end_events(judge=False)

    def feed(self, samples: ArrayLike) -> list[Event]:
        """Take floats or signed integers, shaped (samples,) or (samples, channels).

        Gives the events that started (`end_s` is None) or ended, in the order in which they did.
        """
        block = self._as_block(np.asarray(samples))
        self._samples += len(block)
        self._windows = self._windows or self.model.card.front_end.windows(self.rate, self.channels)
        return self._follow(self._windows.offer(block))

    def skip(self, samples: int) -> list[Event]:
        """Note that this many samples were lost, so that later times stay right."""
        events = self._flush() + (self._end_events() if samples > BRIDGED_GAP_S * self.rate else [])
        self._samples += samples
        self._restart()
        return events

    def finish(self) -> list[Event]:
        """Score what is left, and end the open events."""
        events = self._flush() + self._end_events()
        self._restart()
        return events

    def _end_events(self, *, judge: bool = True) -> list[Event]:
        ended = []
        for column in sorted(self._open.union(self._recent.may_reach_as_it_is() if judge else ())):
            if column not in self._open:
                self._trackers[column].catch_up(np.fmax(self._recent.latest()[:, column], 0).tolist(), self._latest_s)
            ended += self._trackers[column].finish(self.position_s)
        self._recent.clear()
        self._open = set()
        return [self._inside(event) for event in ended]

    def _restart(self) -> None:
        self._windows = None
        self._origin_s, self._scored = self.position_s, 0

    def _flush(self) -> list[Event]:
        return [self._inside(event) for event in self._follow(self._windows.finish())] if self._windows else []

    def _inside(self, event: Event) -> Event:
        """The last window is padded, and reaches past the audio."""
        return replace(event, alert_s=min(event.alert_s, self.position_s))

    def _follow(self, windows: Batch) -> list[Event]:
        if not len(windows):
            return []
        recent, changes = self._recent, []
        reaching = recent.add(windows, everything=bool(self._open or self.on_scores))
        if self.on_scores:
            self.on_scores(recent.new(), self._origin_s + self._scored * self._timing.step_s)
        followed = sorted(self._open.union(reaching))  # of thousands of labels, only a few
        for column, scores in zip(followed, recent.new()[:, followed].T.tolist() if followed else (), strict=True):
            (tracker := self._trackers[column]).catch_up(recent.before(column), self._latest_s)
            changes += tracker.follow(scores, self._origin_s, self._scored)
            (self._open.add if tracker.is_open else self._open.discard)(column)
        self._scored += len(windows)
        self._latest_s = self._origin_s + (self._scored - 1) * self._timing.step_s
        return [event for _, event in sorted(changes, key=lambda change: change[0])] if changes else []

    def _as_block(self, samples: np.ndarray) -> Floats:
        block = samples[:, None] if samples.ndim == 1 else samples
        if block.ndim != 2 or block.shape[1] != self.channels or block.dtype.kind not in "if":
            raise PanthootError(
                f"got {samples.dtype} of shape {samples.shape}, but this detector takes floats or signed integers "
                f"of shape (samples, {self.channels}); give Detector the stream's number of channels"
            )
        if block.dtype.kind == "i" and block.itemsize > 2 and len(block):
            return self._from_wide_integers(block)
        return as_sound(block)

    def _from_wide_integers(self, block: np.ndarray) -> Floats:
        """Sound has 32 bits at most, so int64 is what NumPy makes of a list, whose values have 16."""
        peak = max(int(block.max()), -1 - int(block.min()))
        if block.itemsize == 8 and peak < 2**15:
            return as_sound(block.astype(np.int16))
        # In int32, 24-bit sound leaves the lowest byte empty however quiet it is. Real 32-bit sound is never so faint.
        self._peak = max(self._peak, peak)
        faint = self._peak < 2**15 and self._samples + len(block) >= self.rate and (block & 255).any()
        if block.itemsize == 8 or faint:
            raise PanthootError(
                f"got {block.dtype} with values up to {self._peak}, so their full scale is not known; "
                "give 16-bit samples as int16, or divide by the full scale to get floats from -1 to 1"
            )
        return as_sound(block)
