"""The results of `scan`, and where their recordings lie now."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from panthoot_edge.archive.detections import read_detections
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.progress import progress
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import Recordings, find_moved
from panthoot_edge.tables.table import file_named
from panthoot_edge.tables.verdicts import Verdict

log = logging.getLogger(__name__)


@dataclass
class Found:
    """An event of a scan, or a stretch that is reviewed beside them."""

    file: str
    box: Box
    score: float | None = None
    start: str | None = None
    site: str = ""
    named: str = ""
    """Its file, as the results spell it."""
    recording: str = ""
    """Empty where the file is gone, and was never seen."""
    draw: float | None = None
    """Its place in the random order of sampling. None for a stretch that is here only for its verdict."""
    place: float | None = None
    """In the order in which the page offers them. None for those that it does not."""
    verdict: Verdict | None = None


def read_results(path: Path) -> tuple[list[Found], bool]:
    """Its events, and whether it also has a column of verdicts."""
    if path.is_dir():
        raise PanthootError(
            f"{path} is a folder, and no search project; give what `scan --format jsonl` or `csv` wrote"
        )
    detected, has_verdicts = read_detections(path)
    return [Found(own.file, own.box, own.score, own.start, own.site, own.file) for own in detected], has_verdicts


def find_files(
    names: Iterable[str],
    results: Path,
    audio: Sequence[Path],
    known: Mapping[str, str],
    identify: Callable[[Path], str | None],
) -> dict[str, tuple[str, str]]:
    """The present path and the id for each name. `known` has the ids that those names had in an earlier review."""
    folders = (Path(), results.parent)
    paths = {name: file_named(name, *folders) for name in dict.fromkeys(names)}
    there = {path.resolve() for path in paths.values() if path}
    others, found, missing = Recordings((path for path in audio if path not in there), identify), {}, []
    for name, path in progress(paths.items(), "knowing the recordings again", len(paths)):
        if not path and (recording := known.get(name)):
            path = others.with_content(recording, name) or find_moved(name, recording, folders)
        elif not path:
            path = others.called(name)
        own = path and identify(path.resolve())
        found[name] = (str(path.resolve()), own) if path and own else (str(Path(name).absolute()), known.get(name, ""))
        missing += [] if own else [name]
    remedy = "run this from where the scan was run, or add the folder in which the recordings lie now"
    if missing and not any(recording for _, recording in found.values()):
        raise PanthootError(f"{results} names {missing[0]}, which is not there; {remedy}")
    if missing:
        log.warning(
            "%d recordings are not there, and cannot be heard: %s; %s", len(missing), listed(missing, 3), remedy
        )
    return found
