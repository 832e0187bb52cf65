"""What a station sends besides new alerts, and that it never stands in their way."""

import gc
import json
import random
import time

import psutil
import pytest

from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt import connection, resending
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.dialler import Dialler
from panthoot_edge.mqtt.link import Identity
from panthoot_edge.mqtt.sender import Sender
from panthoot_edge.mqtt.upload import TRIES, Upload
from panthoot_edge.protocol.commands import SEND_AGAIN, SendAgain, SigningKey, verified
from panthoot_edge.protocol.pieces import Heading, piece_topic
from tests.support.messages import TOPIC, detection, record_event
from tests.support.network import Relay
from tests.support.processes import unix_only, until

CLIP = random.Random(0).randbytes(200_000)
KEY = SigningKey()


@pytest.fixture
def journal(tmp_path):
    storage = Storage(tmp_path / "state", "pi")
    storage.run(lambda database: database.execute("PRAGMA synchronous = OFF"))
    return Journal(storage)


@pytest.fixture
def relay(broker, cleanup):
    cleanup((relay := Relay(broker.port)).close)
    return relay


@pytest.fixture
def send(journal, relay, inbox, cleanup, monkeypatch):
    monkeypatch.setattr(connection.Backoff, "next_s", lambda _: 0.01)

    def begin():
        sender = Sender(BrokerSettings(broker=relay.url), "ridge", journal)
        sender.resender.verify = lambda payload: verified(payload, KEY.public, "ridge", SEND_AGAIN)
        sender.start()
        cleanup(sender.stop)
        until(lambda: inbox.payloads("status"))
        return sender

    return begin


@pytest.fixture
def upload(tmp_path):
    def begin(sender):
        (path := tmp_path / "clip.flac").write_bytes(CLIP)
        ends = []
        sender.upload(Upload(piece_topic("ridge", "e"), path, None, 0, lambda _: None, lambda *end: ends.append(end)))
        return ends

    return begin


def deliver(journal, events):
    for _ in range(events):
        record_event(journal)
    journal.delivered(journal.waiting(TOPIC, 2 * events))
    return journal.counts().stream


def ask(inbox, gaps, signed):
    payload = KEY.signed(SendAgain(station="ridge", gaps=gaps)) if signed else json.dumps({"gaps": gaps})
    inbox.publish("panthoot/ridge/resend", payload)


def resent(inbox):
    """Whether alone or a few at a time."""
    payloads = inbox.payloads("detection")
    return [(own["stream"], own["seq"]) for payload in payloads for own in map(json.loads, payload.splitlines())]


def assembled(inbox):
    clip = bytearray(len(CLIP))
    for heading, content in map(Heading.split, inbox.payloads("e.part")):
        clip[heading.offset : heading.offset + len(content)] = content
    return clip


def restart(broker, settings):
    broker.stop()
    broker.settings = f"allow_anonymous true\n{settings}"
    broker.start()


@pytest.mark.parametrize("backlog", [0, 200])
def test_what_is_ahead_of_an_alert_takes_under_five_seconds_at_2500_bytes_each(
    send, upload, journal, relay, inbox, backlog
):
    """The link is held still, so that all which the station will hand to it is there before the alert."""
    stream, sender = deliver(journal, 500), send()
    relay.hold()
    ask(inbox, [[stream, 1, 1000]], signed=True)
    upload(sender)
    for _ in range(backlog):
        record_event(journal)
    sender.wake()
    time.sleep(0.5)
    before = len(inbox.messages)
    journal.record(detection(label="chainsaw"))
    sender.alert(urgent=False)
    time.sleep(0.2)
    relay.release()
    until(lambda: assembled(inbox) == CLIP and journal.depth == 0)
    after = inbox.messages[before:]
    ahead = after[: 1 + next(place for place, message in enumerate(after) if b"chainsaw" in message.payload)]
    assert 3000 < sum(len(message.topic) + len(message.payload) + 10 for message in ahead) < 12_000


def test_a_clip_goes_on_where_the_link_broke(send, upload, relay, inbox):
    relay.rate = 100_000
    ends = upload(send())
    for cut in range(1, 6):
        until(lambda cut=cut: len(inbox.payloads("e.part")) >= 10 * cut)
        relay.cut()
    assert until(lambda: ends) == [(True, "the clip is sent")]
    until(lambda: assembled(inbox) == CLIP)
    assert sum(map(len, inbox.payloads("e.part"))) < 1.3 * len(CLIP)


def test_pieces_shrink_to_the_brokers_packets_and_a_message_that_is_too_large_holds_up_no_other(
    send, upload, journal, broker, subscribe
):
    restart(broker, "max_packet_size 700")
    inbox = subscribe(broker)
    journal.record(detection(label="ü" * 200, source="ü" * 200))
    record_event(journal)
    sender = send()
    upload(sender)
    until(lambda: assembled(inbox) == CLIP)
    assert ([message["seq"] for message in inbox.detections()], journal.depth, sender.attempts) == ([2, 3], 1, 0)


@pytest.mark.parametrize("why", ["nobody at base camp", "the connection broke"])
def test_a_clip_that_never_gets_through_is_given_up(send, upload, relay, inbox, why):
    sender = send()
    inbox.close()
    relay.breaks_at = 2000 if "broke" in why else None
    ((done, text),) = until(lambda ends=upload(sender): ends)  # noqa: B008
    assert (done, why in text, f"{TRIES} tries" in text) == (False, True, True)
    assert relay.bytes < 10_000 * TRIES


def test_a_signed_request_is_granted_in_full_newest_first_across_restarts(send, journal, inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(resending, "AT_ONCE", 5)
    older = deliver(journal, 40)
    journal.storage.close()
    journal.storage = Storage(tmp_path / "state", "pi")
    newer = deliver(journal, 10)
    send()
    ask(inbox, [[older, 1, 50], [newer, 3, 10**9], [older, 40, 80], ["unknown", 1, 9]], signed=True)
    expected = [*((newer, seq) for seq in range(20, 2, -1)), *((older, seq) for seq in range(80, 0, -1))]
    assert until(lambda: len(resent(inbox)) >= 98 and resent(inbox)) == expected
    assert {message.topic for message in inbox.messages if b'"phase"' in message.payload} == {
        "panthoot/ridge/again/detection"
    }


def test_under_an_older_acl_old_messages_go_on_their_own_topic(send, journal, broker, subscribe):
    rights = [f"topic write panthoot/ridge/{kind}" for kind in ("status", "detection", "resend")]
    (broker.folder / "acl").write_text("\n".join([*rights, "topic read #\n"]))
    restart(broker, f"acl_file {broker.folder}/acl\nmax_queued_messages 1000")
    inbox, stream = subscribe(broker), deliver(journal, 30)
    send()
    ask(inbox, [[stream, 1, 60]], signed=True)
    assert until(lambda: len(resent(inbox)) >= 60 and sorted(resent(inbox))) == [(stream, n) for n in range(1, 61)]


def test_unsigned_and_forged_requests_cost_little(send, journal, inbox, monkeypatch):
    monkeypatch.setattr(resending, "AT_ONCE", 5)
    monkeypatch.setattr(resending, "EVERY_S", 0)
    monkeypatch.setattr(resending, "A_DAY", 1)
    stream, sender = deliver(journal, 10), send()
    everything = SendAgain(station="ridge", gaps=[(stream, 1, 20)])
    for payload in (SigningKey().signed(everything), b"\xff", b"", KEY.signed(everything).replace(b"20]", b"19]")):
        inbox.publish("panthoot/ridge/resend", payload)
    for _ in range(3):
        ask(inbox, [[stream, 1, 20]], signed=False)
    until(lambda: len(resent(inbox)) >= 5)
    record_event(journal)
    sender.wake()
    until(lambda: (stream, 22) in resent(inbox))
    assert resent(inbox)[0] == (stream, 20)
    assert len(resent(inbox)) == 7


def test_what_a_killed_broker_had_not_saved_is_sent_again_unasked_and_only_once(
    send, journal, broker, subscribe, relay
):
    subscribe(broker, topic=TOPIC, session="ranger").close()
    restart(broker, "")
    sender = send()
    record_event(journal)
    sender.wake()
    until(lambda: journal.depth == 0)
    relay.up = False
    broker.kill()
    until(lambda: journal.depth == 2)
    broker.start()
    relay.up = True
    until(lambda: journal.depth == 0)
    ranger = subscribe(broker, topic=TOPIC, session="ranger")
    assert until(lambda: [message["seq"] for message in ranger.detections()] == [1, 2])
    relay.up, attempts = False, sender.attempts
    relay.cut()
    until(lambda: sender.attempts > attempts)
    assert journal.depth == 0


@unix_only
def test_a_link_takes_the_brokers_limits_and_leaves_no_socket_behind(broker):
    restart(broker, "max_keepalive 10\nmax_inflight_messages 7\nmax_packet_size 9000")
    dialler, before = Dialler(BrokerSettings(broker=broker.url)), psutil.Process().num_fds()
    gc.disable()
    try:
        for number in range(20):
            link = dialler.open(Identity("ridge"))
            assert (link.keepalive, link.most_in_flight, link.largest_packet) == (10, 7, 9000)
            link.hang_up(politely=bool(number % 2))
        del link
        until(lambda: psutil.Process().num_fds() <= before)
    finally:
        gc.enable()
