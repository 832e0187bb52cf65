import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge import scan
from panthoot_edge.detect.confirming import ConfirmedDetector
from tests.support import sounds
from tests.support.models import loudness_model
from tests.support.processes import until

RATE = 400
SMALL = loudness_model(0.5, 0.25, RATE, ["saw", "shot"], [1, 0.6], threshold=0.5, hold_s=1)
LARGE = loudness_model(1, 0.5, RATE, ["saw"], [1], threshold=0.7)


def levels(*parts):
    return np.concatenate([np.full(round(seconds * RATE), level, np.float32) for level, seconds in parts])


@pytest.fixture
def forest():
    """What only the small model hears; what both do; and what the large one hears only when it comes nearer."""
    parts = (0, 5), (0.6, 3), (0, 7), (0.8, 3), (0, 7), (0.6, 10), (0.9, 2), (0, 3)
    return sounds.write(Path("forest.wav"), levels(*parts), RATE)


def test_an_alert_waits_for_the_second_model_and_other_labels_do_not(forest):
    assert [(e.label, e.alert_s) for e in scan(SMALL, forest)] == [
        ("saw", 5.25),
        ("saw", 15.25),
        ("saw", 25.25),
        ("shot", 35.25),
    ]
    found = scan(SMALL, forest, confirm=LARGE)
    assert [(e.label, e.start_s, e.alert_s, e.end_s) for e in found] == [
        ("saw", 14.75, 15.25, 18.25),
        ("saw", 32.75, 35.25, 37.25),
        ("shot", 34.75, 35.25, 37.25),
    ]


def test_the_second_model_does_not_run_in_the_quiet(monkeypatch):
    scored = []
    monkeypatch.setattr(LARGE, "score", lambda windows, score=LARGE.score: scored.extend(windows) or score(windows))
    detector = ConfirmedDetector(SMALL, LARGE, RATE)
    assert (detector.feed(levels((0, 600))), scored) == ([], [])
    assert len(detector.feed(levels((0.8, 600)))) == 1
    assert 0 < len(scored) < 6


@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0.6, 0.9]), st.sampled_from([0.1, 0.8, 3])), min_size=1, max_size=12),
    st.integers(1, 3000),
    st.sampled_from([0, 1, 60]),
)
def test_any_blocks_give_the_same_events_and_each_start_has_its_end(parts, size, gap_s):
    def events(size):
        detector, found = ConfirmedDetector(SMALL, LARGE, RATE), []
        for _ in range(2):
            found += [e for first in range(0, len(samples), size) for e in detector.feed(samples[first : first + size])]
            found += detector.skip(gap_s * RATE)
        return found + detector.finish()

    samples = levels(*parts)
    found = events(size)
    assert found == events(len(samples))
    starts, ends = ([(e.label, e.start_s) for e in found if (e.end_s is None) == side] for side in (True, False))
    assert sorted(starts) == sorted(ends)


def test_a_station_and_a_scan_confirm_alike(cli, refused, broker, inbox, forest):
    for name, model in {"small": SMALL, "large": LARGE}.items():
        Path(name).write_bytes(model.content)
    rows = map(json.loads, cli("scan", "small", forest, "--confirm", "large", "--format", "jsonl").out.splitlines())
    cli("listen", "small", "--input", forest, "--confirm", "large", "--broker", broker.url)
    until(lambda: b"offline" in inbox.payloads("status"))
    heard = sorted((message["offset_s"], message["alert_s"]) for message in inbox.detections("end"))
    assert heard == [(row["start_s"], row["alert_s"]) for row in rows]
    assert len(heard) == 3
    assert "can confirm nothing" in refused("scan", "starter", forest, "--confirm", "large")
