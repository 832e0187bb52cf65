import json
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.journal import storage
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.protocol.repeats import Seen
from tests.support.messages import DAWN, TOPIC, detection, record_event
from tests.support.processes import unix_only, until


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
    assert [(message["seq"], message["id"][-2:]) for message in waiting(second)] == [(2, "-1"), (1, "-1"), (2, "-1")]
    assert (second.depth, second.counts().oldest_waiting_seq, second.counts().seq) == (3, 1, 2)


def test_a_card_put_back_from_one_copy_any_number_of_times_repeats_no_number_and_no_id(tmp_path):
    with closing((journal := opened(tmp_path / "image")).storage):
        ends = [record_event(journal)]
    ends += [record_event(opened(shutil.copytree(tmp_path / "image", tmp_path / f"card-{life}"))) for life in range(5)]
    assert len({(end.stream, end.seq) for end in ends}) == len({end.id for end in ends}) == 6


def test_a_stream_tells_how_far_those_before_it_got(tmp_path):
    first, _, second = record_event(opened(tmp_path)), opened(tmp_path), opened(tmp_path).record(detection())
    journal = opened(tmp_path)
    assert journal.counts().earlier == [(second.stream, 1), (first.stream, 2)]
    record_event(journal)
    assert [message.get("earlier") for message in waiting(journal)[-2:]] == [
        [[second.stream, 1], [first.stream, 2]],
        None,
    ]
    assert journal.counts().earlier is None


def test_a_card_keeps_its_identity_except_on_other_hardware(tmp_path):
    record_event(first := opened(tmp_path))
    assert opened(tmp_path).storage.identity == first.storage.identity
    clone = opened(tmp_path, hardware="pi-2")
    assert clone.storage.identity != first.storage.identity
    assert clone.depth == 2


def test_an_event_left_open_ends_where_it_was_last_heard(tmp_path):
    first, heard = opened(tmp_path), datetime(2027, 1, 2, 6, tzinfo=UTC)
    first.note_progress(first.record(detection()).model_copy(update={"end": heard, "score": 0.99}))
    (ended,) = opened(tmp_path).end_interrupted()
    assert (ended.phase, ended.interrupted, ended.end, ended.score, ended.seq) == ("end", True, heard, 0.99, 1)
    assert opened(tmp_path).end_interrupted() == []


def test_setting_the_clock_mends_only_this_boots_times(tmp_path):
    opened(tmp_path, boot="earlier").record(detection(clock_synced=False), clock_offset=100)
    journal = opened(tmp_path)
    journal.record(detection(clock_synced=False), clock_offset=100)
    assert journal.correct_clock(100 + 3600) == 1
    assert [(m["start"][11:16], m["clock_synced"]) for m in waiting(journal)] == [("05:41", False), ("06:41", True)]


def test_an_unset_clocks_message_has_what_corrects_it_and_one_recorded_late_is_corrected_at_once(tmp_path):
    journal = opened(tmp_path)
    early = journal.record(detection(clock_synced=False), clock_offset=100)
    assert (early.boot, early.corrected(160).start, journal.has_unset_times()) == (
        "boot-1",
        DAWN + timedelta(minutes=1),
        True,
    )
    journal.correct_clock(160)
    late = journal.record(detection(clock_synced=False), clock_offset=100)
    assert (late.start, late.clock_synced, journal.has_unset_times()) == (DAWN + timedelta(minutes=1), True, False)


def test_a_reader_drops_a_repeat_even_with_corrected_times_but_not_another_alert_with_its_number():
    seen, unset = Seen(), detection(clock_synced=False)
    assert [seen.is_new(message) for message in (unset, unset, unset.shifted(9e6))] == [True, False, False]
    others = [
        detection(clock_synced=False, start=DAWN + timedelta(days=1)),
        detection(label="saw"),
        detection(score=0.8),
    ]
    assert [seen.is_new(message) for message in others * 2] == [True] * 3 + [False] * 3


def test_alerts_are_recorded_while_the_card_is_being_checked_and_move_to_it_afterwards(tmp_path, monkeypatch):
    (blocker := tmp_path / "state").touch()
    journal, checking, checked = opened(blocker), threading.Event(), threading.Event()
    record_event(journal)
    blocker.unlink()
    monkeypatch.setattr(storage, "set_aside_if_damaged", lambda _: (checking.set(), checked.wait(30)))
    journal.storage.try_card_soon()
    assert checking.wait(30)
    last = record_event(journal)
    assert journal.storage.problem
    checked.set()
    until(lambda: journal.storage.problem is None)
    assert record_event(journal).id == f"{last.stream}-3"
    again = opened(blocker)
    assert (again.depth, again.counts().earlier) == (6, [(last.stream, 6)])


@unix_only
def test_a_journal_in_a_folder_that_is_open_to_all_is_not(tmp_path):
    tmp_path.chmod(0o755)
    journals = [opened(tmp_path)]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("journal.*")} == {0o600}
    for path in tmp_path.glob("journal.*"):
        path.chmod(0o644)
    journals.append(opened(tmp_path))
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("journal.*")] == [0o600] * 3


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
