"""Train the bundled `starter` model: `make starter`.

It uses only recordings whose licences allow shipped weights, and Panthoot's own synthetic sounds.
`docs/starter-model.md` credits them.
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.demo import sounds
from panthoot_edge.demo.sounds import RATE
from panthoot_edge.detect.model import STARTER
from panthoot_trainer.data import levels

DATA = Path(os.environ.get("PANTHOOT_DATA", "../shared/data")).resolve()
BAND = (100, 2800)
SYNTHETIC = 40
NOTES = (
    "For trying a station out, not for a survey. Its only real calls are 11 chimpanzee clips (36 s), 4 gibbon "
    "recordings (50 s) and 40 chainsaw clips (200 s); the rest is synthetic. Its validation figures rest mostly on "
    "synthetic sound, and say nothing about a forest."
)
# Thresholds chosen on mostly synthetic validation data would be too strict for real calls.
RULES = [
    "--average-s chimpanzee=1 --threshold chimpanzee=0.75",
    "--average-s gibbon=1.5 --threshold gibbon=0.85",
    "--average-s chainsaw=1.5 --threshold chainsaw=0.8 --hold-s chainsaw=4",
]
Clip = tuple[Floats, list[str], str]
"""Samples, labels and group."""


def read(path: Path) -> Floats:
    with AudioFile(path) as audio:
        return soxr.resample(audio.read()[:, 0], audio.rate, RATE)


def mixed(signal: Floats, noise: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    return levels.mixed(signal, np.resize(np.roll(noise, rng.integers(len(noise))), len(signal)), snr_db, RATE, BAND)


def clips(rng: np.random.Generator) -> Iterator[Clip]:
    with (DATA / "esc10/manifest.csv").open(newline="") as file:
        esc = [(read(DATA / "esc10" / row["file"]), row["label"], row["group"]) for row in csv.DictReader(file)]
    for samples, label, group in esc:
        yield samples, ["chainsaw" if label == "chainsaw" else "background"], group
    saws = [samples for samples, label, _ in esc if label == "chainsaw"]

    # The soundscapes are model-labelled as background: a gibbon detector hears none in them.
    forests = [read(path) for path in find_audio([DATA / "apes/background", DATA / "apes/unlabelled"])]
    for _ in range(3):
        yield from (
            (mixed(samples, pick(forests, rng), rng.uniform(0, 20), rng), ["background"], "forests")
            for samples in forests
        )

    # The sanctuary's insects would give its chimpanzees away, so its calls are cut off below them, and moved.
    for label in ("chimpanzee", "gibbon"):
        for path in find_audio([DATA / "apes" / label]):
            call = read(path)
            if path.name.startswith("utrecht"):
                call = soxr.resample(soxr.resample(call, RATE, 3000), 3000, RATE)
            for _ in range(16 if path.name.startswith("wild") else 4):
                yield mixed(call, pick(forests, rng), rng.uniform(0, 20), rng), [label], "apes"
            for _ in range(12 if path.name.startswith("wild") else 5):
                yield mixed(call, pick(saws, rng), rng.uniform(-6, 10), rng), [label, "chainsaw"], "apes"

    for number in range(SYNTHETIC):
        group, forest, saw = f"synthetic-{number}", sounds.forest(rng, 12), sounds.chainsaw(rng, 4)
        yield forest, ["background"], group
        behind = forest if number % 2 else pick(forests, rng)
        yield mixed(saw, behind, rng.uniform(5, 25), rng), ["chainsaw"], group
        for label, call in (("chimpanzee", sounds.pant_hoot(rng)), ("gibbon", sounds.great_call(rng))):
            if number % 5:
                yield mixed(call, behind, rng.uniform(0, 25), rng), [label], group
            else:
                yield mixed(call, sounds.chainsaw(rng, 12), rng.uniform(-6, 8), rng), [label, "chainsaw"], group


def pick(choices: list[Floats], rng: np.random.Generator) -> Floats:
    return choices[rng.integers(len(choices))]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "manifest.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["file", "label", "group"])
            for number, (samples, labels, group) in enumerate(clips(np.random.default_rng(0))):
                soundfile.write(folder / f"{number}.wav", samples, RATE, "FLOAT")
                writer.writerows([f"{number}.wav", label, group] for label in labels)
        panthoot = [sys.executable, "-m", "panthoot_edge"]
        band = "{}:{}".format(*BAND)
        subprocess.run(
            [*panthoot, "train", folder / "manifest.csv", "--band", band, "--out", folder / "run"], check=True
        )
        export = ["export", folder / "run", "--out", STARTER, "--notes", NOTES]
        export += [word for rule in RULES for word in rule.split()]
        subprocess.run([*panthoot, *export], check=True)


if __name__ == "__main__":
    main()
