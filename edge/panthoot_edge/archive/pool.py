"""Doing a job on many files."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from panthoot_edge.archive.jobs import Job, Outcome
from panthoot_edge.errors import PanthootError
from panthoot_edge.progress import progress

log = logging.getLogger(__name__)
T = TypeVar("T")


def attempt(job: Job[T], path: Path) -> Outcome[T]:
    """One bad file among thousands must not stop the rest."""
    try:
        return job(path)
    except PanthootError as error:
        return Outcome(None, str(error))
    except OSError as error:
        return Outcome(None, f"{path}: {error.strerror}")


def work_through(
    job: Job[T], files: Sequence[Path], *, workers: int | None = None
) -> Iterator[tuple[Path, Outcome[T]]]:
    for path in progress(files, "files"):
        yield path, attempt(job, path)


class Failures:
    count = 0

    def noting(self, outcomes: Iterable[tuple[Path, Outcome[T]]]) -> Iterator[tuple[Path, T]]:
        """Pass results on, and log and count errors."""
        for path, (result, error) in outcomes:
            if error:
                self.count += 1
                log.error("%s", error)
            if result is not None:
                yield path, result
