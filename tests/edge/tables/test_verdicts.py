import pytest

from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import Verdict, verdicts_for


def heard(events, *verdicts):
    return [verdict and verdict.heard for verdict in verdicts_for([Box(*event) for event in events], verdicts)]


def on(start_s, end_s, asked, verdict, drawn=None):
    return Verdict(Box(start_s, end_s, asked), verdict, drawn and Box(*drawn, verdict))


@pytest.mark.parametrize(
    ("verdict", "event", "expected"),
    [
        (on(10, 14, "gibbon", "gibbon"), (10.5, 15, "gibbon"), "gibbon"),
        (on(10, 14, "gibbon", "gibbon"), (0, 60, "gibbon"), "gibbon"),
        (on(10, 14, "gibbon", "gibbon"), (13.5, 20, "gibbon"), None),
        (on(10, 14, "gibbon", "background"), (9, 15, "Gibbon"), "background"),
        (on(10, 14, "gibbon", "background"), (0, 60, "gibbon"), None),
        (on(10, 14, "gibbon", "background"), (10, 14, "ape"), "background"),
        (on(10, 14, "gibbon", "argus"), (9, 15, "argus"), "argus"),
        (on(10, 14, "gibbon", "?"), (10, 15, "gibbon"), "?"),
        (on(10, 14, "gibbon", "?"), (10, 14, "argus"), None),
        (on(0, 25, "chainsaw", "chainsaw"), (10, 13, "chimpanzee"), None),
        (on(0, 600, "chainsaw", "background"), (300, 305, "chainsaw"), None),
        (on(0, 600, "chainsaw", "background"), (0.5, 500, "chainsaw"), "background"),
        (on(20, 30, "background", "background"), (22, 25, "gibbon"), "background"),
        (on(20, 30, "background", "gibbon", drawn=(21, 23)), (21, 24, "gibbon"), "gibbon"),
        (on(20, 30, "background", "gibbon", drawn=(21, 23)), (27, 30, "gibbon"), None),
    ],
)
def test_a_verdict_speaks_only_for_what_was_heard(verdict, event, expected):
    assert heard([event], verdict) == [expected]


def test_a_verdict_with_an_event_of_its_own_says_nothing_of_one_that_overlaps():
    events = [(10, 14, "chimpanzee"), (10, 15, "chainsaw")]
    assert heard(events, on(10.2, 14, "chimpanzee", "background")) == ["background", None]
    assert heard(events, on(10, 15, "chainsaw", "chainsaw")) == [None, "chainsaw"]


def test_the_later_of_two_verdicts_wins():
    assert heard([(10, 14, "x")], on(9, 14, "x", "x"), on(10, 15, "x", "background")) == ["background"]
