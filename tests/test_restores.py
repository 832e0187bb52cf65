from benchmarks.restores import late_clock, restored_hub, restored_station

NOTHING_WRONG = {"lost or mistimed": 0, "twice": 0, "seconds of effort wrong": 0}


def test_a_station_put_back_from_an_older_copy_loses_nothing():
    assert restored_station(restores=2, events=3) == {"events": 13} | NOTHING_WRONG


def test_a_hub_put_back_from_an_older_copy_gets_back_every_stream_since():
    assert restored_hub(restarts=2, events=3).items() >= ({"events": 9} | NOTHING_WRONG).items()


def test_what_was_sent_before_the_clock_was_set_is_right_to_a_second_and_counts():
    result = late_clock(unset_s=600, paced=False)
    assert result.pop("seconds off at most") < 1
    assert result == {"events": 62, "stored before the clock was set": 60, "in the charts": 62, "seconds listened": 620}
