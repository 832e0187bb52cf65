"""From one example to a detector: `python -m benchmarks.search [PART]`.

trial                 the protocol on Danum's test fold, by the exported model (half an hour of one core)
embeddings [MODEL...] the default embedding against imported ones, on folds 1-3
alerts                what the exported models alert on, on Danum's fold 3 and on continuous warbler recordings
cost                  indexing against BirdNET
size                  a round, and the memory, with 100 and 1,000 hours
"""

import csv
import json
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from sklearn.metrics import average_precision_score

from benchmarks.common import BUILT, PEER_PYTHON, TOOLS, panthoot, print_machine, print_table, require_data, run
from benchmarks.speed import cost, recording
from panthoot_edge import load_model, scan
from panthoot_edge.audio.identity import recording_id
from panthoot_trainer.search.head import Heads
from panthoot_trainer.search.index import Index
from panthoot_trainer.search.indexing import Embed
from panthoot_trainer.search.project import Answer, Project
from panthoot_trainer.search.recordings import Recordings
from panthoot_trainer.search.verdicts import Verdicts
from tests.support.processes import DATA, PANTHOOT

DANUM, WARBLER, HELD_OUT = DATA / "danum", DATA / "boxes/warbler", "W54431S25613"
LABELS = ("argus_long", "argus_short", "gibbon", "helmeted_hornbill", "rhinoceros_hornbill")
BAND = ("--band", "100:2500")


def fresh(name):
    shutil.rmtree(folder := BUILT / "search" / name, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def clips():
    """Folds 1-3, by file name."""
    with (DANUM / "train.csv").open() as file:
        return {Path(row["file"]).name: row | {"file": DANUM / row["file"]} for row in csv.DictReader(file)}


def first_of(label, but_fold):
    return next(row["file"] for row in clips().values() if row["label"] == label and row["fold"] != but_fold)


def judge(project, label, holds_call):
    """Six rounds of ten. Gives how many were calls."""
    for _ in range(6):
        stretches = project.next(10)
        project.store(
            [
                Answer(own.file, (own.start_s, own.end_s), label if holds_call(own) else "background")
                for own in stretches
            ]
        )
    return project.standing().verdicts[label]


def trial():
    command = Path(sys.executable).with_name("panthoot")
    figures = json.loads(run(PEER_PYTHON, TOOLS / "search_trial.py", command, DANUM / "train.csv", DANUM / "test.csv"))
    rows = [[label, figures[label]["ap"], figures[label]["calls_met"]] for label in LABELS]
    print_table(["Label", "AP", "Calls among the 60"], [*rows, ["Mean", figures["mean_ap"], ""]])


def embeddings(*models):
    """Each fold in turn is indexed, but taken away like a card, so that none of it is offered."""
    truth, rows = clips(), []
    for model in (None, *models):
        folder, precisions, met = fresh("embeddings"), {label: [] for label in LABELS}, []
        for name, row in truth.items():
            (folder / row["fold"]).mkdir(exist_ok=True)
            (folder / row["fold"] / name).symlink_to(row["file"])
        chosen = ["--embedding", model] if model else []
        example = ["--example", placeholder := first_of("background", None), "--label", "none"]
        panthoot("search", "start", folder / "indexed", *(folder / fold for fold in "123"), *example, *BAND, *chosen)
        for fold in "123":
            (folder / fold).rename(folder / "away")
            for label in LABELS:
                with Project(shutil.copytree(folder / "indexed", fresh("case"), dirs_exist_ok=True)) as project:
                    project.store([Answer(placeholder, None, "?")])
                    project.store([Answer(first_of(label, fold), None, label)], as_examples=True)
                    calls = judge(project, label, lambda own, label=label: truth[own.file.name]["label"] == label)
                    odds = Heads([label], Verdicts(project.folder).all(), Index(project.folder)).log_odds()
                    held, recordings = (
                        [row for row in truth.values() if row["fold"] == fold],
                        Recordings(project.folder),
                    )
                    scores = [np.nanmax(odds[recordings[recording_id(row["file"])].rows]) for row in held]
                precisions[label].append(average_precision_score([row["label"] == label for row in held], scores))
                others = sum(row["label"] == label and row["fold"] != fold for row in truth.values()) - 1
                met += [(calls, others)] * (label == "argus_short")
            (folder / "away").rename(folder / fold)
        means = [np.mean(own) for own in precisions.values()]
        found = "{} of {}".format(*np.sum(met, axis=0))
        rows.append([Path(model).stem if model else "default", *np.round([*means, np.mean(means)], 3), found])
    print_table(["Embedding", *LABELS, "Mean AP", "argus_short met"], rows)


def detector(name, archive, example, label, holds_call, *options):
    """The whole road. Gives the model, and the seconds that its commands took."""
    folder, began = fresh(name), time.monotonic()
    panthoot("search", "start", folder / "project", *archive, "--example", example, "--label", label, *options)
    with Project(folder / "project") as project:
        judge(project, label, holds_call)
    panthoot("train", folder / "project", "--out", folder / "run")
    panthoot("export", folder / "run", "--out", folder / "model.onnx")
    return load_model(folder / "model.onnx"), time.monotonic() - began


def danum_alerts(label):
    truth = clips()
    archive = [row["file"] for row in truth.values() if row["fold"] != "3"]
    model, took_s = detector(
        label, archive, first_of(label, "3"), label, lambda own: truth[own.file.name]["label"] == label, *BAND
    )
    held = [(row["label"] == label, row["file"]) for row in truth.values() if row["fold"] == "3"]
    found = [bool(scan(model, file)) for is_call, file in held if is_call]
    others = [file for is_call, file in held if not is_call]
    false, seconds = sum(len(scan(model, file)) for file in others), sum(soundfile.info(f).duration for f in others)
    return _row(label, model, found, false, seconds, took_s)


def warbler_alerts():
    """The example is a time range, and the band is the proposed one."""
    boxes = {}
    for path in sorted(WARBLER.glob("*.ogg")):
        with path.with_suffix(".Table.1.selections.txt").open() as file:
            rows = csv.DictReader(file, delimiter="\t")
            boxes[path] = [(float(row["Begin Time (s)"]), float(row["End Time (s)"])) for row in rows]

    def touches(path, own):
        return [start_s < own.end_s and own.start_s < end_s for start_s, end_s in boxes[path]]

    archive, held = ([path for path in boxes if (HELD_OUT in path.name) == side] for side in (False, True))
    example = next("{}@{}-{}".format(path, *boxes[path][0]) for path in archive if boxes[path])
    model, took_s = detector("warbler", archive, example, "warbler", lambda own: any(touches(own.file, own)))
    found, false = [], 0
    for path in held:
        hits = np.array([touches(path, event) for event in scan(model, path)] or [[False] * len(boxes[path])], bool)
        found += hits.any(axis=0).tolist()
        false += sum(not any(touches(path, event)) for event in scan(model, path))
    return _row("warbler", model, found, false, sum(soundfile.info(path).duration for path in held), took_s)


def _row(label, model, found, false, seconds, took_s):
    rule, calls = model.card.rules[label], f"{sum(found)} of {len(found)}"
    size = f"{len(model.content) / 1000:.0f} kB"
    return [label, calls, f"{false} in {seconds / 60:.0f} min", f"{rule.threshold:g}", size, f"{took_s:.0f} s"]


def alerts(*labels):
    rows = [warbler_alerts() if label == "warbler" else danum_alerts(label) for label in labels or (*LABELS, "warbler")]
    print_table(["Label", "Calls found", "False alerts", "Threshold", "File", "All commands"], rows)


def _start(folder, *more):
    example = ["--example", first_of("gibbon", None), "--label", "gibbon"]
    return *PANTHOOT, "search", "start", folder, *more, *example, "--workers", 1


def indexing_cost():
    """The whole command on an hour at 48 kHz, start-up and all, against BirdNET's bare model."""
    panthoot(*_start(fresh("warm"), recording(60))[len(PANTHOOT) :])
    peers = [run(PEER_PYTHON, TOOLS / "birdnet_peer.py", "speed", recording(600)) for _ in range(2)]
    birdnet_ms, rows = min(json.loads(speed)["cpu_ms_per_audio_s"] for speed in peers), []
    for band in ("100:2500", "1000:8000"):
        ours_ms = min(cost(*_start(fresh("cost"), recording(3600), "--band", band)).cpu_s for _ in range(2)) / 3.6
        size_mb = (BUILT / "search/cost/index.bin").stat().st_size / 1e6
        rows.append([band, f"{ours_ms:.2f}", f"{birdnet_ms:.2f}", f"{birdnet_ms / ours_ms:.1f}", f"{size_mb:.2f} MB"])
    print_table(["Band", "Indexing, ms/s", "BirdNET, ms/s", "Times cheaper", "Index, an hour"], rows)


def size():
    """The rows of ten real minutes are repeated. A small file stands for each copy, since a round reads no audio."""
    folder, rows, copies = fresh("size"), [], 0
    panthoot(*_start(folder / "project", recording(600), *BAND)[len(PANTHOOT) :])
    (folder / "card").mkdir()
    with Project(folder / "project") as project:
        judge(project, "gibbon", lambda own: own.start_s % 48 == 0)
        indexed = Embed(project.folder.embedding, project.folder.band, None)(recording(600)).result
        for hours in (100, 1000):
            files = [folder / "card" / f"{number}.wav" for number in range(copies, 6 * hours)]
            copies += len(files)
            for file in files:
                file.write_text(file.name)
            Index(project.folder).append((file, replace(indexed, id=recording_id(file))) for file in files)
            again = cost(*PANTHOOT, "search", "start", folder / "project", folder / "card")
            round_ = min(
                (cost(*PANTHOOT, "search", "next", folder / "project") for _ in range(3)), key=lambda own: own.wall_s
            )
            peaks = [f"{own.peak_mb:.0f} MB" for own in (round_, again)]
            rows.append([hours, f"{round_.wall_s:.2f} s", f"{round_.cpu_s:.2f} s", *peaks])
    shutil.rmtree(folder)
    print_table(["Hours", "`search next`", "Its CPU time", "Its memory", "Memory of `search start`"], rows)


PARTS = {"cost": indexing_cost, "size": size, "embeddings": embeddings, "alerts": alerts, "trial": trial}

if __name__ == "__main__":
    require_data()
    print_machine()
    for name in sys.argv[1:2] or PARTS:
        PARTS[name](*sys.argv[2:])
