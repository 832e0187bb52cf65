"""Facts about the computer that the station runs on."""

import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from panthoot_edge.common.errors import PanthootError


def system_file(path: str | Path) -> str | None:
    """The text of a file under /proc or /sys, where this system has it."""
    with suppress(OSError, ValueError):
        return Path(path).read_text("utf-8").strip("\0 \n") or None
    return None


def hardware_id() -> str:
    """Something that a cloned card does not carry with it."""
    cards = sorted(path.parent / "address" for path in Path("/sys/class/net").glob("*/device"))
    marks = map(system_file, [Path("/proc/device-tree/serial-number"), Path("/sys/class/dmi/id/product_uuid"), *cards])
    return hashlib.sha256(next(filter(None, marks), platform.node()).encode()).hexdigest()[:16]


def boot_id() -> str:
    """The same for as long as the monotonic clock keeps its zero."""
    return system_file("/proc/sys/kernel/random/boot_id") or f"process-{os.urandom(8).hex()}"


@contextmanager
def sole_use(folder: Path, program: str) -> Iterator[None]:
    """Lock the folder itself, which also works on a read-only card. The lock goes with the process."""
    with ExitStack() as stack:
        if folder.is_file():
            raise PanthootError(f"{folder} is a file; --state-dir needs a folder")
        with suppress(OSError):  # if the folder cannot be had, the journal says so and lives in memory
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.is_dir() and not _lock(folder, stack):
            raise PanthootError(f"another {program} is using {folder}; stop it, or give another --state-dir")
        yield


def _lock(folder: Path, stack: ExitStack) -> bool:
    """False if another process has it. Windows locks only files."""
    if sys.platform == "win32":
        import msvcrt

        with suppress(OSError):  # a card that cannot be written
            stack.callback(os.close, descriptor := os.open(folder / ".lock", os.O_RDWR | os.O_CREAT))
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except PermissionError:
                return False
    else:
        import fcntl

        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def cpu_load() -> float | None:
    """Over the last five minutes, as a share of all cores."""
    if sys.platform == "win32":
        return None
    return round(os.getloadavg()[1] / (os.cpu_count() or 1), 2)


def cpu_temperature_c(root: Path = Path("/sys/class")) -> float | None:
    readings = _numbers(root.glob("thermal/thermal_zone*/temp"))
    return round(max(readings) / 1000, 1) if readings else None


def battery_percent(root: Path = Path("/sys/class")) -> int | None:
    """Of the emptiest battery that powers the computer itself."""
    supplies = [path for path in root.glob("power_supply/*") if system_file(path / "scope") != "Device"]
    return min(_numbers(path / "capacity" for path in supplies), default=None)


def _numbers(paths: Iterable[Path]) -> list[int]:
    return [int(text) for text in map(system_file, paths) if text and text.lstrip("-").isdigit()]
