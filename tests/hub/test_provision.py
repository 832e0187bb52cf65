import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from panthoot_edge.common.settings import load_settings
from panthoot_edge.detect.model import STARTER
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.dialler import Dialler
from panthoot_edge.mqtt.link import Identity, Post
from panthoot_edge.station.settings import StationSettings
from panthoot_hub.provision import authority
from panthoot_hub.provision.provisioning import Secrets
from tests.support import sounds
from tests.support.fleet import login_of, start_provisioned
from tests.support.processes import linux_only, program, unix_only, until

TABLE = "name,model,latitude,longitude,schedule\nridge,gibbon.onnx,4.96,117.8,sunrise to sunset\nvallée,starter,,,\n"


@pytest.fixture
def fleet(cli, stopped_broker, tmp_path):
    shutil.copy(STARTER, "gibbon.onnx")
    (tmp_path / "stations.csv").write_text(TABLE, "utf-8")
    cli("provision", "stations.csv", "--broker", f"127.0.0.1:{stopped_broker.port}")
    return tmp_path / "fleet"


def findings(result):
    return {line.split()[1]: line.split()[0] for line in result.out.splitlines() if not line.startswith(" ")}


def test_a_provisioned_station_reaches_the_reader_and_no_other_stations_topics(
    cli, fleet, stopped_broker, subscribe, scene
):
    broker = start_provisioned(stopped_broker, fleet)
    reader, thief = (
        subscribe(broker, **login_of(fleet / name)) for name in ("watch/watch.yaml", "stations/ridge/station.yaml")
    )
    thief.publish("panthoot/vallée/detection", "{}")
    assert (
        "0 messages still wait"
        in cli("listen", "--config", fleet / "stations/vallée/station.yaml", "--input", scene).err
    )
    until(lambda: len(reader.detections()) == 8)
    assert {message["station"] for message in reader.detections()} == {"vallée"}
    assert thief.messages == []


def test_each_login_can_write_only_what_it_needs(fleet, stopped_broker):
    start_provisioned(stopped_broker, fleet)
    reports = ["detection", "status", "health", "effort", "check", "reply", "clip/e.part", "again/detection"]
    orders, cleared = ["resend", "commands"], ["command/1", "piece/1/0"]
    names, config = ["ridge", "vallée", "hub", "watch"], "homeassistant/binary_sensor/{}/a/config".format
    topics = [f"panthoot/{name}/{kind}" for name in names for kind in reports + orders + cleared]
    topics += [*map(config, names), "homeassistant/status", "homeassistant/switch/gate/config", "other"]

    def writable(path):
        username, password = login_of(path)["login"]
        login = {"username": username, "password": password, "ca_file": path.with_name("ca.crt")}
        link = Dialler(BrokerSettings(broker=f"mqtts://127.0.0.1:{stopped_broker.port}", **login)).open(Identity("a"))
        answers = {}
        posts = map(Post, topics)
        while not (link.send_from(posts, lambda post, reason: answers.update({post.topic: reason})) and link.is_idle):
            link.receive(1, print)
        link.hang_up(politely=True)
        return {name for name in topics if not answers[name].is_failure}

    assert writable(fleet / "watch/watch.yaml") == set()
    assert writable(fleet / "stations/ridge/station.yaml") == {config("ridge")} | {
        f"panthoot/ridge/{kind}" for kind in reports + cleared
    }
    assert writable(fleet / "hub/hub.yaml") == {
        f"panthoot/{name}/{kind}" for name in names if name != "hub" for kind in orders + cleared
    }


@unix_only
def test_coordinates_and_secrets_stay_where_they_belong(cli, fleet, stopped_broker, subscribe, scene):
    reader = subscribe(start_provisioned(stopped_broker, fleet), **login_of(fleet / "hub/hub.yaml"))
    log = cli("listen", "--config", config := fleet / "stations/ridge/station.yaml", "--input", scene).err
    until(lambda: b"offline" in reader.payloads("status"))
    assert not any(b"117.8" in message.payload for message in reader.messages)
    assert login_of(config)["login"][1] not in log + (fleet / "broker/passwords").read_text()
    assert all(
        path.stat().st_mode & 0o077 == 0 for path in (fleet, *(path for path in fleet.rglob("*") if path.is_file()))
    )
    assert not any(b"PRIVATE" in path.read_bytes() for path in config.parent.iterdir())


def test_running_again_keeps_credentials_and_a_revoked_station_stays_locked_out(
    cli, fleet, stopped_broker, subscribe, scene, tmp_path
):
    stolen = shutil.copytree(fleet / "stations/ridge", tmp_path / "stolen") / "station.yaml"
    before = login_of(kept := fleet / "stations/vallée/station.yaml"), (kept.parent / "ca.crt").read_text()
    cli("provision", "--revoke", "ridge")
    assert "ridge is revoked" in cli("provision", "stations.csv").err
    assert (login_of(kept), (kept.parent / "ca.crt").read_text()) == before
    subscribe(start_provisioned(stopped_broker, fleet), **login_of(fleet / "hub/hub.yaml"))
    assert "Not authorized" in cli("listen", "--config", stolen, "--input", scene, "--state-dir", "a").err
    assert "0 messages still wait" in cli("listen", "--config", kept, "--input", scene, "--state-dir", "b").err


def test_a_table_from_a_spreadsheet_gives_the_same_stations(cli, fleet, tmp_path):
    saved = "Our stations\r\n\r\n" + TABLE.replace(",", ";").replace("4.96;117.8", "4,96;117,8").replace(
        "name", "Name"
    ).replace("\n", "\r\n")
    before = load_settings(StationSettings, {}, path := fleet / "stations/ridge/station.yaml")
    (tmp_path / "saved.csv").write_bytes(f"{saved};;;;\r\n".encode("utf-16"))
    cli("provision", "saved.csv")
    assert load_settings(StationSettings, {}, path) == before
    assert before.latitude == 4.96


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,model\n../up,starter", "line 2: '../up' cannot be a station's name"),
        ("name,model\nHub,starter", "cannot be a station's name"),
        ("name,model\na,starter\nA,starter", "line 3: there is another station"),
        ("name\na", "no model"),
        ("name,model\na,gone.onnx", "line 2: gone.onnx: no such model"),
        ("name,model,lattitude\na,starter,1", "did you mean 'latitude'"),
        ("name,model,schedule\na,starter,dawn to dusk", "latitude and longitude"),
        ("name,model,urgent_labels\na,starter,saw", "did you mean 'chainsaw'"),
    ],
)
def test_a_mistake_in_the_table_is_named_and_nothing_is_written(refused, tmp_path, table, message):
    (tmp_path / "stations.csv").write_text(table)
    assert message in refused("provision", "stations.csv", "--broker", "127.0.0.1")
    assert not (tmp_path / "fleet").exists()


def test_doctor_passes_a_sound_station(start, fleet, stopped_broker, subscribe, microphone, scene):
    subscribe(start_provisioned(stopped_broker, fleet), **login_of(fleet / "watch/watch.yaml"))
    microphone.plug_in().play(scene)
    doctor = start(
        "doctor", "--config", fleet / "stations/ridge/station.yaml", env=microphone.env | {"PANTHOOT_TRUST_CLOCK": "1"}
    )
    assert doctor.wait() == 0
    assert findings(doctor) == {"model": "warning"} | dict.fromkeys(
        ["microphone", "speed", "clock", "disk", "broker"], "ok"
    )
    assert "panthoot calibrate" in doctor.out


@linux_only
def test_doctor_says_how_to_mend_each_fault(cli, stopped_broker, tmp_path):
    silent = sounds.write(tmp_path / "silent.wav", sounds.noise(4) * 0)
    result = cli(
        "doctor",
        "gone.onnx",
        "--input",
        silent,
        "--broker",
        stopped_broker.url,
        "--state-dir",
        "/proc/panthoot",
        status=1,
    )
    assert findings(result).items() >= dict.fromkeys(["model", "microphone", "disk", "broker"], "FAILED").items()
    assert result.out.count("to mend:") >= 4


def test_doctor_notices_a_wrong_name_and_a_broker_without_readers(cli, fleet, stopped_broker, scene):
    start_provisioned(stopped_broker, fleet)
    command = ["doctor", "--config", fleet / "stations/ridge/station.yaml", "--input", scene]
    assert "nobody seems to subscribe" in cli(*command).out
    assert "in the broker's ACL" in cli(*command, "--station", "other", status=1).out


def test_doctor_names_the_clock_when_it_breaks_tls(cli, fleet, stopped_broker, scene):
    keys = Secrets.model_validate_json((fleet / "secrets.json").read_text())
    certificate = authority.server_certificate(
        keys.authority_key, keys.server_key, "127.0.0.1", datetime.now(UTC) + timedelta(400)
    )
    (fleet / "broker/server.crt").write_text(certificate)
    start_provisioned(stopped_broker, fleet)
    assert (
        "to mend: the clock says"
        in cli("doctor", "--config", fleet / "stations/ridge/station.yaml", "--input", scene, status=1).out
    )


def test_the_fleets_own_certificates_hold_for_a_clock_in_1970(fleet):
    files = ["-CAfile", fleet / "hub/ca.crt", fleet / "broker/server.crt"]
    assert (
        subprocess.run(
            [program("openssl"), "verify", "-x509_strict", "-attime", "60", *files], capture_output=True
        ).returncode
        == 0
    )
