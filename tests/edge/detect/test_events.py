from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import Event, Tracker, events_in
from panthoot_edge.features.band import HALF_SECONDS

RULE = Rule(average_s=1, threshold=0.7, release=0.5, hold_s=1)


def test_an_event_starts_with_its_sound_and_alerts_when_the_average_gets_there():
    assert events_in([0] * 8 + [1] * 8 + [0] * 20, "x", RULE, HALF_SECONDS) == [Event("x", 2, 4.25, 3, 1)]


def test_one_stray_window_is_averaged_away_unless_the_label_averages_briefly():
    scores = [0] * 8 + [1] + [0] * 20
    assert events_in(scores, "x", RULE, HALF_SECONDS) == []
    assert len(events_in(scores, "x", Rule(average_s=0.25, threshold=0.7), HALF_SECONDS)) == 1


def test_a_short_pause_or_a_weak_stretch_does_not_split_a_bout():
    assert len(events_in([1] * 8 + [0] * 4 + [1] * 8 + [0.4] * 100 + [1] * 8, "x", RULE, HALF_SECONDS)) == 1
    assert len(events_in([1] * 8 + [0] * 8 + [1] * 8, "x", RULE, HALF_SECONDS)) == 2


def test_the_end_is_reported_in_the_silence_and_not_with_the_next_call():
    changes = Tracker("x", RULE, HALF_SECONDS).follow([1] * 8 + [0] * 400, 0)
    assert [(time_s, event.end_s) for time_s, event in changes] == [(0.5, None), (3.25, 2.25)]


def test_an_hour_of_positives_is_an_alert_at_once_and_one_event():
    tracker = Tracker("x", RULE, HALF_SECONDS)
    assert [event.alert_s for _, event in tracker.follow([1] * 14400, 0)] == [1]
    assert [event.end_s for event in tracker.finish(3600)] == [3600]


def test_a_stream_shorter_than_the_averaging_is_judged_on_what_it_has():
    assert len(events_in([0.9], "x", RULE, HALF_SECONDS)) == 1
    assert events_in([0.9, 0, 0, 0, 0], "x", RULE, HALF_SECONDS) == []


@given(st.lists(st.sampled_from([0, 0.3, 0.8, 1]), max_size=200), st.integers(1, 12), st.integers(0, 8))
def test_events_are_in_order_and_never_overlap(scores, length, hold):
    events = events_in(scores, "x", Rule(average_s=length / 4, threshold=0.6, hold_s=hold / 4), HALF_SECONDS)
    assert all(0 <= event.start_s < min(event.alert_s, event.end_s) and event.score >= 0.6 for event in events)
    assert all(first.end_s <= second.start_s + 0.25 for first, second in pairwise(events))
