"""Finding sound files in folders."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from panthoot_edge.audio.file import PROPRIETARY
from panthoot_edge.common.errors import PanthootError, listed

log = logging.getLogger(__name__)
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2", ".mpga"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".m4a", ".m4b", ".m4r", ".aac", ".ac3", ".wma", ".asf", ".wv"),
    *(".ape", ".tta", ".mpc", ".amr", ".awb", ".3gp", ".3gpp", ".3ga", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".wmv"),  # films, for their sound
}
_NO_SOUND = {".txt", ".csv", ".tsv", ".json", ".xml", ".log", ".md", ".png", ".jpg", ".jpeg", ".pdf", ".textgrid"}
_SOUND = re.compile(
    rb"(RIFF|RF64)....WAVE|FORM....AIF|fLaC|OggS|ID3[\x02-\x04]|wvpk|caff|#!AMR|....ftyp(M4A|3gp|mp4|isom)"
    rb"|\xff[\xf1-\xf3\xf9-\xfb]|\x30\x26\xb2\x75",
    re.DOTALL,
)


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


def shared_depth(paths: Iterable[tuple[str, ...]]) -> int:
    """How many of their first parts all these paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def sound_among(files: list[Path]) -> list[Path]:
    """Sound under another name, such as `dawn.wav.bak`, may be a copy or half of one. It is named, and not read."""
    if odd := [file for file in files if not is_audio(file) and _begins_like_sound(file)]:
        log.warning("passed over sound that is not named like it; end its name with .wav to use it: %s", listed(odd))
    return [file for file in files if is_audio(file)]


def _begins_like_sound(path: Path) -> bool:
    if path.suffix.lower() not in _NO_SOUND and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return bool(_SOUND.match(file.read(12)))
    return False


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the sound files below the given folders, each once."""
    found = []
    for path in paths:
        files = sound_among(files_under(path)) if path.is_dir() else [path]
        if not files:
            raise PanthootError(f"{path}: no sound files in this folder")
        found += files
    return list(dict.fromkeys(found))
