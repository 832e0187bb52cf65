"""Results as `scan` writes them, and their review without a server."""

import json
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path

import numpy as np

from panthoot_edge.common.rows import write_rows
from panthoot_hub.review import downloads
from panthoot_hub.review.opening import Wanted, review_of
from panthoot_hub.review.precision import precision
from panthoot_hub.review.stored import ScanEvents
from panthoot_hub.store import events
from tests.support import sounds


def noise(path, seed, seconds=60):
    return sounds.write(Path(path), np.random.default_rng(seed).normal(0, 0.05, seconds * 4000), 4000)


def found(file, start_s, end_s, label="gibbon", score=0.85):
    return {"file": str(file), "label": label, "start_s": start_s, "end_s": end_s, "alert_s": end_s, "score": score}


def write_results(rows, path="found.jsonl"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


class Sitting(ScanEvents):
    def events(self, **chosen):
        with self.store.reading() as database:
            return list(map(events.as_json, events.select_events(database, events.Filter(**chosen))))

    def verdicts(self):
        judged = self.events(verdict="reviewed", sampled=True)
        return {(Path(event["file"]).name, event["start_s"], event["label"]): event["verdict"] for event in judged}

    def give(self, start_s, verdict, drawn=None, file=""):
        (event,) = [own for own in self.events() if own["start_s"] == start_s and file in own["file"]]
        self.judge(event["n"], verdict, drawn)

    def precision(self):
        with self.store.reading() as database:
            return precision(database)

    def download(self, folder):
        """Saves events.csv, manifest.csv and verdicts.zip there."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        rows = downloads.manifest_rows(self, self.events(), UTC)
        with (folder / "events.csv").open("w") as out:
            write_rows(map(downloads.event_row, self.events(sampled=True)), downloads.EVENT_COLUMNS, "csv", out)
        with (folder / "manifest.csv").open("w") as out:
            write_rows(rows, downloads.MANIFEST_COLUMNS, "csv", out)
        with (folder / "verdicts.zip").open("wb") as out:
            downloads.write_archive(rows, out)
        return folder


@contextmanager
def sitting(results="found.jsonl", *audio, more=(), per_band=10, unflagged=0):
    with review_of(Path(results), list(map(Path, audio)), list(map(Path, more)), Wanted(per_band, unflagged)) as store:
        yield Sitting(store)
