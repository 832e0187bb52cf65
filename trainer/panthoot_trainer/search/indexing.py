"""Taking recordings into a project's index, on every core. What is there already is only found again."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from panthoot_edge.archive.jobs import Outcome
from panthoot_edge.archive.pool import Failures, work_through
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.common.wording import counted
from panthoot_edge.detect.model import Model
from panthoot_trainer.search.embedding import check_rate, embed_stretches, stretch_s_of
from panthoot_trainer.search.folder import ProjectFolder
from panthoot_trainer.search.index import Index, Indexed
from panthoot_trainer.search.recordings import Recordings

log = logging.getLogger(__name__)
SAVE_EVERY_S = 1


@dataclass(frozen=True)
class Embed:
    model: Model
    band: tuple[float, float]
    date_order: DateOrder | None
    result_type = Indexed

    @property
    def identity(self) -> str:
        return f"index {self.model.id} {self.date_order}"

    def __call__(self, path: Path) -> Outcome[Indexed]:
        rows: list[bytes] = []
        problem = None
        with AudioFile(path) as audio:
            check_rate(audio, self.band)
            try:
                rows.extend(embed_stretches(self.model, audio))
            except PanthootError as error:
                if not rows:
                    raise
                problem = str(error)
            # Damage cuts the last stretch short, and what is left of it has no row.
            length_s = min(audio.read_s, len(rows) * stretch_s_of(self.model)) if problem else audio.read_s
            origin = audio.origin(self.date_order)
            return Outcome(Indexed(recording_id(path), length_s, origin, b"".join(rows)), problem)


def index_files(
    folder: ProjectFolder, files: Sequence[Path], *, workers: int | None = None, date_order: DateOrder | None = None
) -> int:
    """Gives the number of files that could not be read to their end. Each is named in the log."""
    index, recordings, failures = Index(folder), Recordings(folder), Failures()
    if not index.is_whole:
        log.warning("%s is cut short. What it has lost is indexed again.", folder.index_file)
        index.forget_lost_rows()
    paths: dict[str, Path] = {}
    for path in progress(files, "looking at files"):
        try:
            paths.setdefault(recording_id(path), path)
        except OSError as error:
            failures.add(f"{path}: {error.strerror}")
    with folder.database:
        recordings.seen_at(paths.items())
    done = recordings.indexed()
    new = [path for id, path in paths.items() if id not in done]
    log.info("Indexing %s; %d were indexed before.", counted(len(new), "new recording"), len(paths) - len(new))

    waiting, saved_at = list[tuple[Path, Indexed]](), time.monotonic()
    outcomes = work_through(Embed(folder.embedding, folder.band, date_order), new, None, workers=workers)
    for result in failures.noting(outcomes):
        waiting.append(result)
        if time.monotonic() - saved_at >= SAVE_EVERY_S:
            index.append(waiting)
            waiting, saved_at = [], time.monotonic()
    index.append(waiting)
    return failures.count
