"""The occupancy table of scanned files."""

from collections.abc import Iterable
from datetime import UTC
from pathlib import Path

from panthoot_edge.archive.jobs import Scan, Scanned
from panthoot_edge.audio.metadata import time_in_name
from panthoot_edge.errors import PanthootError
from panthoot_edge.report.occupancy import Occupancy
from panthoot_edge.tables.table import read_table, tidy

Verdicts = dict[tuple[Path, str, float], str]


def site_of(path: Path, recorder: str | None) -> str:
    return recorder or path.absolute().parent.name


def read_verdicts(path: Path) -> Verdicts:
    """From the CSV that `panthoot review` gives."""
    table = read_table(path, ["file", "label", "starts", "verdict"])
    numbers = table.numbers("starts")
    return {
        (Path(row["file"]).resolve(), tidy(row["label"]), round(numbers.read(row, "starts"), 2)): tidy(row["verdict"])
        for row in table.rows
        if row["verdict"]
    }


def occupancy_of(results: Iterable[tuple[Path, Scanned]], job: Scan, verdicts: Verdicts) -> Occupancy:
    """A site is a recorder where files tell theirs, and else a folder. Days are those of --timezone, or else UTC."""
    table = Occupancy(job.settings.zone or UTC)
    for path, scanned in results:
        if (started := scanned.started) is None:
            if (named := time_in_name(path.stem)) is None:
                raise PanthootError(
                    f"{path} does not tell when it was recorded; name such files like SITE_20270102_054100"
                )
            started = named.replace(tzinfo=UTC).timestamp()  # whatever its zone, the date in the name is its day
        site = site_of(path, scanned.recorder)
        table.add_effort(site, job.model.card.targets, started, started + scanned.duration_s, scanned.duration_s)
        for event in scanned.events:
            verdict = verdicts.get((path.resolve(), event.label, round(event.start_s, 2))) if verdicts else None
            table.add_events(site, event.label, started + event.start_s, verdict)
    return table
