from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.archive.settings import ScanSettings
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import load_settings
from panthoot_edge.station.settings import StationSettings
from panthoot_export.settings import ExportSettings
from panthoot_hub.settings import HubSettings
from panthoot_trainer.settings import TrainSettings


def load(text, schema=StationSettings, encoding="utf-8", **flags):
    path = Path("site", "settings.yaml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return load_settings(schema, flags, path)


def test_flags_come_before_variables_and_those_before_the_file(monkeypatch):
    monkeypatch.setenv("PANTHOOT_STATION", "variable")
    monkeypatch.setenv("PANTHOOT_RATE", "16000")
    settings = load("station: file\nrate: 8000\nrealtime: yes", station="flag", rate=None)
    assert (settings.station, settings.rate, settings.realtime) == ("flag", 16000, True)


@pytest.mark.parametrize("name", ["no", "18:30", "007", "1e3", "2027-01-02", "'null'"])
def test_yaml_does_not_guess_at_text(name):
    assert load(f"station: {name}").station == name.strip("'")


def test_numbers_and_ranges_are_read_as_typed():
    settings = load("learning_rate: 1e-4\nband: 100:2500\nsnr_db: [-5, 15]", TrainSettings)
    assert (settings.learning_rate, settings.band, settings.snr_db) == (1e-4, (100, 2500), (-5, 15))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_like_a_clean_one(encoding):
    assert load("\r\nStation:\xa0Forêt\r\nState-Dir: kept\r\n", encoding=encoding) == load(
        "station: Forêt\nstate_dir: kept"
    )


def test_paths_in_a_file_are_relative_to_it():
    assert load("state_dir: kept").state_dir == Path("site/kept")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("brokr: x", "line 1: 'brokr' is not a setting; did you mean 'broker'"),
        ("rate: 1\nRate: 2", "line 2: rate is set twice"),
        ("rate: fast", "rate is 'fast'"),
        ("station: a/b", "cannot be part of a topic"),
        ("station: '#'", "cannot be part of a topic"),
        ("broker: http://x", "mqtt://HOST"),
        ("start_time: 2027-01-02T05:00", "with its zone"),
        ("timezone: Mars/Olympus", "not a time zone"),
        ("- a\n- b", "setting: value"),
        ("station: [", "not valid YAML at line 1"),
        ("station: " + "[" * 5000, "not valid YAML"),
        ("#" * 2_000_000, "larger than the 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_setting_is_named(text, message):
    with pytest.raises(PanthootError, match=message):
        load(text)


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("PANTHOOT_BROKR", "x")
    with pytest.raises(PanthootError, match="did you mean PANTHOOT_BROKER"):
        load("")


def test_what_is_set_for_a_station_breaks_no_other_command(monkeypatch):
    station = {"schedule": "05:00 to 09:00", "models": "starter", "timezone": "UTC", "station": "ridge"}
    for name, value in station.items():
        monkeypatch.setenv(f"PANTHOOT_{name.upper()}", value)
    Path("station.yaml").write_text("input: USB\nbroker: mqtt://localhost:1884\nschedule: [05:00 to 09:00]")
    monkeypatch.setenv("PANTHOOT_CONFIG", "station.yaml")
    assert load_settings(StationSettings, {}).schedule == ("05:00 to 09:00",)
    assert load_settings(TrainSettings, {}) == TrainSettings(timezone="UTC")
    assert load_settings(ScanSettings, {}) == ScanSettings(timezone="UTC")
    assert load_settings(ExportSettings, {}) == ExportSettings()
    assert load_settings(HubSettings, {}).broker == "mqtt://localhost:1884"


def test_nor_the_other_way_round_but_a_stations_own_mistake_still_shows(monkeypatch):
    for name, value in {"SCHEDULE": "plateau", "MODEL": "svm", "SCHEDULER": "tcp://127.0.0.1:8786"}.items():
        monkeypatch.setenv(f"PANTHOOT_{name}", value)
    assert (load("", TrainSettings).schedule, load("").schedule) == ("plateau", ())
    monkeypatch.setenv("PANTHOOT_SCHEDULE", "5 till 9")
    with pytest.raises(PanthootError, match="5 till 9"):
        load("")


@pytest.mark.parametrize(
    "text",
    [
        "broker: mqtt://me:hunter2@host:port",
        "input: [rtsp://me:hunter2@host]",
        "password=hunter2: x",
        *(f"username: me\npassword: {sign}hunter2" for sign in ("*", "&", "!", "!!", "%", "@", "'", "[", "{a: 1} ")),
        "password: [hunter2]",
    ],
)
def test_errors_keep_secrets(text):
    with pytest.raises(PanthootError) as error:
        load(text)
    assert "hunter2" not in str(error.value)


@given(st.lists(st.sampled_from([*StationSettings.model_fields, *":-[]{}'\"\n\t &*!#|>?,0\x00é", ": "]), max_size=14))
def test_any_text_gives_settings_or_one_clear_line(parts):
    try:
        result = repr(load("".join(parts)))
    except PanthootError as error:
        result = str(error)
    assert "\n" not in result
