import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from panthoot_edge.common.database import open_database
from panthoot_edge.journal.file import MIGRATIONS
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.protocol.messages import topic
from panthoot_edge.station.records import recorded_events
from tests.support.hub import Office, Phone, numbered, publish
from tests.support.messages import DAWN, effort, record_event
from tests.support.processes import free_port, unix_only, until
from tests.support.stations import CHIMPANZEE, FOREST, GIBBON, PiClock, Script, station


def test_a_card_fills_a_running_hub_once_with_its_clips_and_rings_nobody(
    open_hub, stations, apes, cli, cleanup, tmp_path
):
    cleanup((phone := Phone()).shutdown)
    routes = [{"url": phone.url}, {"url": f"{phone.url}x", "technician": True}]
    (tmp_path / "hub.yaml").write_text(json.dumps({"state_dir": "hub", "fault_grace_s": 0, "notify": routes}))
    hub, card, pi = open_hub("--config", "hub.yaml"), tmp_path / "card/var/lib/panthoot", PiClock()
    script = Script(GIBBON, FOREST, lambda: setattr(pi, "behind_s", 0), CHIMPANZEE)
    station([apes], tmp_path, script, pi, state_dir=card, broker=f"127.0.0.1:{free_port()}").run()

    def run():
        return cli("fleet", "import", "card", "--config", "hub.yaml").out

    assert "2 new events, 2 periods of listening and 2 clips" in run()
    assert "0 new events, 0 periods of listening and 0 clips" in run()
    assert [(e["id"], e["start"], e["clock_synced"], e["imported"], e["clip"]) for e in hub.events()[::-1]] == [
        (e["id"], e["start"], True, True, "here") for e in recorded_events(card / "journal.sqlite")
    ]
    assert hub.request(f"/api/events/{hub.events()[0]['n']}/clip.png")[0] == 200
    assert sum(day["listened_h"] for day in hub.get("activity")["by_day"]) == pytest.approx(39 / 3600, abs=0.001)
    assert [(own["missing_messages"], own["reused_numbers"]) for own in hub.get("stations")["stations"]] == [(0, 0)]
    publish(stations, numbered(1, station="river", label="chainsaw", start=datetime.now(UTC)))
    assert until(lambda: any("chainsaw" in ring for ring in phone.rings))
    assert not any("ridge" in ring for ring in phone.rings)


def test_a_card_of_the_first_release_is_read_and_left_as_it_is(cli, tmp_path):
    with closing(sqlite3.connect(journal := tmp_path / "journal.sqlite")) as database:
        database.executescript((Path(__file__).parents[1] / "formats/journal-1.sql").read_text())
    before = journal.read_bytes()
    assert "2 new events" in cli("fleet", "import", journal, "--state-dir", "hub").out
    assert "0 new events" in cli("fleet", "import", journal, "--state-dir", "hub").out
    with closing(Office(tmp_path / "hub")) as office:
        assert sorted((event["label"], event["ended"]) for event in office.events()) == [("chainsaw", 1), ("gibbon", 1)]
    assert journal.read_bytes() == before


def test_a_card_of_the_first_release_corrects_what_it_sent_before_its_clock_was_set(cli, office, tmp_path):
    end = {"phase": "end", "seq": 2, "end": DAWN + timedelta(seconds=9)}
    sent = [start := numbered(1, clock_synced=False), start.model_copy(update=end), effort(3, DAWN, clock_synced=False)]
    office.take(*sent)
    with closing(open_database(tmp_path / "journal.sqlite", MIGRATIONS[:1])) as database, database:
        rows = [(own.seq, topic(own.station, own.KIND), own.payload()) for own in sent]
        database.executemany("INSERT INTO messages VALUES (?1, 's', ?1, ?2, ?3, 0, 'boot', 100)", rows)
        database.execute("INSERT INTO events VALUES ('s-1', 0, ?, 'boot', NULL)", (sent[1].shifted(86400).payload(),))
    assert "0 new events, 0 periods" in cli("fleet", "import", ".", "--state-dir", "hub").out
    assert office.activity()["by_day"][-1] == {
        "date": "2027-01-03",
        "calls": 1,
        "calls_awaiting_effort": 0,
        "listened_h": 1,
        "calls_per_h": 1,
    }


def test_what_can_be_read_of_a_damaged_card_is_imported_and_the_rest_is_named(cli, refused, office, tmp_path):
    with closing((journal := Journal(Storage(tmp_path / "card", "pi"))).storage):
        for _ in range(100):
            record_event(journal)
    whole = (path := tmp_path / "card/journal.sqlite").read_bytes()
    path.write_bytes(whole[: int(len(whole) * 0.8) // 4096 * 4096].ljust(len(whole), b"\xaa"))
    assert "cannot be read further" in cli("fleet", "import", "card", "--state-dir", "hub", status=1).err
    assert len(office.events()) > 50
    assert "there is no journal.sqlite in" in refused("fleet", "import", "elsewhere", "--state-dir", "hub")


@unix_only
def test_a_hubs_store_and_clips_are_private_in_a_folder_that_is_open_to_all(tmp_path):
    (tmp_path / "clips").mkdir(0o755)
    (tmp_path / "hub.sqlite").touch(0o644)
    with closing(Office(tmp_path)):
        paths = [tmp_path / "clips", *tmp_path.glob("hub.*")]
        assert [path.stat().st_mode & 0o077 for path in paths] == [0] * 4
