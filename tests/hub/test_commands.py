import json
import random
import time
from contextlib import closing
from pathlib import Path

import pytest
import soundfile

from panthoot_edge import Model
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.mqtt.link import Post
from panthoot_edge.protocol import commands
from panthoot_edge.protocol.commands import InstallModel, SendAgain, SetThreshold, SigningKey, digest, pieces_of
from panthoot_edge.station.pipeline import Pipeline
from panthoot_edge.station.remote import handler as orders
from panthoot_edge.station.remote import model_changes
from panthoot_hub.commands import commander
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import transfers
from panthoot_hub.store.database import Store
from tests.support import commanded
from tests.support.fleet import start_provisioned
from tests.support.network import Relay
from tests.support.processes import until
from tests.support.stations import APES, FOREST, GIBBON, RATE

listen, new_model, send_command = commanded.listen, commanded.new_model, commanded.fleet


@pytest.fixture
def fleet(send_command, monkeypatch):
    """Most of these tests do not wait for the station's first report."""
    monkeypatch.setattr(commander, "QUIET_S", 0)
    return lambda action, *more, **options: send_command(
        action, *more, *["--unseen"] * (action != "waiting"), **options
    )


def in_use(daemon):
    (model,) = daemon.models.in_use()
    return model.id, model.thresholds["gibbon"]


def send(inbox, messages):
    for name, payload in messages:
        inbox.publish(name, payload, retain=True)


def test_a_threshold_reaches_a_station_that_was_offline_and_lasts(fleet, listen, inbox, subscribe, broker):
    assert "waits at the broker" in fleet("threshold", "ridge", "gibbon", 0.6, "--wait", 0)
    daemon = listen()
    until(lambda: inbox.json("health") and inbox.json("health")[-1]["models"][0]["thresholds"]["gibbon"] == 0.6)
    assert "did you mean 'gibbon'" in fleet("threshold", "ridge", "gibon", 0.5, status=1)
    daemon.end()
    restarted = listen()
    until(lambda: restarted.source.samples)
    assert in_use(restarted)[1] == 0.6
    assert subscribe(broker, topic="panthoot/+/command/#").messages == []
    restarted.end()
    edited = listen(thresholds={"gibbon": 0.8})
    until(lambda: edited.source.samples)
    assert in_use(edited)[1] == 0.8


@pytest.mark.parametrize("pushed", [False, True])
def test_commands_to_a_station_with_the_first_starter_outlive_its_replacement(listen, apes, starter, tmp_path, pushed):
    orders = json.loads(
        (Path(__file__).parents[1] / "formats/orders-1.json").read_text().replace("9f2c41d0", "cc256611")
    )
    orders["chosen"]["models"] = [apes.id] if pushed else ["cc256611"]
    (tmp_path / "state/models").mkdir(parents=True)
    (tmp_path / f"state/models/{apes.id}.onnx").write_bytes(apes.content)
    (tmp_path / "state/orders.json").write_text(json.dumps(orders))
    daemon = listen(starter)
    until(lambda: daemon.source.samples)
    assert in_use(daemon) == ((apes if pushed else starter).id, 0.6)


def test_forged_damaged_misdirected_and_replayed_commands_change_nothing(listen, fleet, key, inbox):
    def threshold(value, **changes):
        return SetThreshold(**{"station": "ridge", "label": "gibbon", "threshold": value} | changes)

    daemon, ((name, genuine),) = listen(), key.messages(threshold(0.2))
    send(inbox, [(name, genuine)])
    until(lambda: in_use(daemon)[1] == 0.2)
    assert "the threshold is set" in fleet("threshold", "ridge", "gibbon", 0.7)
    daemon.end()

    daemon, fresh = listen(), next(key.messages(threshold(0.3)))[1]
    forged, others = (
        next(SigningKey().messages(threshold(0.4)))[1],
        next(key.messages(threshold(0.5, station="river")))[1],
    )
    bad = [
        genuine,
        forged,
        others,
        fresh.replace(b"0.3", b"0.1"),
        fresh[:-9],
        fresh.partition(b"\n")[2],
        b"\xff" * 10**6,
    ]
    send(inbox, [(f"panthoot/ridge/command/{number}", payload) for number, payload in enumerate(bad)])
    assert "the threshold is set" in fleet("threshold", "ridge", "chainsaw", 0.9)
    assert in_use(daemon)[1] == 0.7
    daemon.source.next.append(GIBBON)
    assert until(inbox.detections)[0]["label"] == "gibbon"


def test_a_station_without_a_key_obeys_nothing(listen, fleet, apes, inbox, monkeypatch):
    assert "no answer yet" in fleet("threshold", "ridge", "gibbon", 0.1, "--wait", 0)
    daemon = listen(command_key=None)
    until(lambda: inbox.json("health") and daemon.source.samples > 20 * RATE)
    monkeypatch.setattr(commander, "QUIET_S", 10)
    assert "obeys no command" in fleet("threshold", "ridge", "gibbon", 0.2, status=1)
    assert in_use(daemon)[1] == apes.card.rules["gibbon"].threshold


def test_a_clip_is_sent_when_it_is_complete_and_only_if_it_exists(listen, fleet, inbox):
    listen().source.next.append(GIBBON)
    fleet("clip", "ridge", until(inbox.detections)[0]["id"], "--out", "clip.flac")
    assert 10 < soundfile.info("clip.flac").duration < 17
    assert "no such clip" in fleet("clip", "ridge", "none-1", status=1)


def test_a_model_is_swapped_in_without_losing_audio_and_lasts(listen, fleet, inbox, new_model, apes, subscribe, broker):
    daemon = listen()
    assert f"model {new_model.id} is in use" in fleet("model", "ridge", new_model.name)
    daemon.source.next.append(GIBBON)
    assert until(inbox.detections)[0]["model"] == new_model.id
    daemon.end()
    efforts = until(lambda: b"offline" in inbox.payloads("status") and inbox.json("effort"))
    assert (efforts[0]["models"][0]["id"], efforts[-1]["models"][0]["id"]) == (apes.id, new_model.id)
    assert sum(effort["analysed_s"] for effort in efforts) == daemon.source.samples / RATE
    assert subscribe(broker, topic="panthoot/+/piece/#").messages == []
    restarted = listen()
    until(lambda: restarted.source.samples)
    assert in_use(restarted)[0] == new_model.id


def test_a_download_resumes_with_the_pieces_that_it_lacks(listen, key, inbox, new_model, tmp_path):
    pieces = pieces_of(new_model.content)
    *parts, command = key.messages(InstallModel(station="ridge", pieces=list(map(digest, pieces))), pieces)
    send(inbox, [*parts[:2], command])
    daemon = listen()
    until(lambda: len(list(tmp_path.glob("state/incoming/[0-9a-f]*"))) == 2)
    daemon.end()
    send(inbox, [*((name, b"") for name, _ in parts[:2]), *parts[2:]])
    daemon = listen()
    until(lambda: in_use(daemon)[0] == new_model.id)


@pytest.mark.parametrize("fault", ["damaged", "not an ONNX model", "private_labels"])
def test_a_bad_model_changes_nothing_and_the_station_goes_on(listen, key, inbox, new_model, apes, fault):
    content = {
        "damaged": new_model.content,
        "private_labels": new_model.content.replace(b'"chimpanzee"', b'"chimpanzoo"'),
    }
    pieces = pieces_of(content.get(fault, b"junk"))
    command = InstallModel(station="ridge", pieces=list(map(digest, pieces)), drop=["chimpanzee"])
    daemon = listen(private_labels=["chimpanzee"])
    send(inbox, key.messages(command, [piece[::-1] for piece in pieces] if fault == "damaged" else pieces))
    (reply,) = until(lambda: inbox.json("reply"))
    assert (reply["done"], fault in reply["text"]) == (False, True)
    daemon.source.next.append(GIBBON)
    assert until(inbox.detections)[0]["model"] == apes.id


@pytest.mark.parametrize(
    ("action", "failure", "answer"),
    [
        ("model", lambda scores: 1 / 0, "rolled back"),
        ("model", lambda scores: scores * float("nan"), "rolled back"),
        ("shadow", lambda scores: 1 / 0, "left the shadow"),
    ],
)
def test_a_model_that_fails_on_trial_is_rolled_back(
    listen, fleet, inbox, new_model, apes, monkeypatch, action, failure, answer
):
    score, failures = Model.score, {}
    monkeypatch.setattr(Model, "score", lambda model, windows: failures.get(model.id, abs)(score(model, windows)))
    daemon = listen()
    fleet(action, "ridge", new_model.name)
    failures[new_model.id] = failure
    until(lambda: inbox.json("reply") and answer in inbox.json("reply")[-1]["text"])
    daemon.source.next.append(GIBBON)
    assert until(inbox.detections)[0]["model"] == apes.id


@pytest.mark.parametrize("trial_s", [600, 0])
def test_a_crash_brings_the_old_model_back_only_during_the_trial(
    listen, fleet, new_model, apes, monkeypatch, tmp_path, trial_s
):
    monkeypatch.setattr(model_changes, "TRIAL_S", trial_s)
    monkeypatch.setattr(model_changes.ModelChanges, "stop", lambda _: None)
    daemon = listen()
    fleet("model", "ridge", new_model.name)
    until(lambda: trial_s or json.loads((tmp_path / "state/orders.json").read_text())["fallback"] is None)
    daemon.end()
    restarted = listen()
    until(lambda: restarted.source.samples)
    assert in_use(restarted)[0] == (apes if trial_s else new_model).id


def test_a_provisioned_fleet_takes_commands_through_its_own_acl(start, cli, stopped_broker, new_model, tmp_path, scene):
    (tmp_path / "stations.csv").write_text(f"name,model\nridge,{APES}\n")
    cli("provision", "stations.csv", "--broker", f"127.0.0.1:{stopped_broker.port}")
    start_provisioned(stopped_broker, tmp_path / "fleet")
    soundfile.write("forest.wav", list(FOREST) * 12, RATE)
    daemon = start(
        "listen",
        "--config",
        "fleet/stations/ridge/station.yaml",
        "--input",
        "forest.wav",
        "--realtime",
        env={"PANTHOOT_HOME_ASSISTANT": "1"},
    )
    assert "is in use" in cli("fleet", "model", "ridge", new_model.name, "--config", "fleet/hub/hub.yaml").out
    assert "refused" not in daemon.err


def test_a_model_that_waits_for_a_quiet_moment_outlasts_a_stop(listen, fleet, inbox, new_model, monkeypatch, broker):
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "is_quiet", False)
        patch.setattr(model_changes, "QUIET_WAIT_S", 10**9)
        daemon = listen()
        assert "no answer yet" in fleet("model", "ridge", new_model.name, "--wait", 0)
        until(lambda: (daemon.settings.state_dir / f"models/{new_model.id}.onnx").exists())
        daemon.end()
    assert inbox.json("reply") == []
    send(inbox, [(message.topic, b"") for message in list(inbox.messages) if message.topic.split("/")[-1].isdecimal()])
    daemon = listen()
    assert until(lambda: inbox.json("reply"))[0]["text"].startswith(f"model {new_model.id} is in use")
    assert in_use(daemon)[0] == new_model.id


def test_a_model_that_takes_the_station_down_is_given_up(listen, fleet, inbox, new_model, apes, monkeypatch):
    loadings = []
    monkeypatch.setattr(orders, "share_of_a_core", lambda _: loadings.append(1) or 1 / 0)
    fleet("model", "ridge", new_model.name, "--wait", 0)
    for times in range(1, orders.LOADINGS + 1):
        daemon = listen()
        until(lambda times=times: len(loadings) == times)
        daemon.end()
    daemon = listen()
    assert "went down 3 times" in until(lambda: inbox.json("reply"))[0]["text"]
    assert (in_use(daemon)[0], len(loadings)) == (apes.id, orders.LOADINGS)


def test_a_clip_goes_on_after_a_restart_and_fleet_fetches_only_the_rest(
    listen, fleet, inbox, broker, tmp_path, cleanup
):
    cleanup((relay := Relay(broker.port, 60_000)).close)
    (tmp_path / "state/clips").mkdir(parents=True)
    (tmp_path / "state/clips/e.flac").write_bytes(flac := random.Random(0).randbytes(200_000))
    fleet("clip", "ridge", "e", "--wait", 0)
    daemon = listen(broker=relay.url, keep_speech=True)
    until(lambda: len(inbox.payloads("e.part")) > 25)
    daemon.end()
    relay.rate = None
    daemon = listen(broker=relay.url, keep_speech=True)
    until(lambda: inbox.json("reply"))
    assert len(flac) < sum(map(len, inbox.payloads("e.part"))) < 1.3 * len(flac)

    with closing(Store(HubSettings().state_dir)) as store, store.writing() as database:
        for payload in inbox.payloads("e.part")[:-3]:
            transfers.add_piece(database, "ridge", "e", payload, time.time())
    inbox.messages.clear()
    fleet("clip", "ridge", "e")
    assert (tmp_path / "e.flac").read_bytes() == flac
    assert len(inbox.payloads("e.part")) <= 3


def test_commands_are_kept_until_they_are_answered_or_withdrawn(listen, fleet, broker, subscribe, new_model):
    for stations, label, value in (("ridge,typo", "gibbon", 0.3), ("ridge", "gibbon", 0.6), ("ridge", "chainsaw", 0.7)):
        fleet("threshold", stations, label, value, "--wait", 0)
    fleet("model", "typo", new_model.name, "--wait", 0)
    broker.kill()
    inbox = subscribe(broker.start())
    assert fleet("waiting", "--wait", 0).count("no answer yet") == 4
    assert fleet("waiting", "--withdraw", "typo", "--wait", 0).count("withdrawn") == 2
    daemon = listen()
    until(lambda: len({reply["number"] for reply in inbox.json("reply")}) == 2)
    assert in_use(daemon)[1] == 0.6
    until(lambda: len({own.topic for own in inbox.messages if "ridge/command/" in own.topic and not own.payload}) == 2)
    # Base camp did not hear those answers, so the station gives them again.
    assert fleet("waiting", "--wait", 30).count("the threshold is set") == 2
    assert fleet("waiting") == "No command waits for an answer.\n"
    late = subscribe(broker, topic="panthoot/typo/#")
    assert until(lambda: [message.payload for message in late.messages]) == [b"[]"]


def test_the_hub_gives_a_killed_broker_the_model_again(listen, fleet, broker, open_hub, new_model):
    open_hub()
    fleet("model", "ridge", new_model.name, "--wait", 0)
    broker.kill()
    broker.start()
    daemon = listen()
    until(lambda: daemon.source.samples and in_use(daemon)[0] == new_model.id)


def test_a_signed_request_for_old_messages_cannot_be_replayed(listen, key, inbox):
    daemon = listen()
    daemon.source.next.append(GIBBON)
    stream = until(lambda: inbox.detections("end"))[0]["stream"]
    requests = [key.signed(SendAgain(station="ridge", gaps=[(stream, seq, seq)])) for seq in (2, 1)]
    inbox.publish("panthoot/ridge/resend", requests[0])
    until(lambda: inbox.payloads("again/detection"))
    daemon.end()
    listen()
    until(lambda: inbox.payloads("status").count(b"online") == 2)
    for payload in requests:
        inbox.publish("panthoot/ridge/resend", payload)
    assert until(lambda: inbox.json("again/detection")[1])["seq"] == 1


@pytest.mark.parametrize(("size", "largest_packet"), [(200_000, 2**28), (200_000, 5000), (10**7, 2**17)])
def test_a_models_pieces_and_its_command_fit_the_broker(size, largest_packet):
    pieces = pieces_of(bytes(size), largest_packet)
    command = InstallModel(station="é" * 64, pieces=list(map(digest, pieces)), replaces="12345678")
    assert max(Post(*message).size for message in SigningKey().messages(command, pieces)) <= largest_packet
    assert sum(map(len, pieces)) == size
    assert len(pieces[0]) <= max(4500, size / 800)
    with pytest.raises(PanthootError, match="raise the broker's limit"):
        pieces_of(bytes(size), 2000)


def test_the_largest_model_still_fits_one_command():
    assert len(pieces_of(bytes(10**8))) <= commands.MOST_PIECES
    ((_, payload),) = SigningKey().messages(InstallModel(station="x" * 64, pieces=["0" * 64] * commands.MOST_PIECES))
    assert len(payload) < commands.LIMIT_BYTES
