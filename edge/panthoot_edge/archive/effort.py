"""How long each recording was listening, without any model."""

from dataclasses import dataclass
from pathlib import Path

from panthoot_edge.archive.jobs import Outcome, Scanned
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.listening import Deafness
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.features.kinds import AnyFrontEnd


@dataclass(frozen=True)
class MeasureEffort:
    """A job that gives what a scan would, less the events."""

    date_order: DateOrder | None
    front_end: AnyFrontEnd | None = None
    """The scan's, if it is known: a recording whose rate is too low for it was not scanned."""
    result_type = Scanned

    @property
    def identity(self) -> str:
        return f"effort {self.date_order} {self.front_end and self.front_end.lowest_rate}"

    def __call__(self, path: Path) -> Outcome[Scanned]:
        problem = None
        with AudioFile(path) as audio:
            if self.front_end:
                self.front_end.check_source(audio.rate, path)
            deafness = Deafness(audio.rate)
            try:
                for block in audio.blocks():
                    deafness.hear(block)
            except PanthootError as error:
                if not audio.read_s:
                    raise
                problem = str(error)
            deaf = [] if audio.leaves_out_quiet else deafness.finish()
            return Outcome(Scanned([], audio.read_s, deaf, audio.origin(self.date_order), []), problem)
