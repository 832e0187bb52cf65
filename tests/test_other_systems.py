"""What Windows and macOS do otherwise. Where this is another system, their way is imitated."""

import ast
import json
import os
import sqlite3
import subprocess
import sys
import unicodedata
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath, PureWindowsPath

import psutil
import pytest
import typer

from panthoot_edge.archive.shared_clips import as_file_name, new_folder
from panthoot_edge.cli.paths import with_paths_filled_in
from panthoot_edge.common import files
from panthoot_edge.common.database import open_read_only, sqlite_uri
from panthoot_edge.common.errors import PanthootError, needs_extra
from panthoot_edge.common.wildcards import as_typed
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.station.machine import sole_use
from panthoot_edge.tables.output import output_to
from tests.support import sounds
from tests.support.processes import IS_WINDOWS, linux_only

ROOT = Path(__file__).parents[1]


def files_of(result):
    return [Path(line.split(",")[0]).name for line in result.out.splitlines()[1:]]


def test_wildcards_and_the_home_folder_are_filled_in(cli, refused, tmp_path, monkeypatch):
    for name in ("b.WAV", "é.WAV", "a.WAV", "._a.WAV", "c.flac"):
        sounds.write(tmp_path / "Taï [2]" / name, sounds.noise(2))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert files_of(cli("predict", "starter", "Taï [2]/*.WAV")) == ["a.WAV", "b.WAV", "é.WAV"]
    assert files_of(cli("predict", "starter", "~/*/?.flac")) == ["c.flac"]
    cli("predict", "starter", "**/c.*", "--out", "~/what.csv")
    assert (tmp_path / "what.csv").exists()
    assert "*.WAV" in cli("scan", "starter", "*/*.WAV", "--out", "found.csv").err.splitlines()[-1]
    assert "no file or folder matches *.mp3" in refused("scan", "starter", "*.mp3")


def test_what_is_no_path_keeps_its_wildcards(tmp_path):
    for name in ("argus=x", "a=background", "data"):
        (tmp_path / name).touch()
    app, given = typer.Typer(), []

    @app.command()
    def train(context: typer.Context, data: list[Path], label_map: list[str] | None = None):
        given.extend([data, context.params["data"], label_map])

    with_paths_filled_in(app)(["da*", "--label-map", "argus=?", "--label-map", "*=background"], standalone_mode=False)
    assert given == [[Path("data")], [Path("data")], ["argus=?", "*=background"]]


def test_a_folder_that_the_tab_key_ended_with_a_backslash_is_found_or_explained(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert as_typed('.\\My card"') == ".\\My card"
    with pytest.raises(PanthootError, match=r"leave out the last \\ of \.\\My card\\$"):
        as_typed('.\\My card" --out found.csv')


@pytest.fixture
def in_excel(monkeypatch):
    """Holds a file open, so that others can read it and no more."""
    monkeypatch.setattr(files, "_PAUSES_S", (0, 0))

    @contextmanager
    def really(path):
        import _winapi

        share_reading = 1
        handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, share_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
        try:
            yield
        finally:
            _winapi.CloseHandle(handle)

    @contextmanager
    def imitated(path):
        replace, open_ = Path.replace, Path.open

        def refuse():
            raise PermissionError(13, "Permission denied", str(path))

        with monkeypatch.context() as patch:
            patch.setattr(files, "sys", type("sys", (), {"platform": "win32"}))
            patch.setattr(Path, "replace", lambda own, to: refuse() if to == path else replace(own, to))
            patch.setattr(
                Path,
                "open",
                lambda own, mode="r", *more, **named: (
                    refuse() if own == path and mode not in ("r", "rb") else open_(own, mode, *more, **named)
                ),
            )
            yield

    return really if IS_WINDOWS else imitated


def test_a_table_that_is_open_in_excel_is_named_before_the_work_and_loses_none_after(in_excel, refused, scene, cleanup):
    (out := Path("found.csv")).write_text(before := "file,prediction\na.wav,gibbon\n")
    with in_excel(out):
        assert "found.csv is open in another program, such as Excel" in refused("scan", "starter", scene, "--out", out)
        with pytest.raises(OSError, match=r"found\.csv is open"):
            files.write_durably(out, b"new")

    def open_it_meanwhile():
        with output_to(out) as table:
            table.write("a day's work\n")
            (held := in_excel(out)).__enter__()
            cleanup(held.__exit__, None, None, None)

    with pytest.raises(PanthootError, match=r"the new one is found_2\.csv"):
        open_it_meanwhile()
    assert {path.name: path.read_text() for path in Path().glob("*.csv")} == {
        "found.csv": before,
        "found_2.csv": "a day's work\n",
    }


def test_a_file_that_a_virus_scanner_holds_for_a_moment_is_replaced(in_excel, monkeypatch):
    (path := Path("state.json")).write_text("old")
    (held := in_excel(path)).__enter__()
    monkeypatch.setattr(files.time, "sleep", lambda _: held.__exit__(None, None, None))
    files.write_text(path, "new\n")
    assert path.read_bytes() == b"new\n"


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"C:\José #1\hub.sqlite"), "file:///C:/Jos%C3%A9%20%231/hub.sqlite"),
        (PureWindowsPath(r"\\server\share\hub.sqlite"), "file:////server/share/hub.sqlite"),
        (PurePosixPath("/media/card?/hub.sqlite"), "file:///media/card%3F/hub.sqlite"),
    ],
)
def test_sqlite_is_given_no_host(path, uri):
    assert sqlite_uri(path) == uri


def test_a_database_opens_under_an_odd_name(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "Taï 100% #1.sqlite")) as database:
        database.execute("PRAGMA user_version = 7")
    with closing(open_read_only(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (7,)


def test_labels_and_sites_give_names_that_windows_can_hold():
    texts = ["06:00", "AUX", "nul.1", "com1 .x", "LPT²", "Pan sp.", "condor", ""]
    assert list(map(as_file_name, texts)) == ["06_00", "AUX_", "nul_.1", "com1_ .x", "LPT²_", "Pan sp_", "condor", "_"]


def test_a_folder_that_finder_has_shown_is_still_empty(tmp_path):
    (tmp_path / ".DS_Store").touch()
    assert new_folder(tmp_path) == tmp_path


def test_workers_that_start_afresh_give_the_same_table_in_utf8(tmp_path, scene):
    samples = sounds.noise(1)
    for number in range(40):
        sounds.write(tmp_path / f"card/Taï {number}.wav", samples)
    (tmp_path / "card/鳥.wav").write_bytes(scene.read_bytes())
    code = (
        "import panthoot_edge.archive.executors as e, panthoot_edge.cli.main as m; e.START_METHOD = 'spawn'; m.main()"
    )
    command = [sys.executable, "-c", code, "scan", "starter", "card", "--format", "csv", "--workers"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    one, two = (subprocess.run([*command, count], capture_output=True, env=env, check=True) for count in "12")
    assert "鳥.wav" in one.stdout.decode()
    assert "Taï" in two.stderr.decode()
    assert (two.stdout, set(two.stderr.splitlines())) == (one.stdout, set(one.stderr.splitlines()))


def test_a_fleet_for_linux_stations_is_the_same_from_any_laptop(cli, refused, monkeypatch):
    Path("stations.csv").write_bytes("name,place,timezone\r\nRidge,Taï,Africa/Abidjan\r\n".encode("cp1252"))
    command = ["provision", "stations.csv", "--broker", "127.0.0.1", "--model", "starter"]
    assert cli(*command).err.strip().endswith("fleet/broker")
    texts = [path.read_bytes() for path in Path("fleet").rglob("*") if path.is_file() and path.suffix != ".onnx"]
    assert not any(b"\r" in text for text in texts)
    assert b"\\" not in Path("fleet/stations/Ridge/station.yaml").read_bytes()

    (hub := Path("fleet/hub/hub.yaml")).write_text(hub.read_text(), "utf-16")  # as PowerShell's >> leaves it
    Path("stations.csv").write_text("name\nridge\n")
    cli(*command, "--revoke", "Ridge")
    assert [path.name for path in Path("fleet/stations").iterdir()] == ["ridge"]

    Path("stations.csv").write_text("name\naux\n")
    monkeypatch.setattr("panthoot_hub.provision.roster.sys", type("sys", (), {"platform": "win32"}))
    assert "Windows cannot make a folder named 'aux'" in refused(*command)


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        (lambda folder: {"url": folder.as_uri(), "dir_info": {}}, 'pip install "{}[hub]"'),
        (lambda folder: {"url": (folder / "gone.whl").as_uri()}, 'pip install ".[hub]" in Panthoot\'s folder'),
        (
            lambda _: {"url": "https://example.org/p.git", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            'pip install "panthoot[hub] @ git+https://example.org/p.git@c0ffee"',
        ),
        (
            lambda _: {"url": "file:///copy", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            'pip install "panthoot[hub] @ git+file://localhost/copy@c0ffee"',
        ),
    ],
    ids=["folder", "deleted wheel", "git", "git on this disk"],
)
def test_a_missing_extra_is_fetched_from_where_panthoot_came(origin, command, tmp_path, monkeypatch):
    (info := tmp_path / "My downloads/panthoot-0.dist-info").mkdir(parents=True)
    (info / "direct_url.json").write_text(json.dumps(origin(info.parent)))
    monkeypatch.syspath_prepend(info.parent)
    with pytest.raises(PanthootError) as caught, needs_extra("hub"):
        raise ModuleNotFoundError(name="fastapi")
    assert str(caught.value).endswith(f"run {command.format(info.parent)}")


def test_a_missing_library_of_windows_is_named(refused, monkeypatch):
    def fail(_):
        raise ImportError("DLL load failed while importing onnxruntime_pybind11_state", name="onnxruntime")

    monkeypatch.setattr("panthoot_edge.detect.model.load_model", fail)
    assert "Visual C++ Redistributable" in refused("info", "starter")


@linux_only
def test_weights_that_were_read_leave_their_file_free_to_be_replaced(tmp_path):
    import torch

    from panthoot_trainer.fitting.checkpoint import read_tensors, write_tensors

    write_tensors(path := tmp_path / "checkpoint.safetensors", {"kept": torch.ones(4096)})
    tensors, _ = read_tensors(path)
    assert str(path) not in [mapped.path for mapped in psutil.Process().memory_maps()]
    assert tensors["kept"].sum() == 4096


def test_apples_gpu_is_used_only_when_asked_and_never_with_channels_last(monkeypatch):
    torch = pytest.importorskip("torch")
    from panthoot_trainer.fitting.loop import move_to, pick_device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [pick_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]
    layer = torch.nn.Conv2d(4, 4, 3).to(memory_format=torch.channels_last)
    monkeypatch.setattr(layer, "to", lambda _, **layout: torch.nn.Module.to(layer, **layout))
    move_to(torch.device("mps"), layer)
    assert layer.weight.is_contiguous()


def test_a_state_folder_has_one_user_at_a_time(tmp_path):
    with sole_use(tmp_path, "hub"), pytest.raises(PanthootError, match="another hub"), sole_use(tmp_path, "hub"):
        pass
    with sole_use(tmp_path, "hub"):
        pass


def test_a_zone_that_a_laptop_takes_in_any_case_is_known_to_a_station():
    assert zone_named("asia/kuching").utcoffset(datetime(2026, 3, 1, tzinfo=UTC)) == timedelta(hours=8)


def test_a_name_as_macos_stores_it_is_the_name_that_a_table_gives(cli):
    sounds.write(Path(unicodedata.normalize("NFD", "Taï/forêt.wav")), sounds.noise(3))
    Path("calls.csv").write_text("file,label\nTaï/forêt.wav,gibbon\n", "utf-8")
    assert "gibbon" in cli("data", "inspect", "calls.csv").out


def is_in_the_systems_encoding(call):
    name = getattr(call.func, "attr", None)
    named = {keyword.arg for keyword in call.keywords}
    if "encoding" in named:
        return False
    mode = call.args[0].value if call.args and isinstance(call.args[0], ast.Constant) else "b" * len(call.args)
    return (
        (name == "read_text" and not call.args)
        or (name == "write_text" and len(call.args) < 2)
        or (name == "open" and set(str(mode)) <= set("rwxat+"))
        or (name in ("run", "Popen", "check_output") and "text" in named)
    )


def test_no_text_is_read_or_written_in_the_systems_own_encoding():
    assert [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in ROOT.glob("*/panthoot_*/**/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and is_in_the_systems_encoding(node)
    ] == []
