from benchmarks import links
from benchmarks.faults import storm


def test_no_event_is_lost_or_shown_twice_in_a_short_storm():
    result = storm(events=300, kills=5, restarts=3, cuts=6)
    assert result["events"] >= 300
    assert (result["lost"], result["twice"]) == (0, 0)


def test_on_a_slow_link_alerts_pass_a_clip_and_old_messages_and_all_arrive():
    result = links.slow_link(rate=30_000, clip_bytes=120_000, past=60, with_model=False, pause_s=0.2)
    assert result["alerts_before_clip"] >= 2
    assert (result["clip_is_whole"], result["reconnections"]) == (True, 0)


def test_every_program_keeps_to_a_small_brokers_limits():
    result = links.small_broker(at_once=3, packet_bytes=5000, clip_bytes=40_000, past=30, idle_s=0)
    assert 1 <= result["most_in_flight"] <= 3
    assert result["largest_packet"] <= 5000
    assert (result["clip_is_whole"], result["thrown_off"], result["withheld"] > 0) == (True, 0, True)


def test_a_provisioned_broker_that_is_killed_keeps_a_stolen_stations_alerts():
    assert links.killed_broker(kills=1, events=3) == {"events": 3, "lost_while_away": 0}


def test_what_a_killed_broker_forgot_comes_when_the_station_returns_and_so_does_its_command():
    assert links.killed_broker(saving="", kills=1, events=3) == {"events": 3, "lost_while_away": 3}
