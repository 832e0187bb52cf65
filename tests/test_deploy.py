import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from panthoot_edge.common.settings import load_settings
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.settings import StationSettings
from tests.support.processes import program

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_shell_scripts_pass_shellcheck():
    assert run(program("shellcheck"), *DEPLOY.glob("*.sh"), *ROOT.glob("scripts/*"), ROOT / ".ci/run") == ""


@pytest.mark.parametrize("unit", sorted(path.name for path in DEPLOY.glob("*.service")))
def test_units_verify_and_are_hardened(tmp_path, unit):
    (copy := tmp_path / unit).write_text(
        (DEPLOY / unit).read_text().replace("/opt/panthoot/bin", str(Path(sys.executable).parent))
    )
    assert unit not in run(program("systemd-analyze"), "verify", copy)
    assert "OK" in run(program("systemd-analyze"), "security", "--offline=true", "--threshold=30", copy)


def test_a_microphone_is_allowed_even_if_its_driver_loads_after_the_station():
    """systemd looks a name up in /proc/devices once, at the start. A number needs no looking up."""
    allowed = re.findall(r"^DeviceAllow=(.*)", (DEPLOY / "panthoot.service").read_text(), re.MULTILINE)
    assert allowed == ["char-116 rw"]


def test_the_example_works_as_it_is_and_with_every_line_in_use(tmp_path):
    example = DEPLOY / "station.example.yaml"
    assert ActiveModels.load(load_settings(StationSettings, {}, example)).labels
    text = re.sub(
        r"^# (\w+: )", r"\1", example.read_text().replace("broker: mqtt://localhost:1883", ""), flags=re.MULTILINE
    )
    (tmp_path / "all.yaml").write_text(text)
    assert load_settings(StationSettings, {}, tmp_path / "all.yaml").schedule[1] == "16:00 to 19:00"


def test_the_compose_file_names_files_that_exist():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert all((ROOT / own["build"]["dockerfile"]).is_file() for own in services.values() if "build" in own)
    assert all(own["read_only"] for own in services.values())
