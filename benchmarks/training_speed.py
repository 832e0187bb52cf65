"""What training costs, and the gibbon models whose speed `benchmarks.speed` measures. It needs the Danum recordings."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks import accuracy
from benchmarks.common import BUILT, panthoot, print_machine, print_table, require_data, run
from benchmarks.speed import against, cost, recording
from tests.support.processes import DATA, PANTHOOT


def models():
    """Gibbon detectors. Speed does not depend on how long a network was trained, so CNN12 is barely trained."""
    found = {"svm": accuracy.trained("svm", "gibbon", 4)}
    runs = {kind: accuracy.trained(kind, "gibbon", 4).with_name("run") for kind in ("tiny", "cnn10")}
    runs["cnn12"] = BUILT / "cnn12-run"
    if not (BUILT / "cnn12-int8.onnx").exists():
        options = ["--model", "cnn12", "--epochs", 1, "--crops-per-epoch", 320, "--out", runs["cnn12"]]
        panthoot("train", DATA / "apes", "--label-map", "unlabelled=?", *accuracy.BAND, *options)
    for kind, folder in runs.items():
        for precision in ("float32", "int8"):
            if not (path := BUILT / f"{kind}-{precision}.onnx").exists():
                panthoot("export", folder, "--precision", precision, "--out", path)
            found[f"{kind} {precision}"] = path
    return dict(sorted(found.items(), reverse=True))


def against_torch():
    cnn = cost(*PANTHOOT, "scan", models()["cnn10 int8"], recording(600), "--workers", 1)
    torch_run = accuracy.trained("cnn10", "gibbon", 4).with_name("run")
    plain = json.loads(run(sys.executable, "-m", "benchmarks.plain_torch", torch_run, recording(60)))
    rows = [
        ["CNN10 int8 through `scan`, against plain torch", against(plain["scoring_ms"], cnn.cpu_s / 0.6, "ms/s")],
        ["CNN10 training steps, against a plain float32 loop", against(plain["plain_step_s"], plain["step_s"], "s")],
    ]
    print_table(["Measure", "Result"], rows)


def training(folder):
    rows = []
    for kind, schedule in {"tiny": [], "svm": [], "cnn10": ["--epochs", 1, "--crops-per-epoch", 640]}.items():
        out, model = folder / kind, folder / f"{kind}.onnx"
        steps = [
            ["train", DATA / "danum/gibbon-train.csv", *accuracy.BAND, "--model", kind, *schedule, "--out", out],
            ["export", out, "--out", model],
            ["evaluate", model, DATA / "danum/gibbon-test.csv", "--out", out / "evaluation"],
        ]
        costs = [cost(*PANTHOOT, *step, env={}) for step in steps]
        rows.append([" ".join(map(str, [kind, *schedule])), *(f"{c.wall_s:.0f} s, {c.peak_mb:.0f} MB" for c in costs)])
    print_table(["Danum, all cores", "`train`, 2.3 h of clips", "`export`", "`evaluate`, 0.8 h"], rows)


if __name__ == "__main__":
    require_data()
    print_machine()
    against_torch()
    with tempfile.TemporaryDirectory() as temporary:
        training(Path(temporary))
