import os
from contextlib import ExitStack
from dataclasses import dataclass

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from panthoot_edge.cli.main import run
from panthoot_edge.demo.chain import write_scene
from panthoot_edge.detect.model import load_model
from tests.support import sounds
from tests.support.broker import Inbox, Mosquitto
from tests.support.microphone import VirtualMicrophone
from tests.support.processes import DATA, Running, program, with_slashes
from tests.support.stations import APES

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PANTHOOT_") and name != "PANTHOOT_DATA"]:
        monkeypatch.delenv(name)
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / f".{name}"))
    if "HF_HOME" not in os.environ:
        monkeypatch.setenv("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real recordings are not in {DATA}; set PANTHOOT_DATA")
    return DATA


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and fails unless it ends with the expected status."""

    def invoke(*arguments, status=0):
        capfd.readouterr()
        result = Result(run([str(argument) for argument in arguments]), *map(with_slashes, capfd.readouterr()))
        assert result.status == status, result.err
        return result

    return invoke


@pytest.fixture
def refused(cli):
    """Runs a command that must fail with one line, and gives that line."""

    def invoke(*arguments, status=1):
        (line,) = cli(*arguments, status=status).err.splitlines()
        assert line.startswith("error: ")
        return line

    return invoke


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def start(tmp_path, cleanup):
    def launch(*arguments, **options):
        running = Running(tmp_path, *arguments, **options)
        cleanup(running.kill)
        return running

    return launch


@pytest.fixture
def stopped_broker(tmp_path, cleanup):
    cleanup((broker := Mosquitto(tmp_path / "broker")).stop)
    return broker


@pytest.fixture
def broker(stopped_broker):
    return stopped_broker.start()


@pytest.fixture
def subscribe(cleanup):
    def connect(broker, **options):
        cleanup((inbox := Inbox(broker.port, **options)).close)
        return inbox

    return connect


@pytest.fixture
def inbox(broker, subscribe):
    return subscribe(broker)


@pytest.fixture
def microphone(cleanup):
    cleanup((device := VirtualMicrophone()).close)
    return device


@pytest.fixture(scope="session")
def starter():
    return load_model("starter")


@pytest.fixture(scope="session")
def apes():
    return load_model(APES)


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """A minute with a chimpanzee, a gibbon, and a chimpanzee over a chainsaw."""
    return write_scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives a folder with `data`, `run` and `model.onnx` for a kind of model, trained once for all test processes."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    schedules = {
        "tiny": ["--epochs", "2", "--crops-per-epoch", "4096"],
        "cnn10": ["--epochs", "1", "--crops-per-epoch", "320"],
    }

    def get(kind):
        folder = root / f"trained-{kind}"
        with FileLock(f"{folder}.lock"):
            if not (folder / "model.onnx").exists():
                data, out = str(sounds.class_folders(folder / "data")), str(folder / "run")
                assert (
                    run(["train", data, "--out", out, "--model", kind, "--band", "200:2500", *schedules.get(kind, [])])
                    == 0
                )
                assert run(["export", out, "--out", str(folder / "model.onnx")]) == 0
        return folder

    return get


@pytest.fixture
def page():
    """A page in headless Chromium. Any error in its scripts fails the test."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert errors == []
