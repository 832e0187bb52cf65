"""The manual is held to the code: its commands are run, and its lists are complete."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import jsonschema
import pytest

from panthoot_edge.archive.settings import ScanSettings
from panthoot_edge.cli.main import commands
from panthoot_edge.detect.model import STARTER
from panthoot_edge.protocol import messages
from panthoot_edge.protocol.schema import schema
from panthoot_edge.station.settings import StationSettings
from panthoot_export.settings import ExportSettings
from panthoot_hub.settings import HubSettings, WebSettings
from panthoot_hub.web.app import fleet_app, scan_app, search_app
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds
from tests.support.fleet import start_provisioned
from tests.support.hub import Site
from tests.support.manual import PAGES, ROOT, TUTORIALS, blocks, commands_in
from tests.support.processes import until
from tests.support.stations import FOREST, RATE, SCENE, lasting

SCHEMA = json.loads((ROOT / "docs/messages.schema.json").read_text())


def text_of(name):
    return (ROOT / "docs" / name).read_text()


def all_commands_in(page):
    """CI runs the lines with make and pip, and `scripts/check-install` the installer."""
    return commands_in("".join(blocks(page, "sh")))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files that the manual speaks of, in an empty folder, and settings that make training brief."""
    for number, site in enumerate(["ridge"] * 4 + ["river"] * 2):
        path = sounds.annotated(
            tmp_path / f"recordings/{site}_2027010{number + 1}_060000.wav",
            20,
            [("hoot", 3, 5), ("whistle", 12, 14)],
            number,
        )
        table = path.with_suffix(".Table.1.selections.txt")
        table.write_text(table.read_text().replace("hoot", "gibbon").replace("whistle", "argus"))
    for name in ("site-audio/a.wav", "noise/rain/a.wav", "unlabelled/a.wav"):
        sounds.write(tmp_path / name, sounds.noise(20))
    for name in ("archive/ridge_20270101_060000.wav", "dawn.wav"):
        sounds.write(tmp_path / name, SCENE, RATE)
    for name, value in {
        "EPOCHS": 1,
        "CROPS_PER_EPOCH": 4096,
        "COPIES": 1,
        "SVM_WINDOWS": 100,
        "PORT": 0,
        "TRUST_CLOCK": 1,
    }.items():
        monkeypatch.setenv(f"PANTHOOT_{name}", str(value))
    return tmp_path


@pytest.mark.parametrize(
    "page_file", [page for page in PAGES if page not in TUTORIALS and all_commands_in(page)], ids=lambda page: page.name
)
def test_the_commands_of_a_page_run_in_order(
    page_file, desk, cli, start, stopped_broker, subscribe, microphone, monkeypatch
):
    if page_file.name != "train.md":
        shutil.copy(STARTER, "gibbon.onnx")
    (desk / "stations.csv").write_text("".join(blocks(page_file, "csv")))
    if page_file.name != "fleet.md":
        monkeypatch.setenv("PANTHOOT_BROKER", stopped_broker.start().url)
    microphone.plug_in().play(sounds.write(desk / "forest.wav", lasting(FOREST, 120), RATE))
    for name, value in microphone.env.items() if page_file.name in ("station.md", "fleet.md") else ():
        monkeypatch.setenv(name, value)
    servers, site = [], None
    for words in all_commands_in(page_file):
        words = [word.replace("broker.example.org", f"127.0.0.1:{stopped_broker.port}") for word in words]
        words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
        if words[0] in ("listen", "watch", "hub", "review") and "dawn.wav" not in words:
            servers.append(server := start(*words))
            until(lambda server=server: re.search("listening to|connected to|the page is", server.err))
            site = Site(server).connected() if words[0] == "hub" else site
        elif words[0] in ("devices", "doctor"):  # PortAudio finds the microphone only in a new process
            assert (own := start(*words)).wait() == 0, own.out
        elif words[0] != "demo":  # it has tests of its own
            output = cli(*words).out
            (desk / (target or "unused")).write_text(output)
            if words[0] == "provision" and not stopped_broker.process:
                start_provisioned(stopped_broker, desk / "fleet")
    if site:
        assert until(lambda: site.events() or site.get("stations")["stations"])
    assert [server.stop() for server in servers] == [0] * len(servers)


def test_the_python_examples_run(desk):
    code = "\n".join(blocks(ROOT / "docs/python.md", "python"))
    assert "gibbon" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_every_command_setting_and_address_is_documented():
    assert [name for name in commands() if f"`panthoot {name}" not in text_of("commands.md")] == []
    names = {
        name
        for kind in (StationSettings, ScanSettings, TrainSettings, ExportSettings, HubSettings)
        for name in kind.model_fields
    }
    assert [name for name in names if f"`{name}`" not in text_of("settings.md")] == []
    apps = (
        fleet_app(Mock(settings=HubSettings())),
        scan_app(Mock(), Path("found.csv"), WebSettings()),
        search_app(Mock(examples=list, standing=lambda: Mock(band=(0, 1))), "project", WebSettings()),
    )
    assert [path for app in apps for path in app.openapi()["paths"] if f"{path}`" not in text_of("hub-api.md")] == []
    fields = {name for kind in messages.KINDS.values() for name in kind.model_fields}
    assert [name for name in fields if f"`{name}`" not in text_of("messages.md")] == []


def test_the_schema_is_the_codes_and_holds_for_real_and_documented_messages(cli, broker, inbox, scene):
    assert schema() == SCHEMA
    cli("listen", "starter", "--input", scene, "--broker", broker.url)
    until(lambda: b"offline" in inbox.payloads("status"))
    examples = {"Detection": list(map(json.loads, blocks(ROOT / "docs/messages.md", "json")))}
    for kind in ("Detection", "Effort", "Health"):
        for message in until(lambda kind=kind: inbox.json(kind.lower())) + examples.get(kind, []):
            jsonschema.validate(message, SCHEMA | {"anyOf": [{"$ref": f"#/$defs/{kind}"}]})


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page_file", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page_file):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page_file.read_text("utf-8")):
        target = page_file.parent / name if name else page_file
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []
