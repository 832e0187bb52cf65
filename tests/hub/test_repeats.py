"""What is a repeat and what is not, when cards are put back and clocks are set."""

import json
from contextlib import closing
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt.link import Received
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.timing.clock import Stamp
from panthoot_hub.store.detections import CLIP_GONE
from tests.support.hub import Office, numbered, publish
from tests.support.messages import DAWN, MODELS, TOPIC, effort, health, record_event
from tests.support.processes import until

HOUR = DAWN.replace(minute=0)
YEARS = timedelta(days=1000)


def both_halves(seq, number, start, **changes):
    first = numbered(seq, id=f"s-{number}", start=start, **changes)
    return [first, first.model_copy(update={"seq": seq + 1, "phase": "end", "end": start + timedelta(seconds=9)})]


@settings(max_examples=40, derandomize=True)
@given(
    st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=1, max_size=4), st.randoms(use_true_random=False)
)
def test_every_life_of_a_card_that_reuses_its_numbers_is_kept_once(tmp_path_factory, lives, rng):
    """Each life is a series of events (True) and periods of effort, numbered from 1 like all the others."""
    messages, starts = [], []
    for day, life in enumerate(lives):
        own = []
        for hour, is_event in enumerate(life):
            start = HOUR - timedelta(days=9 - day, hours=9 - hour)
            starts += [start] * is_event
            own += both_halves(len(own) + 1, sum(life[:hour]), start) if is_event else [effort(len(own) + 1, start)]
        messages += rng.sample(own * 2, 2 * len(own))
    with closing(Office(tmp_path_factory.mktemp("hub"))) as office:
        office.take(*messages, *rng.sample(messages, len(messages)))
        assert [(event["at"], event["ended"]) for event in office.events()] == [
            (s.timestamp(), 1) for s in starts[::-1]
        ]
        assert office.total("listened_h") == sum(life.count(False) for life in lives)
        assert office.stations()[0]["reused_numbers"] > 0 or len(lives) == 1
        assert office.stations()[0]["reused_numbers"] == 0 or len(lives) > 1


def test_the_hub_says_that_numbers_were_reused_and_never_asks_for_another_calls_clip(hub, stations, page):
    for message in (numbered(1), numbered(1, start=DAWN + timedelta(days=1), label="chainsaw")):
        publish(stations, message)
    new, old = until(lambda: len(found := hub.events()) == 2 and found)
    assert (new["id"], new["label"], old["id"]) == ("s-1", "chainsaw", "s-1")
    assert [hub.get(f"events/{event['n']}/clip", "POST", {})["clip"] for event in (new, old)] == ["asked", CLIP_GONE]
    assert "older copy of its card" in hub.running.err
    page.goto(hub.url)
    page.locator("#stations li", has_text="put back from an old card").wait_for()


def test_the_lost_end_of_a_stream_and_whole_lost_streams_are_gaps(office, tmp_path):
    ends = [record_event(Journal(Storage(tmp_path, "pi"))) for _ in range(13)]
    journal = Journal(Storage(tmp_path, "pi"))
    sent = [Received(TOPIC, message.payload.encode(), False, 0, 1) for message in journal.waiting(TOPIC, 99)]
    office.take(sent[0], health(**vars(journal.counts())))
    assert office.stations()[0]["missing_messages"] == 20
    office.take(*sent[6:])
    assert office.rows("SELECT stream, first, last FROM gaps ORDER BY first") in [
        [(one.stream, 1, 2), (other.stream, 1, 2), (ends[0].stream, 2, 2)] for one, other in (ends[1:3], ends[2:0:-1])
    ]


def test_an_older_copy_neither_cuts_an_event_short_nor_counts_its_running_hour_twice(office):
    start, end = both_halves(1, 1, DAWN)
    part = {"period": "p", "end": HOUR + timedelta(minutes=20)}
    office.take(start, end, effort(3, HOUR, period="p"))
    for stream in "tu":
        office.take(
            start.as_interrupted().model_copy(update={"stream": stream}), effort(2, HOUR, 1200, stream=stream, **part)
        )
    office.take(
        effort(4, HOUR - timedelta(hours=1)), effort(4, HOUR - timedelta(hours=1), 60, end=HOUR - timedelta(minutes=59))
    )
    assert [json.loads(event["message"]).get("interrupted") for event in office.events()] == [None]
    assert (office.total("listened_h"), office.stations()[0]["reused_numbers"]) == (2, 0)


@settings(max_examples=60, derandomize=True)
@given(st.randoms(use_true_random=False))
def test_a_boots_true_offset_corrects_its_messages_in_any_order_and_no_others(tmp_path_factory, rng):
    unset = {"clock_synced": False, "boot": "b", "clock_offset": 50}
    stepped = unset | {"clock_offset": 50 + 600}
    true_offset, then = 50 + YEARS.total_seconds(), DAWN - YEARS
    early = [
        *both_halves(1, 1, then, **unset),
        *both_halves(3, 2, then + timedelta(seconds=660), **stepped),
        both_halves(5, 3, then + timedelta(seconds=120), **unset)[0],
        effort(6, HOUR - YEARS, period="p", **unset),
    ]
    messages = [
        *early * 2,
        *(message.corrected(true_offset) for message in rng.sample(early, 2)),
        both_halves(7, 3, DAWN + timedelta(seconds=120))[1],
        effort(9, DAWN, 0, end=DAWN, period="q", boot="b", clock_offset=true_offset),
        numbered(1, stream="t", id="t-1", start=then, **unset | {"boot": "another"}),
    ]
    with closing(Office(tmp_path_factory.mktemp("hub"))) as office:
        office.take(*rng.sample(messages, len(messages)))
        found = {event["id"]: (event["ended"], json.loads(event["message"])["start"]) for event in office.events()}
        assert (len(office.events()), office.stations()[0]["reused_numbers"]) == (4, 0)
        assert found == {f"s-{n}": (1, f"2027-01-02T05:4{n}:00.000Z") for n in (1, 2, 3)} | {
            "t-1": (0, "2024-04-07T05:41:00.000Z")
        }
        assert (office.total("calls_per_h"), office.total("listened_h")) == (3, 1)


def test_an_offset_that_makes_no_sense_spoils_nothing(office):
    unset = {"clock_synced": False, "boot": "b", "clock_offset": -9e10}
    office.take(numbered(1, **unset), numbered(2, boot="b", clock_offset=9e10), numbered(3, **unset))
    assert {event["id"]: event["synced"] for event in office.events()} == {"s-1": 0, "s-2": 1, "s-3": 0}


def test_a_period_ends_where_an_unset_clock_is_moved(tmp_path):
    journal = Journal(Storage(tmp_path, "pi"), "boot")
    log = EffortLog("ridge", journal, Tally(), lambda: MODELS)
    for steady_s, offset in [(0, 0), (100, 0), (101, 600), (200, 600)]:
        log.tick(Stamp(steady_s + offset, False, offset))
    log.close()
    journal.correct_clock(DAWN.timestamp())
    periods = [json.loads(message.payload) for message in journal.waiting("panthoot/ridge/effort", 9)]
    assert [(own["start"][14:19], own["end"][14:19]) for own in periods] == [("41:00", "42:40"), ("42:41", "44:20")]
