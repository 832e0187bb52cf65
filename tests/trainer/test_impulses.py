from pathlib import Path

import numpy as np

from panthoot_edge.station.records import recorded_events
from tests.support.shots import judged, write_with_shots


def test_a_station_reports_impulses_of_a_fifth_of_a_second_clipped_or_not(data, cli, stopped_broker):
    rng, forests = np.random.default_rng(0), sorted((data / "apes/unlabelled").iterdir())
    for number, forest in enumerate(forests[::2]):
        write_with_shots(Path(f"shots/{number}.wav"), [forest] * 4, rng)
    shots = write_with_shots(Path("unheard.wav"), forests[1::2] * 2, rng)
    brief = ["--epochs", 2, "--crops-per-epoch", 4096]
    cli("train", "shots", "--unmarked", "background", "--band", "100:2500", "--out", "run", *brief)
    cli("export", "run", "--out", "shots.onnx")
    cli("listen", "shots.onnx", "--input", "unheard.wav", "--broker", stopped_broker.url, "--state-dir", "state")

    alerts_s = [event["alert_s"] for event in recorded_events(Path("state/journal.sqlite"))]
    plain, clipped, false = judged(alerts_s, shots)
    assert (len(shots), len(clipped)) == (16, 8)
    assert len(plain) >= 7
    assert false <= 1
