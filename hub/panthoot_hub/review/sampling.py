"""`review`: a sample of `scan`'s results to listen to, and the precision that the verdicts on it imply."""

import json
import math
import random
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.audio.metadata import origin_of
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import read_text
from panthoot_edge.common.labels import BACKGROUND
from panthoot_edge.common.text import iso
from panthoot_edge.tables.table import LIMIT_MB, file_named, read_table, tidy

BANDS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""The lower edges of the score bands."""
UNFLAGGED_S = 10
Found = dict[str, Any]


def read_results(path: Path) -> list[Found]:
    """From `scan --format jsonl` or `csv`. Paths count from where this is run, or else from the results."""
    text, found = read_text(path, limit_mb=4 * LIMIT_MB), list[Found]()
    if text.lstrip().startswith("{"):
        for number, line in enumerate(text.split("\n"), 1):
            try:
                if line.strip():
                    row = json.loads(line)
                    found.append(_found(path, row, *(float(row[name]) for name in ("start_s", "end_s", "score"))))
            except (ValueError, KeyError, TypeError, AttributeError):
                raise PanthootError(f"{path} line {number} is not a row of `panthoot scan --format jsonl`") from None
    elif text.strip():
        table = read_table(path, ["file", "label", "start_s", "end_s", "score"])
        numbers = table.numbers(*(columns := ("starts", "ends", "score")))
        for row in table.rows:
            try:
                found.append(_found(path, row.cells, *(numbers.read(row, column) for column in columns)))
            except (ValueError, KeyError):
                raise row.error("this is not a row of `panthoot scan --format csv`") from None
    return found


def _found(results: Path, row: Found, start_s: float, end_s: float, score: float) -> Found:
    if not (0 <= start_s <= end_s < 1e9 and 0 <= score <= 1 and row["label"]):
        raise ValueError
    file = file_named(row["file"], Path(), results.parent)
    if file is None:
        raise PanthootError(f"{results} names {row['file']}, which is not there; run this from where the scan was run")
    start = iso(datetime.fromisoformat(row["start"]).astimezone(UTC).timestamp()) if row.get("start") else None
    return {
        "file": str(file.resolve()),
        "label": tidy(row["label"]),
        "start_s": start_s,
        "end_s": end_s,
        "score": score,
        "start": start,
    }


def draw_sample(
    found: list[Found], audio: Sequence[Path], per_band: int, unflagged: int
) -> Iterator[tuple[Found, bool]]:
    """Every result, with whether it is in the sample; then stretches in which nothing was found."""
    rng, bands = random.Random(0), defaultdict[tuple[str, int], list[Found]](list)
    for row in found:
        bands[row["label"], bisect_right(BANDS, row["score"])].append(row)
    for rows in bands.values():
        rng.shuffle(rows)
        yield from ((row, place < per_band) for place, row in enumerate(rows))

    by_file = defaultdict[str, list[Found]](list)
    for row in found:
        by_file[row["file"]].append(row)
    files = [str(path.resolve()) for path in find_audio(audio)] or list(by_file)
    sizes = [Path(file).stat().st_size + 1 for file in files]
    for file in rng.choices(files, sizes, k=20 * unflagged) if files else ():
        if not unflagged:
            return
        try:
            with AudioFile(Path(file)) as recording:
                start_s = round(rng.uniform(0, max(0, recording.duration_s - UNFLAGGED_S)), 2)
        except PanthootError:
            continue
        end_s = round(min(recording.duration_s, start_s + UNFLAGGED_S), 2)
        if not any(row["start_s"] < end_s and start_s < row["end_s"] for row in by_file[file]):
            by_file[file].append(
                row := {
                    "file": file,
                    "label": BACKGROUND,
                    "start_s": start_s,
                    "end_s": end_s,
                    "score": 0,
                    "start": None,
                }
            )
            unflagged -= 1
            yield row, True


def store_sample(database: sqlite3.Connection, sample: Iterator[tuple[Found, bool]]) -> None:
    """Verdicts that were given before are kept. The order is shuffled, so that scores cannot be guessed from it."""
    rng = random.Random(0)
    database.execute("DELETE FROM events WHERE verdict IS NULL")
    database.execute("UPDATE events SET sampled = 0")
    rows = list(sample)
    files = {Path(row["file"]) for row, _ in rows}
    sites = choose_sites({path: origin_of(path, guano="", comment="", artist="") for path in sorted(files)})
    for row, sampled in rows:
        site, name = sites[Path(row["file"])], f"{row['file']} {row['start_s']} {row['label']}"
        database.execute(
            "INSERT INTO events (station, id, label, at, synced, score, ended, message, clip, sampled) "
            "VALUES (?1, ?2, ?3, ?4, 0, ?5, 1, ?6, 'here', ?7) "
            "ON CONFLICT DO UPDATE SET sampled = ?7, score = ?5, message = ?6",
            (
                site,
                name,
                row["label"],
                rng.random(),
                row["score"],
                json.dumps(row | {"id": name, "station": site}),
                sampled,
            ),
        )
        database.execute("INSERT OR IGNORE INTO labels VALUES (?)", (row["label"],))


def precision(database: sqlite3.Connection) -> dict[str, Any]:
    """At each band's lower edge, from the bands above it, each weighted by all that `scan` found in it.

    The interval is Wilson's at 95 %, for the sample size that such weighting is worth.
    """
    bands = defaultdict[str, dict[int, list[int]]](lambda: defaultdict(lambda: [0, 0, 0]))
    for label, score, verdict, sampled in database.execute("SELECT label, score, verdict, sampled FROM events"):
        counts = bands[label][bisect_right(BANDS, score) - 1]
        for index, amount in enumerate((1, sampled and verdict is not None, sampled and verdict == label)):
            counts[index] += amount
    _, checked, empty = bands.pop(BACKGROUND, {0: [0, 0, 0]})[0]
    rows = []
    for label, own in sorted(bands.items()):
        for band in sorted(own):
            above = [counts for other, counts in own.items() if other >= band]
            total, reviewed, _ = map(sum, zip(*above, strict=True))
            row = {"label": label, "threshold": BANDS[band], "events": total, "reviewed": reviewed}
            rows.append(
                row
                | (
                    _estimate(above)
                    if all(counts[1] for counts in above)
                    else dict.fromkeys(("precision", "low", "high"))
                )
            )
    return {"rows": rows, "unflagged": {"reviewed": checked, "with_calls": checked - empty}}


def _estimate(bands: list[list[int]]) -> dict[str, float]:
    total, z = sum(found for found, _, _ in bands), 1.96
    share = sum(found * right / reviewed for found, reviewed, right in bands) / total
    size = total**2 / sum(found**2 / reviewed for found, reviewed, _ in bands)
    middle, spread = share + z**2 / (2 * size), z * math.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
    low, high = ((middle + sign * spread) / (1 + z**2 / size) for sign in (-1, 1))
    return {"precision": round(share, 3), "low": round(low, 3), "high": round(high, 3)}
