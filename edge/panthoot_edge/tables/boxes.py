"""What every annotation format is turned into."""

from dataclasses import dataclass, replace

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE

OVERHANG_S = 0.1
"""Rounding, and lossy copies whose length differs a little."""
LOWEST_HZ = 20


@dataclass(frozen=True)
class Box:
    """A labelled stretch of one recording, in seconds from that recording's start."""

    start_s: float
    end_s: float
    label: str
    low_hz: float | None = None
    high_hz: float | None = None
    taxon: str = ""
    """The wider kind of animal, such as bird or invertebrate."""

    def overlaps(self, start_s: float, end_s: float) -> bool:
        return self.start_s < end_s and start_s < self.end_s


@dataclass(frozen=True)
class Selection:
    """A box as its table gives it."""

    box: Box | None
    """None where a row only says that its recording was gone through."""
    where: str
    """The table and line, for messages."""
    file: str | None = None
    """The recording, if the table names it."""
    runs_on: bool = False
    """Whether its times may count from the start of a series of files, and not from its own."""
    by_model: bool = False
    is_verdict: bool = False
    """Whether its table holds verdicts on some stretches, and so says nothing about the rest of the recording."""

    def __post_init__(self) -> None:
        if (box := self.box) and not 0 <= box.start_s <= box.end_s:
            raise PanthootError(f"{self.where}: a selection cannot run from {box.start_s:g} s to {box.end_s:g} s")


def band_of(low_hz: float, high_hz: float) -> tuple[float | None, float | None]:
    """Audacity writes -1, and some tools 0 twice, where a selection has no band."""
    return (max(low_hz, 0), high_hz) if high_hz > 0 else (None, None)


def fitted(box: Box, rate: float, length_s: float) -> tuple[Box | None, str | None]:
    """A box as far as its recording can hold it, and what is wrong with it. A wrong one loses its band."""
    inside = replace(box, start_s=max(0, box.start_s), end_s=min(box.end_s, length_s))
    timed, name = replace(inside, low_hz=None, high_hz=None), f"{box.label or UNSURE!r:.60} at {box.start_s:g} s"
    low_hz, high_hz = box.low_hz or 0, box.high_hz
    nyquist = f"the recording's Nyquist frequency of {rate / 2:g} Hz"
    if box.start_s >= length_s:
        return None, f"{name} starts past the recording's end at {length_s:g} s, and is left out"
    if low_hz >= rate / 2:
        return replace(timed, label=UNSURE), f"{name} lies at {low_hz:g} Hz, above {nyquist}, and is not learnt"
    if box.end_s > length_s + OVERHANG_S:
        return timed, f"{name} runs to {box.end_s:g} s, past the recording's end at {length_s:g} s, and is cut there"
    if box.end_s == box.start_s:
        return timed, f"{name} is a point with no length, so half a second around it is used"
    if high_hz is not None and high_hz > rate / 2 + 1:
        return timed, f"{name} reaches {high_hz:g} Hz, above {nyquist}, so only its time is used"
    if high_hz is not None and (high_hz <= low_hz or high_hz < LOWEST_HZ):
        return timed, f"{name} cannot lie from {low_hz:g} to {high_hz:g} Hz, so only its time is used"
    return inside, None
