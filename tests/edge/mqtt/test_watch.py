import json

from tests.support.processes import until
from tests.support.stations import APES, ON_THE_HOUR

ALERT = {"v": 1, "station": "ridge", "stream": "abc", "seq": 1, "id": "abc-1", "phase": "start", "label": "gibbon"}
ALERT |= {"score": 0.9, "model": "m", "start": "2027-01-02T05:41:07.250Z", "end": None, "clock_synced": True}


def watching(start, broker, inbox, *arguments):
    inbox.publish("panthoot/ridge/status", "online", retain=True)
    watch = start("watch", "--broker", broker.url, *arguments)
    until(lambda: "online" in watch.out)
    return watch


def test_each_message_is_shown_once_and_bad_ones_are_skipped(start, broker, inbox):
    watch = watching(start, broker, inbox, "--json")
    forged, last = ALERT | {"station": "valley", "seq": 2}, ALERT | {"stream": "new", "from_the_future": 1}
    for payload in (json.dumps(ALERT), json.dumps(ALERT), "{", b"\xff", "[]", json.dumps(forged), json.dumps(last)):
        inbox.publish("panthoot/ridge/detection", payload)
    until(lambda: "new" in watch.out)
    assert watch.stop() == 0
    assert [json.loads(line) for line in watch.out.splitlines()] == [
        {"station": "ridge", "status": "online"},
        ALERT,
        last,
    ]
    assert "speaks for another station" in watch.err


def test_a_label_cannot_steer_the_terminal(start, broker, inbox):
    watch = watching(start, broker, inbox)
    inbox.publish("panthoot/ridge/detection", json.dumps(ALERT | {"label": "\x1b[2JChimpanzé\n"}))
    until(lambda: "ALERT" in watch.out)
    assert "ridge  ALERT \\x1b[2JChimpanzé\\n, score 0.90" in watch.out


def test_a_watch_that_has_ended_does_not_pass_for_a_subscriber(start, cli, broker, subscribe, scene):
    helper = subscribe(broker, topic="unrelated")
    assert watching(start, broker, helper).stop() == 0
    played = cli("listen", APES, "--input", scene, "--start-time", ON_THE_HOUR, "--broker", broker.url)
    assert "9 messages still wait" in played.err


def test_a_named_session_gets_what_came_while_it_was_away(start, broker, inbox):
    assert watching(start, broker, inbox, "--session", "ranger").stop() == 0
    inbox.publish("panthoot/ridge/detection", json.dumps(ALERT))
    watch = start("watch", "--broker", broker.url, "--session", "ranger")
    assert until(lambda: "ALERT gibbon" in watch.out)
