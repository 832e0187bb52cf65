from benchmarks.faults import storm


def test_no_event_is_lost_or_shown_twice_in_a_short_storm():
    result = storm(events=300, kills=5, restarts=3, cuts=6)
    assert result["events"] >= 300
    assert (result["lost"], result["twice"]) == (0, 0)
