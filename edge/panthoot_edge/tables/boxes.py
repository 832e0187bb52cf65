"""What every annotation format is turned into."""

from dataclasses import dataclass

from panthoot_edge.tables.table import Row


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

    box: Box
    row: Row
    file: str | None = None
    """The recording, if the table names it."""
    runs_on: bool = False
    """Whether its times may count from the start of a series of files, and not from its own."""

    def __post_init__(self) -> None:
        if not 0 <= self.box.start_s <= self.box.end_s:
            raise self.row.error(f"a selection cannot run from {self.box.start_s:g} s to {self.box.end_s:g} s")


def band_of(low_hz: float, high_hz: float) -> tuple[float | None, float | None]:
    """Audacity writes -1, and some tools 0 twice, where a selection has no band."""
    return (max(low_hz, 0), high_hz) if high_hz > max(low_hz, 0) else (None, None)
