"""What tells where the animals are is for its owner's eyes, whatever the folder that it lies in allows."""

import stat
from contextlib import suppress
from pathlib import Path


def keep_private(*paths: Path) -> None:
    """Take all rights from other users. What is absent, read-only or on a disk without rights is passed over."""
    for path in paths:
        with suppress(OSError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & ~0o077)


def private_folder(path: Path) -> None:
    """Make a folder that is Panthoot's own. One that a user named may serve others too, and is not for this."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    keep_private(path)


def private_database(path: Path) -> None:
    """Call it before opening. SQLite gives new side files the rights of the main one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    keep_private(path, Path(f"{path}-wal"), Path(f"{path}-shm"))
