import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from panthoot_edge.errors import PanthootError
from panthoot_edge.report.journal import Journal
from panthoot_edge.report.storage import Storage
from tests.support.messages import TOPIC, detection, record_event


def opened(folder, hardware="pi-1", boot="boot-1", **options):
    return Journal(Storage(folder, hardware), boot, **options)


def waiting(journal):
    return [json.loads(message.payload) for message in journal.waiting(TOPIC, 10**6)]


def test_messages_wait_across_restarts_until_they_are_delivered(tmp_path):
    first = opened(tmp_path)
    record_event(first)
    first.delivered(first.waiting(TOPIC, 1))
    second = opened(tmp_path)
    record_event(second)
    assert [(message["seq"], message["id"][-2:]) for message in waiting(second)] == [(2, "-1"), (3, "-2"), (4, "-2")]
    assert (second.depth, second.counts().oldest_waiting_seq, second.counts().seq) == (3, 2, 4)


def test_a_card_on_other_hardware_begins_a_stream_and_keeps_what_waits(tmp_path):
    record_event(opened(tmp_path))
    clone = opened(tmp_path, hardware="pi-2")
    record_event(clone)
    assert [message["seq"] for message in waiting(clone)] == [1, 2, 1, 2]
    assert len({message["stream"] for message in waiting(clone)}) == 2
    assert opened(tmp_path / "flashed-anew").counts().stream != opened(tmp_path).counts().stream


def test_an_event_left_open_ends_where_it_was_last_heard(tmp_path):
    first, heard = opened(tmp_path), datetime(2027, 1, 2, 6, tzinfo=UTC)
    first.note_progress(first.record(detection()).model_copy(update={"end": heard, "score": 0.99}))
    (ended,) = opened(tmp_path).end_interrupted()
    assert (ended.phase, ended.interrupted, ended.end, ended.score, ended.seq) == ("end", True, heard, 0.99, 2)
    assert opened(tmp_path).end_interrupted() == []


def test_setting_the_clock_mends_only_this_boots_times(tmp_path):
    opened(tmp_path, boot="earlier").record(detection(clock_synced=False), clock_offset=100)
    journal = opened(tmp_path)
    journal.record(detection(clock_synced=False), clock_offset=100)
    assert journal.correct_clock(100 + 3600) == 1
    assert [(m["start"][11:16], m["clock_synced"]) for m in waiting(journal)] == [("05:41", False), ("06:41", True)]


def test_what_the_outbox_gives_up_past_its_limit_is_counted(tmp_path, caplog):
    journal = opened(tmp_path, limit=10)
    record_event(journal)
    journal.delivered(journal.waiting(TOPIC, 2))
    for _ in range(7):
        record_event(journal)
    assert [message["seq"] for message in waiting(journal)] == list(range(7, 17))
    assert (journal.depth, opened(tmp_path).counts().discarded) == (10, 4)


@pytest.mark.parametrize("kept", [0, 0.9])
def test_a_damaged_journal_is_set_aside_and_what_can_be_read_is_still_sent(tmp_path, kept):
    with closing((journal := opened(tmp_path)).storage):
        for _ in range(100):
            record_event(journal)
        stream = journal.counts().stream
    whole = (path := tmp_path / "journal.sqlite").read_bytes()
    damaged = whole[: int(len(whole) * kept) // 4096 * 4096].ljust(len(whole), b"\xaa")
    path.write_bytes(damaged)

    journal = opened(tmp_path)
    assert (tmp_path / "damaged-1.sqlite").read_bytes() == damaged
    assert journal.storage.problem is None
    assert journal.counts().stream != stream
    assert journal.depth >= 200 * kept / 2


def test_a_journal_from_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(PanthootError, match="newer Panthoot"):
        opened(tmp_path)
    assert [path.name for path in tmp_path.glob("*.sqlite")] == ["journal.sqlite"]
