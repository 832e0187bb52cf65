import logging
import socket
import subprocess
import threading
import time

import pytest

from panthoot_edge.common.logs import Throttle
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt import connection, dialler, sender
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.embedded import embedded_broker
from tests.support.broker import Inbox
from tests.support.certificates import make_certificates
from tests.support.messages import detection, record_event
from tests.support.network import Relay
from tests.support.processes import program, until


@pytest.fixture
def journal(tmp_path):
    return Journal(Storage(tmp_path / "state", "pi"))


@pytest.fixture
def send(journal, cleanup):
    def begin(url, journal=journal, **settings):
        thread = sender.Sender(BrokerSettings(broker=url, **settings), "ridge", journal)
        thread.start()
        cleanup(thread.stop)
        return thread

    return begin


def with_logins(broker, acl):
    (passwords := broker.folder / "passwords").write_text("ridge:s3cret/+#\nhub:hub\n")
    subprocess.run([program("mosquitto_passwd"), "-U", passwords], check=True, capture_output=True)
    (broker.folder / "acl").write_text(f"user hub\ntopic read panthoot/#\nuser ridge\n{acl}\n")
    broker.settings = f"password_file {passwords}\nacl_file {broker.folder}/acl"
    return broker.start()


def test_a_message_that_nobody_got_is_tried_again_until_somebody_does(send, journal, broker, subscribe):
    record_event(journal)
    thread = send(broker.url)
    until(lambda: "nobody subscribes" in (thread.refusal or ""))
    assert journal.depth == 2
    inbox = subscribe(broker)
    until(lambda: journal.depth == 0)
    assert until(lambda: [message["seq"] for message in inbox.detections()] == [1, 2])


def test_a_refused_login_is_named_and_nothing_is_lost(send, journal, stopped_broker):
    record_event(journal)
    thread = send(with_logins(stopped_broker, "").url, username="ridge", password="wrong")
    assert "Not authorized" in until(lambda: thread.problem)
    assert journal.depth == 2


def test_a_refused_topic_is_named_and_is_sent_once_it_is_allowed(send, journal, stopped_broker, subscribe):
    broker = with_logins(stopped_broker, "topic write panthoot/ridge/status")
    subscribe(broker, login=("hub", "hub"), session="hub")
    record_event(journal)
    thread = send(broker.url.replace("//", "//ridge:s3cret%2F%2B%23@"))
    assert "panthoot/ridge/detection (Not authorized)" in until(lambda: thread.refusal)
    assert "s3cret" not in thread.address
    assert journal.depth == 2
    broker.stop()
    with_logins(broker, "topic write panthoot/ridge/#")
    until(lambda: journal.depth == 0)


def test_tls_with_a_client_certificate(send, journal, stopped_broker, subscribe, tmp_path):
    stopped_broker.settings = make_certificates(tmp_path) + "require_certificate true\nuse_identity_as_username true"
    url, ca = stopped_broker.start().url.replace("mqtt", "mqtts"), tmp_path / "ca.crt"
    own = {"cert_file": tmp_path / "ridge.crt", "key_file": tmp_path / "ridge.key"}
    inbox = subscribe(stopped_broker, tls={"ca_certs": ca, "certfile": own["cert_file"], "keyfile": own["key_file"]})
    record_event(journal)
    for address, settings, cause in [
        (url, {"ca_file": tmp_path / "other.crt"} | own, "not trusted"),
        (url, own, "not trusted"),
        (url.replace("127.0.0.1", "localhost"), {"ca_file": ca} | own, "not trusted"),
        (url, {"ca_file": ca}, "certificate"),
        (stopped_broker.url, {}, "mqtts://"),
    ]:
        thread = send(address, **settings)
        assert cause in until(lambda: thread.problem)  # noqa: B023
        thread.stop()
    assert journal.depth == 2
    send(url, ca_file=ca, **own)
    until(lambda: len(inbox.detections()) == 2)


def test_a_broker_that_turns_mqtt_5_down_is_spoken_to_in_311(send, journal):
    with embedded_broker() as url:
        inbox = Inbox(int(url.rpartition(":")[2]))
        record_event(journal)
        thread = send(url)
        until(lambda: len(inbox.detections()) == 2)
        assert thread.protocol == "3.1.1"
        thread.stop()
        inbox.close()


def test_a_new_alert_overtakes_a_backlog(send, journal, broker, inbox):
    for _ in range(300):
        record_event(journal)
    journal.record(detection(label="chainsaw"))
    send(broker.url)
    until(lambda: len(inbox.detections()) == 601)
    assert inbox.detections()[0]["label"] == "chainsaw"
    assert len({message["seq"] for message in inbox.detections()}) == 601


def test_a_broker_that_stops_acknowledging_is_dialled_again(send, journal, broker, inbox, cleanup, monkeypatch):
    monkeypatch.setattr(sender, "ANSWER_S", 0.5)
    cleanup((relay := Relay(broker.port)).close)
    thread = send(relay.url)
    until(lambda: inbox.payloads("status"))
    relay.swallow()
    record_event(journal)
    thread.wake()
    until(lambda: len(inbox.detections()) == 2 and journal.depth == 0)


@pytest.mark.parametrize("answer", [None, b"", b"HTTP/1.1 400 Bad Request\r\n\r\n" * 9])
def test_a_broker_that_never_works_costs_no_threads_and_few_log_lines(send, journal, monkeypatch, cleanup, answer):
    monkeypatch.setattr(dialler, "CONNECT_S", 0.01)
    monkeypatch.setattr(dialler, "PROBE_AFTER_S", 0.01)
    monkeypatch.setattr(connection.Backoff, "next_s", lambda _: 0)
    monkeypatch.setattr(connection.log, "warning", lambda *line, **_: lines.append(line))
    server, held, lines = socket.create_server(("127.0.0.1", 0)), [], []

    def misbehave():
        for _ in range(30):
            held.append(server.accept()[0])
            if answer is not None:
                held[-1].sendall(answer)
                held[-1].close()

    (acceptor := threading.Thread(target=misbehave, daemon=True)).start()
    threads = threading.active_count()
    record_event(journal)
    send(f"mqtt://127.0.0.1:{server.getsockname()[1]}")
    acceptor.join(30)
    assert len(held) == 30
    assert threading.active_count() <= threads + 3
    assert 1 <= len(lines) <= 9
    assert journal.depth == 2


def test_waits_grow_and_differ():
    waits = [[backoff.next_s() for _ in range(10)] for backoff in (connection.Backoff(), connection.Backoff())]
    assert waits[0][0] <= 0.5 < 15 <= waits[0][-1] <= 30
    assert waits[0] != waits[1]


def test_a_flapping_fault_is_logged_a_few_times_an_hour(caplog, monkeypatch):
    throttle, now = Throttle(logging.getLogger("test")), time.monotonic()
    for second in range(7200):
        monkeypatch.setattr(time, "monotonic", lambda second=second: now + second)
        throttle.warning(("lost", "back")[second % 2])
    assert len(caplog.records) == 12


def test_cloned_cards_do_not_throw_each_other_off(send, journal, broker, inbox, tmp_path):
    first, second = send(broker.url), send(broker.url, Journal(Storage(tmp_path / "state", "another pi")))
    until(lambda: first.protocol and second.protocol)
    time.sleep(1)
    assert (first.attempts, second.attempts) == (0, 0)
