"""Doing a job on many files: in this process, on every core, or on a Dask cluster. The outcome is the same."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from panthoot_edge.archive.executors import executor_for
from panthoot_edge.archive.jobs import Job, Outcome
from panthoot_edge.archive.resume_cache import ResumeCache
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress

log = logging.getLogger(__name__)
T = TypeVar("T")
BATCH_FILES, BATCH_BYTES = 32, 2**24
"""A batch ends at either: large enough to hide the cost of handing it over, small enough to share the work evenly."""


def work_through(
    job: Job[T],
    files: Sequence[Path],
    given: Sequence[Path] | None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[Path, Outcome[T]]]:
    """Each file's outcome, in the order of `files`. Stopped work resumes for the same job and `given` paths.

    Without those, the caller keeps its own record of what is done.
    """
    batches = list(_batches(files))
    if len(batches) == 1 and not scheduler:
        yield from ((path, _attempt(job, path)) for path in progress(files, "files"))
        return
    with ExitStack() as stack:
        executor, slots = stack.enter_context(executor_for(workers, scheduler, len(batches)))
        cache = None if given is None else stack.enter_context(ResumeCache(job, given))

        def submit(batch: list[Path]) -> tuple[list[Path], dict[Path, Outcome[T]], Future[list[Outcome[T]]]]:
            done = cache.recall(batch) if cache else {}
            paths = [path.absolute() if scheduler else path for path in batch if path not in done]
            return batch, done, executor.submit(_attempt_all, job, paths)

        def outcomes() -> Iterator[tuple[Path, Outcome[T]]]:
            coming = map(submit, batches)
            running = deque(islice(coming, slots))
            while running:
                batch, done, future = running.popleft()
                while not wait([future], 0.5).done:  # on Windows, Ctrl-C cannot end a wait
                    pass
                new = dict(zip((path for path in batch if path not in done), future.result(), strict=True))
                if cache:
                    cache.note(new)
                yield from ((path, new.get(path) or done[path]) for path in batch)
                running.extend(islice(coming, 1))

        try:
            yield from progress(outcomes(), "files", len(files))
        except BrokenExecutor:
            raise PanthootError("a worker died, perhaps for lack of memory; run this again to resume") from None


def _batches(files: Iterable[Path]) -> Iterator[list[Path]]:
    batch, size = list[Path](), 0
    for path in files:
        if len(batch) == BATCH_FILES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(path)
        with suppress(OSError):
            size += path.stat().st_size
    yield batch


def _attempt_all(job: Job[T], paths: list[Path]) -> list[Outcome[T]]:
    return [_attempt(job, path) for path in paths]


def _attempt(job: Job[T], path: Path) -> Outcome[T]:
    """One bad file among thousands must not stop the rest."""
    try:
        return job(path)
    except PanthootError as error:
        return Outcome(None, str(error))
    except OSError as error:
        return Outcome(None, f"{path}: {error.strerror}")


class Failures:
    count = 0

    def add(self, error: str) -> None:
        self.count += 1
        log.error("%s", error)

    def noting(self, outcomes: Iterable[tuple[Path, Outcome[T]]]) -> Iterator[tuple[Path, T]]:
        """Pass results on, and log and count errors."""
        for path, (result, error) in outcomes:
            if error:
                self.add(error)
            if result is not None:
                yield path, result
