"""`search start`: a new project, or more examples and more cards for one that exists."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.search_loop import is_project
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.database import get_meta, set_meta
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.features.band import RATES
from panthoot_trainer.search.examples import propose_band
from panthoot_trainer.search.folder import ProjectFolder
from panthoot_trainer.search.indexing import index_files
from panthoot_trainer.search.project import Answer, Project
from panthoot_trainer.search.recordings import Recordings

log = logging.getLogger(__name__)
Band = tuple[float, float]
SAMPLED_FILES = 20


def start(
    path: Path,
    archive: Sequence[Path],
    examples: Sequence[Answer],
    *,
    default_embedding: Callable[[Band], Model],
    embedding: Model | None = None,
    band: Band | None = None,
    workers: int | None = None,
    date_order: DateOrder | None = None,
    deployments: Path | None = None,
    timezone: str | None = None,
) -> int:
    """Gives the number of files that could not be read to their end, or that fit no row of the deployments table."""
    table = Deployments(deployments, date_order) if deployments else None
    if missing := next((own for own in archive if not own.exists()), None):
        raise PanthootError(f"{missing}: no such file or folder")
    home = path.resolve()
    files = [file for file in find_audio(archive) if home not in file.resolve().parents]
    if embedding and not embedding.embedding_size:
        raise PanthootError(f"{embedding.name} gives no embeddings; `panthoot import` makes models that do")
    if not is_project(path):
        ProjectFolder.check_free(path)
        if not examples or not files:
            raise PanthootError(
                f"a new project needs recordings and an example: search start {path} CARD --example CALL --label NAME"
            )
        band = _band(examples, files, band)
        ProjectFolder.create(path, embedding or default_embedding(band), band)
    with Project(path) as project:
        folder = project.folder
        if band and band != folder.band:
            raise PanthootError(
                f"{path} searches {folder.band[0]:g}:{folder.band[1]:g}; another band needs a new project"
            )
        if embedding and embedding.id != folder.embedding.id:
            raise PanthootError(f"{path} was started with another embedding; {embedding.name} needs a new project")
        project.store(examples, as_examples=True)
        failures = index_files(folder, files, workers=workers, date_order=date_order) if files else 0
        return failures + _name_sites(folder, table, timezone, date_order)


def _name_sites(folder: ProjectFolder, table: Deployments | None, timezone: str | None, order: DateOrder | None) -> int:
    """The project keeps a table and a zone, for the cards that are added later."""
    failures, database, kept = Failures(), folder.database, folder.deployments_file
    with database:
        if table:
            write_durably(kept, table.path.read_bytes())
            set_meta(database, deployments_order=order)
        elif kept.is_file():
            table = Deployments(kept, get_meta(database, "deployments_order"))
        set_meta(database, timezone=(timezone := timezone or get_meta(database, "timezone")))
        Recordings(folder).name_sites(table, zone_named(timezone) if timezone else None, failures.add)
    return failures.count


def _band(examples: Sequence[Answer], files: Sequence[Path], given: Band | None) -> Band:
    """It is fixed for the project's life, so the examples and the usual recording must hold it."""
    rates = sorted(_rates(files[:: -(-len(files) // SAMPLED_FILES)]))
    rate = min(*_rates(example.path for example in examples), *rates[len(rates) // 2 :][:1], RATES[-1])
    if given and given[1] > rate / 2:
        raise PanthootError(f"--band reaches {given[1]:g} Hz, but the audio holds only up to {rate / 2:g} Hz")
    if given:
        return given
    band = propose_band(examples, rate / 2)
    log.info("The search covers %g-%g Hz, which stands out in the example. Another --band needs a new project.", *band)
    return band


def _rates(files: Iterable[Path]) -> Iterator[int]:
    for path in files:
        with suppress(PanthootError, OSError), AudioFile(path) as audio:
            yield audio.rate
