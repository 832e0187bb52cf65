"""Cutting clips of events, and at random, out of the last moments of a stream."""

import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from panthoot_edge.audio.excerpt import EVENT_NOTE, Draft, Excerpt
from panthoot_edge.audio.recent import RecentAudio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.station.clips.store import ClipStore
from panthoot_edge.station.clips.voices import SPEECH, load_guard
from panthoot_edge.station.settings import StationSettings

RANDOM_CLIP_S = 10
DRAFT_STEP_S = 1
"""A clip's last seconds are turned into floats this many at a time, since a station keeps the memory that they take."""
PRIVATE_SCORE, PRIVATE_MARGIN_S = 0.3, 1


@dataclass
class _Wanted:
    start_s: float
    end_s: float
    event_s: float | None = None
    draft: Draft | None = None
    drafted_s: float = 0
    """How far the draft has come."""


class ClipRecorder:
    """Follows one opening of an input. It holds only the audio that a clip may yet need."""

    def __init__(
        self, store: ClipStore, settings: StationSettings, rate: int, clip_rate: int, time_of: Callable[[float], str]
    ) -> None:
        """`time_of` names a random clip."""
        self._store, self._settings, self._time_of = store, settings, time_of
        self._clip_rate, self._lag_s, self._delay_s = clip_rate, 0.0, 0.0
        self._private_labels = {*settings.private_labels, *[SPEECH] * (not settings.keep_speech)}
        self._recent = RecentAudio(rate)
        self._wanted: dict[str, _Wanted] = {}
        self._private: deque[tuple[float, float]] = deque()
        self._open_private: dict[str, float] = {}
        self._position_s = 0.0
        self._random_at_s = self._next_random_s()
        if settings.clips and not settings.keep_speech:
            load_guard()

    def hear(self, samples: Floats, end_s: float, lag_s: float) -> None:
        """`lag_s` is the longest that an alert may come after its sound began."""
        # A clip is kept only when no private sound can still turn out to touch it.
        self._lag_s, self._delay_s = lag_s, lag_s + PRIVATE_MARGIN_S if self._settings.private_labels else 0
        self._position_s = end_s
        if end_s >= self._random_at_s:
            self._wanted[f"random-{self._time_of(end_s)}"] = _Wanted(end_s, end_s + RANDOM_CLIP_S)
            self._random_at_s = self._next_random_s()
        needed_s = end_s - len(samples) / self._recent.rate - self._settings.clip_before_s - lag_s
        self._recent.add(
            samples, end_s, min([needed_s, *(self._draft(own, needed_s) for own in self._wanted.values())])
        )
        earliest_s = min([needed_s, *(own.start_s for own in self._wanted.values())])
        while self._private and self._private[0][1] < earliest_s:
            self._private.popleft()

    def note(self, name: str, event: Event) -> None:
        """Take the start or the end of an event."""
        settings = self._settings
        if event.label in self._private_labels:
            self._store.withhold(name)
            if event.end_s is None:
                self._open_private[name] = event.start_s - PRIVATE_MARGIN_S
            else:  # its last words may have been faint
                del self._open_private[name]
                self._mark_private(event.start_s, min(self._position_s, event.end_s + self._lag_s))
        elif event.end_s is None and settings.clips:
            self._store.coming.add(name)
            self._wanted[name] = _Wanted(
                event.start_s - settings.clip_before_s, event.start_s + settings.clip_longest_s, event.start_s
            )
        elif event.end_s is not None and (wanted := self._wanted.get(name)):
            wanted.end_s = min(wanted.end_s, event.end_s + settings.clip_after_s)

    def needs_scores_of(self, model: Model) -> bool:
        return any(label in model.card.rules for label in self._settings.private_labels)

    def note_scores(self, model: Model, scores: Floats, first_s: float) -> None:
        """One word is too short to be an event, but must not be kept either."""
        for label in (label for label in self._settings.private_labels if label in model.card.rules):
            window_s, step_s, _ = model.card.front_end.timing
            for index in np.flatnonzero(scores[:, model.labels.index(label)] >= PRIVATE_SCORE).tolist():
                self._mark_private(start_s := first_s + index * step_s, start_s + window_s)

    def _mark_private(self, start_s: float, end_s: float) -> None:
        self._private.append((start_s - PRIVATE_MARGIN_S, end_s + PRIVATE_MARGIN_S))

    def keep_due(self, *, everything: bool = False) -> None:
        """Call it after a block's events have been noted; with `everything`, when the audio breaks off."""
        due = [
            name
            for name, wanted in self._wanted.items()
            if everything or wanted.end_s + self._delay_s <= self._position_s
        ]
        for name in due:
            wanted = self._wanted.pop(name)
            private = [*self._private, *((start_s, math.inf) for start_s in self._open_private.values())]
            if any(start_s < wanted.end_s and wanted.start_s < end_s for start_s, end_s in private):
                self._store.withhold(name)
            else:
                self._keep(name, wanted)
            self._store.coming.discard(name)

    def _draft(self, wanted: _Wanted, until_s: float) -> float:
        """Take the audio up to then into the clip, if it has one channel. Gives the start of what is still needed."""
        if wanted.draft is None:
            wanted.start_s = wanted.drafted_s = max(wanted.start_s, self._recent.start_s)
            wanted.draft = Draft(self._recent.rate, self._clip_rate)
        parts = self._recent.parts(wanted.drafted_s, until_s := min(until_s, wanted.end_s))
        if parts and all(part.shape[1] == 1 for part in parts):
            wanted.draft.add(parts)
            wanted.drafted_s = until_s
        return wanted.drafted_s

    def _keep(self, name: str, wanted: _Wanted) -> None:
        if len((clip := self._finish(wanted)).samples):
            note = "" if wanted.event_s is None else f"{EVENT_NOTE}{wanted.event_s - wanted.start_s:.3f}"
            self._store.add(name, clip, note, keep_speech=self._settings.keep_speech)

    def _finish(self, wanted: _Wanted) -> Excerpt:
        """The draft and the last parts are let go, so that the check for voices can have their memory."""
        drafted_s = self._draft(wanted, wanted.start_s)
        while self._draft(wanted, drafted_s + DRAFT_STEP_S) > drafted_s:
            drafted_s = wanted.drafted_s
        parts = self._recent.parts(wanted.drafted_s, wanted.end_s)
        draft, wanted.draft = wanted.draft, None
        assert draft is not None
        return draft.finish(parts, most_s=max(0, wanted.end_s - wanted.start_s))

    def _next_random_s(self) -> float:
        per_day = self._settings.random_clips_per_day
        return self._position_s + RANDOM_CLIP_S + random.expovariate(per_day / 86400) if per_day else math.inf
