"""Cutting what `scan` found out of its recordings, for somebody to hear."""

from collections.abc import Sequence
from pathlib import Path

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.detections import NEEDED, read_detections
from panthoot_edge.archive.placing import guessed_sites, later, local_start, site_and_zone
from panthoot_edge.archive.shared_clips import Clipped, SharedClips
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import is_audio
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.tables.table import column_key, file_named, find_table
from panthoot_trainer.settings import DataSettings

HEAD_BYTES = 2**14


def are_detections(sources: Sequence[Path], settings: DataSettings) -> bool:
    """As `scan` wrote them, perhaps with verdicts added or labels corrected."""

    def is_of_scan(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            first_line = file.readline(HEAD_BYTES)
        table = find_table(path, first_line, NEEDED.issubset)
        return bool(table and table.first_of("alerts", "verdict", "model") and "recordingid" not in table.columns)

    is_plain = column_key(settings.label_column or "label") == "label" and not settings.label_map
    return is_plain and all(path.is_file() and not is_audio(path) and is_of_scan(path) for path in sources)


def cut_detections(
    sources: Sequence[Path], out: Path, margin_s: float, settings: DataSettings, left_out: list[str]
) -> tuple[int, Path]:
    """A site and a time that the results tell are kept, unless a deployments table or a zone is given."""
    deployments = Deployments(settings.deployments, settings.date_order) if settings.deployments else None
    zone = zone_named(settings.timezone) if settings.timezone else None
    found = [(own, source) for source in sources for own in read_detections(source)[0]]
    paths = {
        (name, source): file_named(name, Path(), source.parent) for name, source in {(o.file, s) for o, s in found}
    }
    guessed = guessed_sites(sorted(filter(None, paths.values())), settings.date_order)
    clips = SharedClips(out, margin_s)
    for own, source in progress(found, "clips"):
        try:
            if (path := paths[own.file, source]) is None:
                raise PanthootError(f"{own.file}: it is not there; run this from where the scan was run")
            with AudioFile(path) as audio:
                origin = audio.origin(settings.date_order)
            site, own_zone = site_and_zone(path, origin, deployments, zone)
            clock = later(local_start(origin.start, own_zone), own.box.start_s)
            clock = (clock if own_zone else own.local_time) or clock or own.local_time
            verdict = own.box.label if settings.label_column else own.verdict
            site, heard = site or own.site or guessed[path], (own.model, own.threshold, verdict)
            clips.add(Clipped(path, own.box, own.score, site, clock, *heard))
        except PanthootError as error:
            left_out.append(str(error))
    return clips.finish()
