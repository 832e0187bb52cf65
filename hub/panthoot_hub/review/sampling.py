"""Which of a scan's events are offered for review, and which stretches in which it found nothing."""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import mostly_overlap, shared_s
from panthoot_hub.review.precision import band_of
from panthoot_hub.review.results import Found
from panthoot_hub.review.stretches import chance_of

UNFLAGGED_S = 10
_TRIES = 20


def by_file(events: Iterable[Found]) -> dict[tuple[str, str], list[Found]]:
    """By path and id, in order of time."""
    files = defaultdict[tuple[str, str], list[Found]](list)
    for event in sorted(events, key=lambda event: (event.box.start_s, event.box.end_s)):
        files[event.file, event.recording].append(event)
    return files


def give_draws(found: Sequence[Found], earlier: Iterable[Sequence[Found]]) -> None:
    """An event takes the draw of the one that an earlier scan found in its place, judged or not."""
    files = by_file(found)
    for events in earlier:
        for key, old in by_file(events).items():
            _inherit([event for event in files.get(key, ()) if event.draw is None], old)
    for event in found:
        if event.draw is None:
            event.draw = chance_of(event.recording, Path(event.file).name, event.box.label, event.box.start_s)


def _inherit(events: list[Found], old: list[Found]) -> None:
    same, starts = {event.box: event for event in old}, [event.box.start_s for event in old]
    taken = {event.box for event in events} & same.keys()
    for event in events:
        box, place = event.box, bisect_left(starts, event.box.start_s)
        near = [own.box for own in old[max(0, place - 5) : place + 5] if own.box not in taken]
        near = [box] if box in same else [own for own in near if mostly_overlap(own, box)]
        if near:
            taken.add(best := max(near, key=lambda own: (own.label == box.label, shared_s(own, box))))
            event.draw = same[best].draw


def choose_sample(found: Sequence[Found], per_band: int) -> None:
    """The first of every band are offered first, in an order from which their scores cannot be guessed."""
    bands = defaultdict[tuple[str, int], list[Found]](list)
    for event in found:
        if event.recording:
            bands[event.box.label, band_of(event.score or 0)].append(event)
    for band in bands.values():
        for rank, event in enumerate(heapq.nsmallest(per_band, band, key=lambda event: event.draw or 0)):
            event.place = (rank + chance_of(event.draw)) / per_band


def unflagged_stretches(found: Sequence[Found], recordings: Mapping[str, str], count: int) -> Iterator[Found]:
    """Each recording offers an endless series of them, the sooner the larger it is, so a new one displaces few."""

    def turn(file: str, number: int, after: float) -> tuple[float, str, int]:
        wait = -math.log1p(-chance_of(recordings[file], number))
        return after + wait / (Path(file).stat().st_size + 1), file, number

    taken = {file: [event.box for event in events] for (file, _), events in by_file(found).items()}
    turns, drawn = sorted(turn(file, 0, 0) for file in recordings), 0
    for _ in range(_TRIES * count if turns else 0):
        at, file, number = turns[0]
        heapq.heapreplace(turns, turn(file, number + 1, at))
        box = _stretch_of(Path(file), chance_of(recordings[file], number, "where"))
        if box and not any(other.overlaps(box.start_s, box.end_s) for other in taken.get(file, ())):
            taken.setdefault(file, []).append(box)
            place = (drawn + chance_of(at)) / count
            yield Found(file, box, 0, recording=recordings[file], draw=place, place=place)
            if (drawn := drawn + 1) == count:
                return


def _stretch_of(path: Path, share: float) -> Box | None:
    try:
        with AudioFile(path) as recording:
            length_s = recording.duration_s
    except PanthootError:
        return None
    start_s = round(share * max(0, length_s - UNFLAGGED_S), 2)
    return Box(start_s, round(min(length_s, start_s + UNFLAGGED_S), 2), BACKGROUND) if length_s else None
