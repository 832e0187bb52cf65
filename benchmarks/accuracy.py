"""The accuracy table: `make accuracy`. Every figure comes from an exported model, through the commands that users run.

Finished steps are kept in build/bench, so a stopped run resumes. Delete that folder to measure afresh.
"""

import argparse
import csv
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
import soxr
from sklearn.metrics import accuracy_score, average_precision_score, balanced_accuracy_score

from benchmarks.common import (
    BUILT,
    ONE_THREAD,
    PEER_PYTHON,
    ROOT,
    TOOLS,
    WORK,
    panthoot,
    print_table,
    require_data,
    run,
    spliced_stream,
)
from panthoot_edge import Event, load_model, predict
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.levels import mixed
from panthoot_trainer.evaluation.alerts import judge
from tests.support import peers
from tests.support.broker import Inbox, Mosquitto
from tests.support.processes import DATA, until

YAMNET = BUILT / "yamnet.onnx"
RECIPES = {
    "tiny": [],
    "head": ["--embedding", YAMNET],
    "svm": ["--model", "svm"],
    "cnn10": ["--model", "cnn10"],
    "cnn10-few-calls": ["--config", ROOT / "examples/cnn10-few-calls.yaml"],
    "cnn12": ["--model", "cnn12", "--epochs", "2"],
}
CROSS_VALIDATED = ["tiny", "head", "svm"]
BAND = ["--band", "100:2500"]
WARBLER = [DATA / "boxes/warbler", "--unmarked", "background", "--hold-out", "W54431S25613"]


def import_yamnet():
    panthoot("import", peers.YAMNET, "--out", YAMNET)


def rows_of(task):
    folder = DATA / ("esc10" if task == "esc10" else "danum")
    with (folder / "manifest.csv").open(newline="") as file:
        rows = [row | {"file": folder / row["file"]} for row in csv.DictReader(file)]
    if task in ("gibbon", "unseen"):
        return [row | {"label": "gibbon" if row["label"] == "gibbon" else "background"} for row in rows]
    return rows


def split(task, fold):
    """Training and test rows. `unseen` trains on odd-numbered recorders, and tests on even ones on other dates."""
    training, test = ([row for row in rows_of(task) if (int(row["fold"]) == fold) == side] for side in (False, True))
    if task == "unseen":
        return [
            [row for row in rows if int(row["recorder"][1:]) % 2 == odd] for rows, odd in ((training, 1), (test, 0))
        ]
    return training, test


def folds_of(task):
    last = 5 if task == "esc10" else 4
    return [last] if task == "unseen" else list(range(last, 0, -1))


def trained(kind, task, fold):
    folder = BUILT / f"{kind}-{task}-{fold}"
    if not (model := folder / "model.onnx").exists():
        folder.mkdir(exist_ok=True)
        if task == "warbler":
            data = WARBLER
        else:
            with (manifest := folder / "train.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, ["file", "label", "group"], extrasaction="ignore")
                writer.writeheader()
                writer.writerows(split(task, fold)[0])
            data = [manifest, *([] if task == "esc10" or kind == "head" else BAND)]
        options = [*RECIPES[kind], "--cache-dir", BUILT / "cache"]
        panthoot("train", *data, *options, "--out", folder / "run", env=ONE_THREAD)
        try:
            panthoot("export", folder / "run", "--out", model, env=ONE_THREAD)
        except RuntimeError as refusal:
            print(f"{folder.name} is measured in float32: {refusal}", file=sys.stderr)
            panthoot("export", folder / "run", "--precision", "float32", "--out", model, env=ONE_THREAD)
        print(f"trained {folder.name}", file=sys.stderr)
    return model


def remembered(path, compute):
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def verdicts(model, rows, change=None):
    """For each clip: its label, the prediction, and the probability of a gibbon."""
    loaded, found = load_model(model), []
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(rows):
            if change:
                samples, rate = soundfile.read(row["file"], dtype="float32")
                soundfile.write(path := Path(folder, "changed.wav"), change(samples, rate, number), rate, "PCM_16")
            prediction = predict(loaded, path if change else row["file"])
            found.append((row["label"], prediction.label, prediction.probabilities.get("gibbon", 0)))
    return found


def tested(kind, task, fold):
    model = trained(kind, task, fold)
    return remembered(model.with_name("verdicts.json"), lambda: verdicts(model, split(task, fold)[1]))


def figures(found):
    truth, guesses, scores = zip(*found, strict=True)
    ap = average_precision_score(np.equal(truth, "gibbon"), scores) if "gibbon" in truth else np.nan
    return {"uar": balanced_accuracy_score(truth, guesses), "accuracy": accuracy_score(truth, guesses), "ap": ap}


def stream(kind):
    """`listen` on the spliced recording, with the alerts taken from a real Mosquitto."""
    model, (recording, table) = trained(kind, "gibbon", 4), spliced_stream()

    def listen():
        with tempfile.TemporaryDirectory() as folder:
            broker = Mosquitto(Path(folder)).start()
            try:
                inbox = Inbox(broker.port)
                panthoot("listen", model, "--input", recording, "--broker", broker.url, "--state-dir", folder)
                until(lambda: b"offline" in inbox.payloads("status"))
                inbox.close()
            finally:
                broker.stop()
        events = [
            Event("gibbon", end["offset_s"], end["end_s"], end["alert_s"], end["score"])
            for end in inbox.detections("end")
        ]
        (calls,) = find_annotations(table, need_labels=False).boxes.values()
        calls = [Box(call.start_s, call.end_s, "gibbon") for call in calls]
        return judge(events, calls, soundfile.info(recording).duration, complete=True).figures()

    figures = remembered(model.with_name("stream.json"), listen)
    return "{found}, {false}, {false_alarm_s:.0f} s, {median_delay_s} s".format(**figures)


def robustness():
    """The gibbon UAR of `tiny` on the test fold, as the audio or the precision changes."""
    model, rows = trained("tiny", "gibbon", 4), split("gibbon", 4)[1]
    rains = [soundfile.read(path, dtype="float32") for path in sorted(DATA.glob("noise/*_rain/*"))]

    def rain_in(band):
        def change(samples, rate, number):
            rain, own_rate = rains[number % len(rains)]
            noise = np.resize(np.roll(soxr.resample(rain, own_rate, rate), number * 997), len(samples))
            mixture = mixed(samples, noise, 10, rate, band)
            return mixture / max(1, np.abs(mixture).max())

        return change

    def measure():
        panthoot(
            "export", model.with_name("run"), "--precision", "float32", "--out", exact := model.with_stem("float32")
        )
        cases = {
            "as recorded, int8": (model, None),
            "as recorded, float32": (exact, None),
            "20 dB quieter, in 16 bits": (model, lambda samples, *_: samples / 10),
            "rain at 10 dB SNR over all frequencies": (model, rain_in((0, 8000))),
            "rain at 10 dB SNR within the band": (model, rain_in((100, 2500))),
        }
        return {name: figures(verdicts(path, rows, change))["uar"] for name, (path, change) in cases.items()}

    return remembered(model.with_name("robustness.json"), measure)


def warbler():
    model = trained("tiny", "warbler", 0)
    panthoot("evaluate", model, *WARBLER, "--out", model.parent)
    return "{found} of {calls} calls found, {false} false alerts".format(
        **json.loads(model.with_name("figures.json").read_text())["events"]
    )


def birdnet():
    def measure():
        lists = [[(str(row["file"]), row["label"]) for row in rows] for rows in split("unseen", 4)]
        script = Path(__file__).with_name("birdnet_accuracy.py")
        return json.loads(run(PEER_PYTHON, script, TOOLS, DATA, stdin=json.dumps(lists), env=ONE_THREAD))

    return remembered(WORK / "birdnet-accuracy.json", measure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=CROSS_VALIDATED, choices=CROSS_VALIDATED)
    parser.add_argument("--jobs", type=int, default=2, help="trainings at once, each on one thread")
    options = parser.parse_args()
    require_data()
    import_yamnet()
    tasks = ("gibbon", "six", "esc10", "unseen")
    jobs = [(kind, task, fold) for kind in options.models for task in tasks for fold in folds_of(task)]
    with ThreadPoolExecutor(options.jobs) as pool:
        found = dict(zip(jobs, pool.map(lambda job: tested(*job), jobs), strict=True))
    peer = birdnet()

    def row(name, task, keys, peer_keys, folds=None):
        pooled = ([v for fold in folds or folds_of(task) for v in found[kind, task, fold]] for kind in options.models)
        cells = [[peer[key] for key in peer_keys], *([figures(own)[key] for key in keys] for own in pooled)]
        return [name, *(" / ".join(f"{value:.3f}" for value in cell) for cell in cells)]

    print_table(
        ["Task", "BirdNET", *options.models],
        [
            row("Gibbon or not: AP / UAR", "gibbon", ["ap", "uar"], ["danum_gibbon_ap", "danum_gibbon_uar"]),
            row("The same, on the test fold alone", "gibbon", ["ap", "uar"], ["test_ap", "test_uar"], [4]),
            row("The same, on unseen recorders and dates", "unseen", ["ap", "uar"], ["unseen_ap", "unseen_uar"]),
            row("Six classes: UAR", "six", ["uar"], ["danum_six_class_uar"]),
            row("ESC-10: accuracy", "esc10", ["accuracy"], ["esc10_accuracy"]),
            ["Stream: found of 89, false, in false alarm, median delay", "not run", *map(stream, options.models)],
        ],
    )
    if "tiny" in options.models:
        print_table(["Test fold", "UAR"], [(name, f"{uar:.3f}") for name, uar in robustness().items()])
        print(f"Warbler: {warbler()}")


if __name__ == "__main__":
    main()
