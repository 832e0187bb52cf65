"""Finding the recording that a table names, after its folder was renamed or carried to another machine."""

import glob
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path, PureWindowsPath

from panthoot_edge.audio.finding import shared_depth
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.tables.table import file_named, tidy


def id_or_none(path: Path) -> str | None:
    with suppress(OSError):
        return recording_id(path)
    return None


class Recordings:
    """Some files, to be found by their content, or failing that by their names."""

    def __init__(self, paths: Iterable[Path], identify: Callable[[Path], str | None] = id_or_none) -> None:
        self._paths, self._identify = list(dict.fromkeys(paths)), identify

    @cached_property
    def _by_id(self) -> dict[str | None, list[Path]]:
        return self._grouped(self._identify)

    @cached_property
    def _by_name(self) -> dict[str | None, list[Path]]:
        return self._grouped(lambda path: _backwards(str(path))[0])

    def with_content(self, recording: str, name: str) -> Path | None:
        """Of identical copies, the one whose path is most like `name`."""
        return max(self._by_id.get(recording, ()), key=lambda path: _likeness(path, name), default=None)

    def called(self, name: str) -> Path | None:
        """Recorders on one schedule write files of one name, so None unless their folders tell which is meant."""
        alike = sorted(self._by_name.get(_backwards(name)[0], ()), key=lambda path: -_likeness(path, name))
        is_open = len(alike) > 1 and _likeness(alike[0], name) == _likeness(alike[1], name)
        return None if is_open or not alike else alike[0]

    def _grouped(self, key: Callable[[Path], str | None]) -> dict[str | None, list[Path]]:
        groups = defaultdict[str | None, list[Path]](list)
        for path in self._paths:
            groups[key(path)].append(path)
        return groups


def find_moved(name: str, recording: str, folders: Sequence[Path]) -> Path | None:
    """The file with that content: where `name` says, or with one folder renamed, or below one of `folders`."""
    if (path := file_named(name, *folders)) and id_or_none(path) == recording:
        return path
    parts = Path(name.replace("\\", "/")).parts
    for cut in reversed(range(1, len(parts))):
        rest = glob.escape(str(Path(*parts[cut:])))
        for folder in folders:
            renamed = folder.joinpath(*parts[:cut])
            with suppress(OSError, ValueError):
                beside = () if renamed.exists() else renamed.parent.glob(f"*/{rest}")
                for path in chain(folder.glob(rest), beside, folder.glob(f"*/{rest}")):
                    if id_or_none(path) == recording:
                        return path
    return None


def _backwards(name: str) -> tuple[str, ...]:
    return PureWindowsPath(tidy(name).casefold()).parts[::-1] or ("",)


def _likeness(path: Path, name: str) -> int:
    return shared_depth([_backwards(str(path.absolute())), _backwards(name)])
