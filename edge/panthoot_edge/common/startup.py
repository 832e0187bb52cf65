"""What makes a command start and end quickly, and keeps a long-running one small."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

LOADED_OBJECTS = 70_000
"""Somewhat fewer than a command makes before it begins its work. Nearly all live until it ends."""
_ARENA_MAX = -8


def prepare_process() -> None:
    """For a process that is Panthoot's own. This must come before NumPy and pydantic are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle BLAS threads spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would look through every installed package
    usual = gc.get_threshold()

    def keep_what_is_loaded(*_: object) -> None:
        gc.freeze()
        gc.set_threshold(*usual)
        gc.callbacks.remove(keep_what_is_loaded)

    # Searching modules for garbage as they load would take an eighth of a short command's time.
    gc.set_threshold(LOADED_OBJECTS)
    gc.callbacks.append(keep_what_is_loaded)
    atexit.register(gc.unfreeze)


def end_quickly() -> None:
    """Spare the last search for garbage. Only after finished work: soxr complains of any resampler that is left."""
    atexit.unregister(gc.unfreeze)
    gc.freeze()


def keep_memory_small() -> None:
    """Once a long-running process has started. glibc keeps what has been freed, and a store for each thread."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # other C libraries lack these
            ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)
            ctypes.CDLL(None).malloc_trim(0)
