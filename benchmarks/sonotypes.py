"""The few-shot figures, and what estimating a box costs: `make accuracy`.

The 30 draws share the backbone's features, which are the same in every run. One draw also goes through `train`,
`export` and `evaluate`, and must agree.
"""

import csv
import json
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score

from benchmarks import accuracy
from benchmarks.common import panthoot, print_table, require_data
from panthoot_edge import load_model, scan
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.detect.sonotypes.classifier import Classifier, audio_for, with_context
from panthoot_edge.detect.sonotypes.estimate import estimate_box
from panthoot_edge.features.boxes import Spectrogram
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.examples import labels_of
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.fitting import embedder_for
from panthoot_trainer.sonotypes.heads import LinearHead, stacked
from tests.support.processes import DATA

DANUM = DATA / "danum"


def draws():
    found = defaultdict(list)
    with (DANUM / "shots.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            found[int(row["shots"]), int(row["draw"])].append(row | {"file": DANUM / row["file"]})
    return found


def few_shot():
    settings = TrainSettings(model="sonotype", band="100:2500")
    pool, test = (load_dataset([DANUM / name], settings).examples for name in ("train.csv", "test.csv"))
    embedder, labels = embedder_for(pool, choose_front_end(pool, settings), settings), labels_of(pool)
    by_path = {example.recording.path: example for example in pool}
    embed = cache(lambda path: embedder.embed(by_path[path], settings.copies))
    *inputs, truth = stacked([embedder.embed(example) for example in test], labels)
    return {
        key: balanced_accuracy_score(
            truth, LinearHead.fit([embed(row["file"]) for row in rows], labels)(*inputs).argmax(1)
        )
        for key, rows in draws().items()
    }


def through_the_commands(folder):
    """Five clips of each class. Gives the model, the seconds that training took, and the UAR."""
    with (manifest := folder / "draw.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["file", "label", "group"], *([r["file"], r["label"], r["group"]] for r in draws()[5, 0])]
        )
    began = time.monotonic()
    panthoot(
        "train",
        manifest,
        "--model",
        "sonotype",
        "--backbone",
        "resnet18.a1_in1k",
        *accuracy.BAND,
        "--out",
        folder / "run",
    )
    seconds = time.monotonic() - began
    panthoot("export", folder / "run", "--out", model := folder / "model.onnx")
    panthoot("evaluate", model, DANUM / "test.csv", "--out", folder)
    return model, seconds, json.loads((folder / "figures.json").read_text())["files"]["uar"]["value"]


def danum_events(model):
    """Test clips in which the six-class detector raises events: accuracy on the clip, and on its longest event."""
    classifier, detector = Classifier(load_model(model)), load_model(accuracy.trained("tiny", "six", 4))
    results = []
    for example in load_dataset([DANUM / "test.csv"], TrainSettings()).examples:
        if example.label != "background" and (events := scan(detector, example.recording.path)):
            event = max(events, key=lambda own: own.end_s - own.start_s)
            with AudioFile(example.recording.path) as audio:
                given = classifier.of_box(audio, example.box)
                samples = audio.read(*audio_for(event))
            found = classifier.of_event(samples, audio.rate, event, detector.card.front_end)
            results.append([given.label == example.label, found.label == example.label, not found.familiar])
    return len(results), *np.mean(results, axis=0)


def boxes_left_out(repeats=5):
    """Each box is left out in turn. Its event starts up to 0.5 s early and ends up to 2 s late, as a detector's do."""
    settings, rng = TrainSettings(model="sonotype"), np.random.default_rng(1)
    examples = load_dataset([DATA / "boxes/sonotypes"], settings).examples
    embedder, labels = embedder_for(examples, choose_front_end(examples, settings), settings), labels_of(examples)
    items, results = [embedder.embed(example, settings.copies) for example in examples], []
    for item in items:
        head, box = LinearHead.fit([other for other in items if other is not item], labels), item.example.box
        features = [torch.from_numpy(item.features[:1])]
        for _ in range(repeats):
            start_s, end_s = max(0, box.start_s - rng.uniform(0, 0.5)), box.end_s + rng.uniform(0, 2)
            with AudioFile(item.example.recording.path) as audio:
                span = with_context(start_s, end_s)
                spectrogram = Spectrogram.of(audio.read(*span), audio.rate, span[0], embedder.front, embedder.format)
            window = spectrogram.window(estimate_box(spectrogram, start_s, end_s))
            features.append(embedder.backbone(torch.from_numpy(window[None, :-1])))
        right = (head(torch.cat(features), None).argmax(1) == labels.index(box.label)).numpy()
        results.append([right[0], right[1:].mean()])
    return len(results), *np.mean(results, axis=0)


def main():
    require_data()
    uars = few_shot()
    by_size = {size: [uar for (shots, _), uar in uars.items() if shots == size] for size in (3, 5, 10)}
    print_table(
        ["Clips a class", "Mean UAR", "SD"],
        [(n, f"{np.mean(own):.3f}", f"{np.std(own):.3f}") for n, own in by_size.items()],
    )
    with tempfile.TemporaryDirectory() as folder:
        model, seconds, uar = through_the_commands(Path(folder))
        print(f"One draw through the commands: trained in {seconds:.0f} s, UAR {uar:.3f} against {uars[5, 0]:.3f}")
        print("Danum, {} events: {:.3f} on clips, {:.3f} on events; {:.3f} unknown".format(*danum_events(model)))
    print("Sonotype boxes, {}: {:.3f} given, {:.3f} estimated".format(*boxes_left_out()))


if __name__ == "__main__":
    main()
