"""A front end turns sound into a model's input. Its settings travel in the model file, with its window and step."""

from abc import abstractmethod
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record
from panthoot_edge.features.windows import Windows


class Timing(NamedTuple):
    window_s: float
    step_s: float
    """From the start of one window to that of the next."""
    span_s: float
    """The audio that one window rests on, since its last frame may reach past it."""


class FrontEnd(Record):
    """`features/kinds.py` lists every kind."""

    sample_rate: int = Field(ge=100, le=768_000)
    low_hz: float = Field(ge=0)
    high_hz: float

    @model_validator(mode="after")
    def _holds_its_band(self) -> Self:
        if not self.low_hz < self.high_hz <= self.sample_rate / 2:
            raise ValueError(f"a rate of {self.sample_rate} Hz cannot hold {self.low_hz:g}-{self.high_hz:g} Hz")
        return self

    @property
    @abstractmethod
    def timing(self) -> Timing: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one window."""

    @abstractmethod
    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        """For one stream: a window at every step, or with `chunks` one every `chunk_steps`."""

    @property
    def chunk_steps(self) -> int:
        """A file's score is the mean over windows that lie end to end, as nearly as the step allows."""
        return max(1, int(self.timing.window_s / self.timing.step_s + 1e-9))

    @property
    def lowest_rate(self) -> float:
        """Models from elsewhere are run on ordinary audio of any usual rate, but one for bats needs its whole band."""
        return min(8000, 2 * self.high_hz) if self.high_hz <= 24000 else 2 * self.high_hz

    def check_source(self, rate: int, name: object = "the audio") -> None:
        if rate < self.lowest_rate:
            raise PanthootError(
                f"{name}: its sample rate of {rate} Hz is too low for a model that listens up to {self.high_hz:g} Hz; "
                f"record at {self.lowest_rate:g} Hz or more, or train with a lower --band"
            )
