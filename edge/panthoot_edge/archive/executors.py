"""Where batches of files are worked on."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from panthoot_edge.common.errors import PanthootError, needs_extra

T = TypeVar("T")
AHEAD = 8
"""Batches handed out for each worker, so that none idles while a long file holds up the output."""
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize
"""Windows cannot wait for more processes at once."""


class _Here(Executor):
    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future = Future[T]()
        future.set_result(function(*arguments, **options))
        return future


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def executor_for(workers: int | None, scheduler: str | None, batches: int) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many batches to keep it supplied with."""
    workers = min(workers or cores(), batches, MOST_WORKERS)
    if scheduler:
        with needs_extra("cluster"):
            from distributed import Client
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise PanthootError(f"no Dask scheduler answers at {scheduler}; write it like tcp://HOST:8786") from None
        with client:
            yield client.get_executor(pure=False), AHEAD * max(2, sum(client.nthreads().values()))
    elif workers == 1:
        yield _Here(), 1
    else:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # Forking spares each worker the imports. It happens at the first submission, before any thread exists.
        context = multiprocessing.get_context(START_METHOD)
        pool = ProcessPoolExecutor(workers, context, _become_worker)
        try:
            pool.submit(int)
            yield pool, AHEAD * workers
        finally:
            pool.shutdown(cancel_futures=True)


def _become_worker() -> None:
    """A worker ends quietly on Ctrl-C, and does not outlive a parent that was killed."""
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()
