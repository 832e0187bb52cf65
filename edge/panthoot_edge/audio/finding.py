"""Finding sound files in folders."""

import os
from collections.abc import Iterable
from pathlib import Path

from panthoot_edge.audio.file import PROPRIETARY
from panthoot_edge.errors import PanthootError

SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".rf64", ".caf", ".m4a"}


def is_hidden(name: str) -> bool:
    """Whether this is something that a desktop leaves on a card, such as `._call.wav` or `.DS_Store`."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in PROPRIETARY


def files_under(folder: Path) -> list[Path]:
    """Every visible file below a folder, in a fixed order. Links are followed, each folder once."""
    found, seen = [], set()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(parent, name) for name in sorted(names) if not is_hidden(name)]
    return found


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the sound files below the given folders, each once."""
    found = []
    for path in paths:
        files = [file for file in files_under(path) if is_audio(file)] if path.is_dir() else [path]
        if not files:
            raise PanthootError(f"{path}: no sound files in this folder")
        found += files
    return list(dict.fromkeys(found))
