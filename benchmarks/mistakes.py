"""What mining the site and a second model buy, for a model with few labelled calls: part of `make accuracy`."""

import csv
import json
import random
import resource
from concurrent.futures import ThreadPoolExecutor

import soundfile

from benchmarks.accuracy import BAND, YAMNET, import_yamnet, split
from benchmarks.common import BUILT, ONE_THREAD, panthoot, print_table, require_data, spliced_stream
from panthoot_edge import Event
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.evaluation.alerts import judge
from tests.support import peers

FOLDER = BUILT / "mistakes"
BIRDNET = BUILT / "birdnet.onnx"
CALLS, BACKGROUNDS, CALLS_AT_THE_SITE = 12, 20, 25
RECIPES = {
    "tiny": BAND,
    "mined": [*BAND, "--site-audio", FOLDER / "site"],
    "yamnet": ["--embedding", YAMNET],
    "birdnet": ["--embedding", BIRDNET],
    "pupil": [*BAND, "--teacher", FOLDER / "birdnet.onnx", "--unlabelled", FOLDER / "site"],
}


def lay_out():
    """A few labelled clips of the training folds. Their other clips are the site, with some of their gibbons."""
    rows = split("six", 4)[0]
    random.Random(0).shuffle(rows)
    calls, others = ([row for row in rows if (row["label"] == "gibbon") == side] for side in (True, False))
    labelled = calls[:CALLS] + [row for row in others if row["label"] == "background"][:BACKGROUNDS]
    (FOLDER / "site").mkdir(parents=True, exist_ok=True)
    for row in calls[: CALLS + CALLS_AT_THE_SITE] + others:
        if row not in labelled and not (link := FOLDER / "site" / row["file"].name).exists():
            link.symlink_to(row["file"])
    with (FOLDER / "train.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["file", "label", "group"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(labelled)


def trained(name):
    if not (model := FOLDER / f"{name}.onnx").exists():
        panthoot("train", FOLDER / "train.csv", *RECIPES[name], "--out", FOLDER / name, env=ONE_THREAD)
        panthoot("export", FOLDER / name, "--out", model, env=ONE_THREAD)
    return model


def on_the_stream(model, *options):
    recording, table = spliced_stream()
    (boxes,) = find_annotations(table, need_labels=False).boxes.values()
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    rows = map(
        json.loads, panthoot("scan", model, recording, *options, "--format", "jsonl", env=ONE_THREAD).splitlines()
    )
    cpu_s, seconds = (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s,
        soundfile.info(recording).duration,
    )
    events = [Event(*(row[name] for name in ("label", "start_s", "end_s", "alert_s", "score"))) for row in rows]
    events = [event for event in events if event.label == "gibbon"]
    calls = [Box(box.start_s, box.end_s, "gibbon") for box in boxes]
    figures = judge(events, calls, seconds, complete=True).figures()
    return [figures["found"], figures["false"], f"{figures['median_delay_s']} s", f"{1000 * cpu_s / seconds:.2f}"]


def main():
    require_data()
    import_yamnet()
    panthoot("import", peers.BIRDNET, "--labels", 0, "--step-s", 1, "--out", BIRDNET)
    lay_out()
    with ThreadPoolExecutor(len(RECIPES)) as pool:
        tiny, mined, yamnet, birdnet = pool.map(trained, ["tiny", "mined", "yamnet", "birdnet"])
    print_table(
        ["Model", "Calls found of 89", "False alerts", "Median delay", "CPU ms a second"],
        [
            ["`tiny`", *on_the_stream(tiny)],
            ["`tiny` with `--site-audio`", *on_the_stream(mined)],
            ["A head on BirdNET", *on_the_stream(birdnet)],
            ["`tiny`, confirmed by that", *on_the_stream(tiny, "--confirm", birdnet)],
            ["`tiny`, taught by that", *on_the_stream(trained("pupil"))],
            ["A head on YAMNet", *on_the_stream(yamnet)],
            ["`tiny`, confirmed by that", *on_the_stream(tiny, "--confirm", yamnet)],
        ],
    )


if __name__ == "__main__":
    main()
