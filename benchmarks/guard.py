"""The bundled models: `python -m benchmarks.guard [threats] [noises] [privacy] [shots]`.

With `--development` it uses Danum's training folds, and chainsaws and voices that are neither the models' nor the
test's. Make every choice there.
"""

import argparse
import csv
import json
import statistics
import sys
import time
from functools import cached_property

import numpy as np
import soundfile

from benchmarks.common import BUILT, ONE_THREAD, TOOLS, WORK, panthoot, print_machine, print_table, require_data, run
from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.detect.model import GUARD, STARTER, load_model
from panthoot_edge.detect.scanning import scan
from panthoot_edge.station.clips.voices import SCORE, speech_score
from panthoot_export.adapting.adapter import adapt
from tests.support import shots as made_up
from tests.support.processes import DATA

LEVELS = ("+6 dB", "+0 dB", "-6 dB")


def danum(*folds):
    rows = [row for name in ("train", "test") for row in csv.DictReader((DATA / f"danum/{name}.csv").open())]
    return [(DATA / "danum" / row["file"], row["label"]) for row in rows if int(row["fold"]) in folds]


def stream(name, clips, *, test):
    """The clips as one recording, with a chainsaw or a voice every 30 s."""
    if not (out := WORK / f"{name}.wav").with_suffix(".json").exists():
        (forest := out.with_suffix(".csv")).write_text("\n".join(["file", *(str(file) for file, _ in clips)]))
        patterns = ["esc10/chainsaw/5-*", "noise/chainsaw/*"] if test else ["esc10/chainsaw/4-*"]
        saws, voices = [file for own in patterns for file in sorted(DATA.glob(own))], sorted(DATA.glob("speech/*.ogg"))
        voices = voices[-15:] if test else voices[-35:-15]
        run(sys.executable, TOOLS / "threat_trial.py", "make", out, forest, "--chainsaw", *saws, "--speech", *voices)
    return out


class Trial:
    def __init__(self, development):
        self.site, self.unheard = (danum(1, 2), danum(3)) if development else (danum(1, 2, 3), danum(4))
        self.name = "development" if development else "test"
        self.stream = stream(f"threats-{self.name}", self.unheard, test=not development)

    def adapted(self, name, audio):
        adapt(audio, out := BUILT / f"{name}.onnx")
        return out

    @cached_property
    def adapted_to_site(self):
        return self.adapted("adapted", [file for file, _ in self.site])

    def threats(self):
        spoilt = stream(f"site-{self.name}", self.site, test=False)
        models = {
            "`guard`": GUARD,
            "adapted to the training folds": self.adapted_to_site,
            "adapted to them with a chainsaw or a voice every 30 s": self.adapted("spoilt", [spoilt]),
            "adapted to the scored recording itself": self.adapted("itself", [self.stream]),
            "`starter`": STARTER,
        }
        rows = []
        for name, model in models.items():
            alerts = panthoot("scan", model, self.stream, "--format", "jsonl")
            result = json.loads(run(sys.executable, TOOLS / "threat_trial.py", "score", self.stream, stdin=alerts))
            found = [[result[label][level] for level in LEVELS] for label in ("chainsaw", "speech")]
            cells = ["{} of {}".format(*np.sum(own, axis=0)) + f" {tuple(n for n, _ in own)}" for own in found]
            rows.append([name, *cells, result["false"] or 0])
        print_table(["Model", "Chainsaws (at +6, 0, -6 dB)", "Voices", f"False alerts in {result['hours']} h"], rows)
        starter = load_model(STARTER)
        heard = [
            (label == "gibbon", "gibbon" in {e.label for e in scan(starter, file)}) for file, label in self.unheard
        ]
        calls, others = ([found for is_call, found in heard if is_call == own] for own in (True, False))
        print(
            f"`starter` hears {sum(calls)} of {len(calls)} gibbons, and one in {sum(others)} of {len(others)} others\n"
        )

    def noises(self):
        models, rows = [load_model(GUARD), load_model(self.adapted_to_site)], []
        for folder in sorted(path for path in (DATA / "noise").iterdir() if path.name != "chainsaw"):
            files = sorted(folder.iterdir())
            alerts = [[event.label for file in files for event in scan(model, file)] for model in models]
            rows.append([folder.name, len(files), *(", ".join(own) or "none" for own in alerts)])
        print_table(["Noise", "Recordings", "Alerts of `guard`", "Adapted"], rows)

    def privacy(self):
        audio, rate = soundfile.read(self.stream, dtype="float32", always_2d=True)
        truth = json.loads(self.stream.with_suffix(".json").read_text())

        def flagged(clips):
            scores = [speech_score(flac_of(samples, own_rate, 16000)) for samples, own_rate in clips]
            return f"{sum(score >= SCORE for score in scores)} of {len(scores)}"

        def around(label, first_s, last_s):
            starts_s = [sound["start_s"] for sound in truth if sound["label"] == label]
            return ((audio[round((at + first_s) * rate) : round((at + last_s) * rate)], rate) for at in starts_s)

        def recorded(calls):
            files = (file for file, label in self.unheard if (label != "background") == calls)
            return (soundfile.read(file, dtype="float32", always_2d=True) for file in files)

        rows = [
            ["5 s of a far voice", flagged(around("speech", -3, 7))],
            ["only its first 2 s", flagged(around("speech", -8, 2))],
            ["only its first second", flagged(around("speech", -9, 1))],
            ["a chainsaw", flagged(around("chainsaw", -3, 7))],
            ["a gibbon, argus or hornbill", flagged(recorded(True))],
            ["forest", flagged(recorded(False))],
        ]
        print_table(["Clips with", "Withheld"], rows)
        flac, began = flac_of(audio[: 30 * rate], rate, rate), time.process_time()
        speech_score(flac)
        print(f"hearing a clip of 30 s takes {1000 * (time.process_time() - began):.0f} ms of one core\n")

    def shots(self):
        rng, folder = np.random.default_rng(0), BUILT / f"shots-{self.name}"
        site = rng.permutation([file for file, _ in self.site])[:120]
        taught = [made_up.write_with_shots(folder / f"site/{n}.wav", site[n::10], rng) for n in range(10)]
        unheard = rng.permutation([file for file, _ in self.unheard])
        shots = made_up.write_with_shots(recording := folder / "unheard.wav", unheard, rng)
        settings = ["--unmarked", "background", "--band", "100:2500"]
        panthoot("train", folder / "site", *settings, "--out", folder / "run", env=ONE_THREAD)
        panthoot("export", folder / "run", "--out", model := folder / "shots.onnx")
        plain, clipped, false = made_up.judged([event.alert_s for event in scan(load_model(model), recording)], shots)
        overdriven, minutes = sum(own for _, own in shots), soundfile.info(recording).duration / 60
        print_table(
            [
                "Shots learnt from",
                "Found, not clipped",
                "Found, clipped",
                f"False in {minutes:.0f} min",
                "Median delay",
            ],
            [
                [
                    sum(map(len, taught)),
                    f"{len(plain)} of {len(shots) - overdriven}",
                    f"{len(clipped)} of {overdriven}",
                    false,
                    f"{statistics.median(plain + clipped):.2f} s",
                ]
            ],
        )


if __name__ == "__main__":
    parser, parts = argparse.ArgumentParser(description=__doc__), ["threats", "noises", "privacy", "shots"]
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    require_data()
    print_machine()
    trial = Trial(arguments.development)
    for part in arguments.parts or parts:
        getattr(trial, part)()
