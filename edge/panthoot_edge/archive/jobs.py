"""What is done to each file. A job travels to the process, or the machine, that does it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.listening import Deafness
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.clips import Prediction, predict
from panthoot_edge.detect.confirming import check_confirmer
from panthoot_edge.detect.detector import rules_for
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.scanning import events_of, in_order
from panthoot_edge.detect.settings import DetectSettings
from panthoot_edge.detect.sonotypes.classifier import Classifier, audio_for

T = TypeVar("T", covariant=True)


class Outcome(NamedTuple, Generic[T]):
    """A file that is cut short has both a result and an error."""

    result: T | None
    error: str | None = None


class Job(Protocol[T]):
    @property
    def identity(self) -> str:
        """Differs between any two jobs whose results could differ."""

    def __call__(self, path: Path) -> Outcome[T]: ...

    @property
    def result_type(self) -> type[T]: ...


@dataclass(frozen=True)
class Scanned:
    events: list[Event]
    duration_s: float
    deaf: list[tuple[float, float]]
    """The starts and ends of the stretches in which the microphone gave nothing."""
    origin: Origin
    sonotypes: list[dict[str, Any]]
    """For each event, what the second stage adds to it."""

    @property
    def listened(self) -> list[tuple[float, float]]:
        edges = [0, *(time_s for span in self.deaf for time_s in span), self.duration_s]
        return [(start_s, end_s) for start_s, end_s in zip(edges[::2], edges[1::2], strict=True) if start_s < end_s]

    @property
    def listened_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.listened)


@dataclass(frozen=True)
class Scan:
    model: Model
    settings: DetectSettings
    classifier: Classifier | None = None
    confirm: Model | None = None
    result_type = Scanned

    def __post_init__(self) -> None:
        rules_for(self.model, self.settings.thresholds)
        if self.confirm:
            check_confirmer(self.confirm, [self.model])

    @property
    def identity(self) -> str:
        second = self.classifier and self.classifier.model.id, self.confirm and self.confirm.id
        return (
            f"scan {self.model.id} {second} {self.settings.model_dump_json(include=set(DetectSettings.model_fields))}"
        )

    def __call__(self, path: Path) -> Outcome[Scanned]:
        events: list[Event] = []
        problem = None
        with AudioFile(path) as audio:
            if self.classifier:
                self.classifier.front.check_source(audio.rate, path)
            deafness = Deafness(audio.rate)
            try:
                events.extend(events_of(self.model, audio, self.settings.thresholds, deafness.hear, self.confirm))
            except PanthootError as error:
                if not audio.read_s:
                    raise
                problem = str(error)
            deaf, events = [] if audio.leaves_out_quiet else deafness.finish(), in_order(events)
            sonotypes = [self._second_stage(path, event, audio.read_s) for event in events]
            return Outcome(
                Scanned(events, audio.read_s, deaf, audio.origin(self.settings.date_order), sonotypes), problem
            )

    def _second_stage(self, path: Path, event: Event, readable_s: float) -> dict[str, Any]:
        if self.classifier is None:
            return {}
        first_s, last_s = audio_for(event)
        with AudioFile(path) as audio:
            samples = audio.read(first_s, min(last_s, readable_s))
        return self.classifier.of_event(samples, audio.rate, event, self.model.card.front_end).fields()


@dataclass(frozen=True)
class Predict:
    model: Model
    result_type = Prediction

    @property
    def identity(self) -> str:
        return f"predict {self.model.id}"

    def __call__(self, path: Path) -> Outcome[Prediction]:
        return Outcome(predict(self.model, path))
