"""A sample of each version of each format. These never change: every later release must open them whole."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC
from pathlib import Path

import pytest

from panthoot_edge import load_model, scan
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt.link import Received
from panthoot_edge.station.records import recorded_events
from panthoot_edge.station.remote.command_log import CommandLog
from panthoot_hub.store import events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.database import Store
from panthoot_trainer.models.networks import build_network
from panthoot_trainer.run import RunFolder
from tests.support.hub import Office
from tests.support.messages import DAWN, effort
from tests.support.review import found, noise, sitting, write_results

HERE = Path(__file__).parent


def restored(sample, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / sample).read_text())


def test_a_model_file_scores_as_it_did(scene):
    heard = [
        [event.label, event.start_s, event.end_s, pytest.approx(event.score, abs=0.01)]
        for event in scan(load_model(HERE / "model-1.onnx"), scene)
    ]
    assert heard == json.loads((HERE / "model-1.events.json").read_text())


def test_a_run_still_fits_its_network(tmp_path):
    shutil.copy(HERE / "run-1.json", tmp_path / "run.json")
    record = RunFolder(tmp_path).read()
    weights = build_network(record.kind, record.front_end, len(record.labels), 0).state_dict()
    assert {name: list(value.shape) for name, value in weights.items()} == json.loads(
        (HERE / "run-1.weights.json").read_text()
    )


def test_a_journal_keeps_its_events_and_its_outbox(tmp_path):
    restored("journal-1.sql", tmp_path / "journal.sqlite")
    journal = Journal(Storage(tmp_path, "pi"))
    assert (journal.depth, journal.counts().earlier, len(journal.end_interrupted())) == (2, [("5ba93732f92e", 3)], 1)
    assert [event["label"] for event in recorded_events(tmp_path / "journal.sqlite")] == ["gibbon", "chainsaw"]


def test_a_hub_store_keeps_its_events_verdicts_and_effort(tmp_path):
    restored("hub-1.sql", tmp_path / "hub.sqlite")
    with Store(tmp_path).reading() as database:
        assert [(row["id"], row["verdict"]) for row in events.select_events(database, events.Filter())] == [
            ("s-1", "gibbon")
        ]
        assert [list(row.values()) for row in summaries.occupancy(database).rows()] == [
            ["ridge", "2027-01-02", "gibbon", 1, 1, 1, 0]
        ]
        hours = activity(database, events.Filter(), UTC)["by_hour"][5:7]
    assert [(hour["calls"], hour["listened_h"], hour["calls_per_h"]) for hour in hours] == [
        (1, 0.317, 3.158),
        (0, 0.683, 0),
    ]


@pytest.mark.parametrize("folder", ["card", "renamed"])
def test_a_review_store_keeps_its_verdicts_and_its_estimate(tmp_path, folder):
    names = ("R1_20270101_060000.wav", "R1_20270102_060000.wav")
    for seed, name in enumerate(names):
        noise(f"{folder}/{name}", seed)
    scores = [0.97, 0.85] * 4
    rows = [found(f"card/{name}", 2 + 5 * n, 4 + 5 * n, score=scores[n]) for name in names for n in range(8)]
    (tmp_path / "found.jsonl.review").mkdir()
    with closing(sqlite3.connect("found.jsonl.review/hub.sqlite")) as database:
        database.executescript((HERE / "review-1.sql").read_text().replace("/survey", str(tmp_path)))
    for results in ("second.jsonl", "found.jsonl", "found.jsonl"):
        with sitting(write_results(rows, results), folder, per_band=4, unflagged=1) as review:
            assert {(name[10], start_s): verdict for (name, start_s, _), verdict in review.verdicts().items()} == {
                **{("1", 7): "argus", ("1", 12): "gibbon", ("1", 17): "gibbon"},
                **{("2", 2): "background", ("2", 7): "gibbon", ("2", 12): "gibbon", ("2", 43.27): "gibbon"},
            }
            figures = review.precision()
            assert [(row["events"], row["counted"], row["precision"]) for row in figures["rows"]] == [
                (16, 6, 0.667),
                (8, 3, 0.667),
            ]
            assert (figures["unflagged"], len(review.events(sampled=True))) == ({"reviewed": 1, "with_calls": 1}, 9)


def test_a_hub_stores_verdict_in_other_letter_case_is_a_confirmation(tmp_path):
    restored("hub-1.sql", tmp_path / "hub.sqlite")
    with closing(sqlite3.connect(tmp_path / "hub.sqlite")) as database:
        database.executescript("UPDATE events SET verdict = 'Gibbon'; INSERT INTO labels VALUES ('Gibbon')")
    with closing(Office(tmp_path)) as office:
        assert (len(office.events(verdict="confirmed")), office.rows("SELECT * FROM labels")) == (1, [("gibbon",)])


def test_a_journal_of_format_2_keeps_its_streams_and_what_waits_for_the_clock(tmp_path):
    restored("journal-2.sql", tmp_path / "journal.sqlite")
    journal = Journal(Storage(tmp_path, "pi"), "boot-2")
    assert (journal.depth, [top for _, top in journal.counts().earlier], journal.correct_clock(160)) == (2, [1, 2], 1)
    assert [event["start"][11:16] for event in recorded_events(tmp_path / "journal.sqlite")] == ["05:41", "05:42"]


def test_a_hub_store_of_format_2_keeps_its_sums_its_replays_and_what_waits_for_the_clock(tmp_path):
    restored("hub-2.sql", tmp_path / "hub.sqlite")
    with closing(Office(tmp_path)) as office:
        assert office.rows("SELECT id, verdict, replay FROM events ORDER BY n") == [
            ("s-1", "gibbon", 0),
            ("s-4", None, 1),
            ("s-5", None, 0),
        ]
        assert (office.total("calls_per_h"), office.stations()[0]["missing_messages"]) == (1, 1)
        office.take(effort(6, DAWN, period="p", boot="b", clock_offset=160))
        assert (office.total("calls_per_h"), office.total("listened_h")) == (2, 1)


def test_what_a_station_of_the_first_release_sent_from_a_card_put_back_twice_is_all_kept(tmp_path):
    lines = map(json.loads, (HERE / "messages-1.jsonl").read_text().splitlines())
    sent = [Received(topic, payload.encode(), False, 0, 1) for topic, payload in lines]
    with closing(Office(tmp_path)) as office:
        office.take(*sent, *sent)
        assert Counter((event["label"], event["ended"]) for event in office.events()) == {
            ("gibbon", 1): 7,
            ("chimpanzee", 1): 1,
        }
        assert office.rows("SELECT count(*), round(total(analysed_s)) FROM effort") == [(5, 166)]
        assert office.rows("SELECT * FROM meta WHERE key = 'skipped'") == []
        assert office.stations()[0]["reason"].startswith("it was stopped")


def test_a_stations_orders_still_bar_a_replay(tmp_path):
    shutil.copy(HERE / "orders-1.json", tmp_path / "orders.json")
    stored = CommandLog(tmp_path)
    assert (stored.is_new("threshold gibbon", 7), stored.is_new("threshold gibbon", 8)) == (
        False,
        True,
    )
    assert stored.state.chosen.thresholds == {"gibbon": 0.6}
