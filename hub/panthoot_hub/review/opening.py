"""Making the store for the review of a scan, from its results and from every verdict that was given on that audio."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta, tzinfo
from functools import cache
from pathlib import Path
from typing import NamedTuple

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.audio.metadata import Origin, origin_of
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import is_background, is_unsure
from panthoot_edge.common.progress import progress
from panthoot_edge.tables.moved import Recordings, id_or_none
from panthoot_edge.tables.verdicts import Verdict, spelt_like, verdicts_for
from panthoot_hub.review import sampling
from panthoot_hub.review.earlier import SUFFIX, Earlier, Given, read_earlier, reviews_near
from panthoot_hub.review.results import Found, find_files, read_results
from panthoot_hub.review.stretches import chance_of, clock_text, number_of, part_text
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
NEVER_SEEN = "Its recording was not there when this review began."


class Wanted(NamedTuple):
    per_band: int = 10
    unflagged: int = 20
    zone: tzinfo | None = None
    deployments: Deployments | None = None
    date_order: DateOrder | None = None


@contextmanager
def review_of(results: Path, audio: Sequence[Path], more: Sequence[Path], wanted: Wanted) -> Iterator[Store]:
    """`more` are tables and reviews elsewhere whose verdicts are wanted."""
    (found, has_verdicts), folder = read_results(results), results.with_name(results.name + SUFFIX)
    paths, identify = [path.resolve() for path in find_audio(audio)], cache(id_or_none)
    own = read_earlier(folder) if (folder / "hub.sqlite").is_file() else Earlier(folder)
    asked_for, near = list(map(read_earlier, [*more, *[results] * has_verdicts])), list(reviews_near(folder))

    known = {event.named: event.recording for event in own.events if event.recording}
    files = find_files((event.file for event in found), results, paths, known, identify)
    for event in found:
        event.file, event.recording = files[event.file]
    found = list({(event.file, event.box): event for event in found}.values())
    scanned = paths or [Path(file) for file, _ in files.values()]
    recordings = {
        str(path): content for path in progress(scanned, "looking at the audio") if (content := identify(path))
    }

    present = Recordings([*scanned, *(Path(file) for file, _ in files.values())], identify)
    earlier = [one for one in (own, *asked_for, *near) if one.move_to(found, present, identify) or one not in near]
    given = latest_verdicts(earlier)
    sampling.give_draws(found, (one.events for one in earlier))
    sampling.choose_sample(found, wanted.per_band)
    found += _unflagged(found, recordings, given, wanted.unflagged)
    found += give_verdicts(found, given)

    with closing(Store(folder)) as store:
        with store.writing() as database:
            # Another review of these results may have stored some since they were read.
            read_until = max((one.at for one in own.given), default=0)
            given += map(Given.of, database.execute("SELECT * FROM verdicts WHERE given > ?", (read_until,)).fetchall())
            _store(database, found, given, wanted)
        yield store


def latest_verdicts(earlier: Sequence[Earlier]) -> list[Given]:
    """The last word on each stretch, in the order in which they were given. The first of `earlier` wins a tie."""
    latest: dict[object, tuple[Given, Path]] = {}
    for one in earlier:
        for given in one.given:
            key = (given.file, given.recording, given.verdict.asked)
            if key not in latest or given.at > latest[key][0].at:
                latest[key] = given, one.source
    for one in earlier[1:]:
        if count := sum(source == one.source and bool(given.verdict.heard) for given, source in latest.values()):
            log.info("It took %d verdicts on these recordings from %s.", count, one.source)
    return sorted((given for given, _ in latest.values()), key=lambda given: given.at)


def _unflagged(found: list[Found], recordings: dict[str, str], given: list[Given], count: int) -> list[Found]:
    """Those that were judged before stay in the sample while no event lies in them."""
    files, kept = sampling.by_file(found), []
    for own in given:
        box, events = own.verdict.asked, files.get((own.file, own.recording), ())
        is_unflagged = is_background(box.label) and not any(box.overlaps(e.box.start_s, e.box.end_s) for e in events)
        if own.verdict.heard and is_unflagged and recordings.get(own.file) == own.recording:
            kept.append((Found(own.file, box, 0, recording=own.recording, draw=1), own.at))
    # The first release drew them another way, so its stretches never come up again.
    drawn = list(sampling.unflagged_stretches(found, recordings, max(0, count - sum(not at for _, at in kept))))
    boxes = {(event.file, event.box) for event in drawn}
    return drawn + [event for event, _ in kept if (event.file, event.box) not in boxes]


def give_verdicts(found: list[Found], given: list[Given]) -> list[Found]:
    """Gives a stretch of its own for each verdict that fits no event."""
    verdicts, labels = defaultdict[tuple[str, str], list[Verdict]](list), {event.box.label: None for event in found}
    for own in given:
        if own.verdict.heard:
            verdicts[own.file, own.recording].append(own.verdict)
    files, others = sampling.by_file(found), []
    for (file, recording), on_file in verdicts.items():
        events = files.get((file, recording), [])
        fitting = verdicts_for([event.box for event in events], on_file)
        rest = [Found(file, own.asked, recording=recording, verdict=own) for own in on_file if own not in fitting]
        for event, verdict in zip(events, fitting, strict=True):
            event.verdict = verdict
        for event in (*events, *rest):
            if event.verdict:
                heard = spelt_like(event.verdict.heard, [event.box.label, *labels])
                event.verdict, labels[heard] = replace(event.verdict, heard=heard), None
        others += rest
    return others


def _store(database: sqlite3.Connection, found: list[Found], given: list[Given], wanted: Wanted) -> None:
    for table in ("events", "verdicts", "labels"):
        database.execute(f"DELETE FROM {table}")
    for own in given:
        own.store(database)
    paths = sorted(map(Path, {event.file for event in found}))
    sites = {str(path): site for path, site in choose_sites({p: _named_origin(p) for p in paths}).items()}
    stated = {event.file: event.site for event in found if event.site}
    if wanted.deployments:
        for path in (path for path in paths if str(path) not in stated):
            with suppress(PanthootError, OSError), AudioFile(path) as audio:  # `scan` named those that fit no row
                sites[str(path)] = wanted.deployments.of(path, audio.origin(wanted.date_order), wanted.zone).site
    sites |= stated
    database.executemany(
        "INSERT INTO events (n, station, id, label, at, score, message, verdict, part, clip, sampled, draw, carried, "
        "synced, ended) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 1)",
        (_row(event, sites[event.file], wanted.zone) for event in found),
    )
    labels = {event.box.label for event in found} | {event.verdict.heard for event in found if event.verdict}
    database.executemany("INSERT INTO labels VALUES (?)", [(label,) for label in labels if not is_unsure(label)])


def _named_origin(path: Path) -> Origin:
    return origin_of(path, guano="", comment="", artist="")


def _row(event: Found, site: str, zone: tzinfo | None) -> tuple[object, ...]:
    box, verdict, path = event.box, event.verdict, Path(event.file)
    n, is_listed = number_of(event.file, event.recording, box.start_s, box.end_s, box.label), event.place is not None
    is_listed |= verdict is not None
    message = {"id": f"{event.file} {box.start_s} {box.label}", "file": event.file, "named": event.named}
    fields = {
        "recording_id": event.recording,
        "label": box.label,
        "start_s": box.start_s,
        "end_s": box.end_s,
        "score": event.score,
        "start": event.start,
        "station": site,
        "site": site,
        "clock": _clock(path, box.start_s, zone, may_open=is_listed),
        # Under which the table `verdicts` has the one that it took over.
        "judged_as": verdict and [verdict.asked.start_s, verdict.asked.end_s, verdict.asked.label],
    }
    clip = "here" if event.recording else NEVER_SEEN
    place = 1 + chance_of(n) if event.place is None else event.place
    part = verdict and part_text(verdict.drawn or (verdict.part if verdict.asked != box else None))
    return (
        *(n, site, str(n), box.label, -place, event.score or 0, json.dumps(message | fields)),
        *(verdict and verdict.heard, part, clip, is_listed, event.draw, verdict is not None),
    )


def _clock(path: Path, start_s: float, zone: tzinfo | None, *, may_open: bool) -> str | None:
    """A header outranks a name, so only a file that is opened tells its time."""
    if not may_open:
        return None
    origin = _named_origin(path)
    with suppress(PanthootError), AudioFile(path) as audio:
        origin = audio.origin()
    return clock_text(origin.start.written and origin.start.written + timedelta(seconds=start_s), zone)
