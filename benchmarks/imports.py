"""Imported YAMNet and BirdNET: how they agree with LiteRT, what a scan costs, and which threats YAMNet's rules find."""

import json
import sys

import numpy as np

from benchmarks.common import ONE_THREAD, TOOLS, WORK, panthoot, print_machine, print_table, require_data, run
from benchmarks.speed import cost, recording
from panthoot_edge import load_model
from tests.support import peers
from tests.support.processes import DATA, PANTHOOT

SECONDS, ROUNDS = 1800, 3


def imported(name, source, *options):
    panthoot("import", source, "--out", path := WORK / f"imported-{name}.onnx", *options)
    return path


def agreement(birdnet, yamnet):
    rows = []
    for name, path, peer in (("BirdNET", birdnet, peers.birdnet_scores), ("YAMNet", yamnet, peers.yamnet_scores)):
        model = load_model(path)
        found = peers.differences(model, peer, peers.field_recordings(4))
        figures = (f"{value:.2g}" for value in np.quantile(found, [0.5, 0.99, 1]))
        rows.append([f"{name}, {model.card.precision}", f"{len(found):,}", *figures])
    print_table(["Largest difference from LiteRT over all labels", "Windows", "Median", "99 %", "Largest"], rows)


def speed(models):
    """In turns, so that other work on the machine falls on each alike. Only `scan` pays for starting up."""
    audio, rounds = recording(SECONDS), []
    for _ in range(ROUNDS):
        env = ONE_THREAD | {"PYTHONPATH": str(peers.BIRDNETLIB)}
        peer = json.loads(run(sys.executable, TOOLS / "birdnet_peer.py", "speed", audio, env=env))
        own = [cost(*PANTHOOT, "scan", path, audio, "--workers", 1).cpu_s * 1000 / SECONDS for path in models.values()]
        rounds.append([peer["cpu_ms_per_audio_s"], *own])
    least = np.min(rounds, axis=0)
    rows = zip(["BirdNET in LiteRT", *models], least, strict=True)
    print_table(
        ["On 48 kHz audio", "CPU ms for each second", "Share"],
        [[name, f"{ms:.2f}", f"{ms / least[0]:.2f}"] for name, ms in rows],
    )


def threats(model):
    trial, audio = [sys.executable, TOOLS / "threat_trial.py"], WORK / "threats.wav"
    chainsaws = [*sorted(DATA.glob("esc10/chainsaw/5-*")), *sorted(DATA.glob("noise/chainsaw/*"))]
    voices = sorted(DATA.glob("speech/*.ogg"))[-15:]
    run(*trial, "make", audio, DATA / "danum/test.csv", "--chainsaw", *chainsaws, "--speech", *voices)
    alerts = {
        "YAMNet in LiteRT": run(*trial, "yamnet", audio, peers.YAMNET),
        "Imported, default rules": panthoot("scan", model, audio, "--format", "jsonl"),
    }
    rows = []
    for name, lines in alerts.items():
        result = json.loads(run(*trial, "score", audio, stdin=lines))
        found = ["{} of {}".format(*np.sum(list(result[label].values()), axis=0)) for label in ("chainsaw", "speech")]
        rows.append([name, *found, sum(result["false"].values())])
    print_table(["Threats in the rainforest", "Chainsaws", "Voices", "False alerts"], rows)


def main():
    require_data()
    print_machine()
    birdnet = imported("birdnet", peers.BIRDNET)
    few = imported("few", peers.BIRDNET, "--labels", "Great Argus,Rhinoceros Hornbill,Helmeted Hornbill")
    guard = imported("threats", peers.YAMNET, "--label-map", "341=chainsaw", "--label-map", "0=speech")
    agreement(birdnet, imported("yamnet", peers.YAMNET))
    threats(guard)
    speed({"`scan`, BirdNET, every label": birdnet, "`scan`, BirdNET, three labels": few, "`scan`, YAMNet": guard})


if __name__ == "__main__":
    main()
