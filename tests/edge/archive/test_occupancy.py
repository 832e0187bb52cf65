import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.listening import Deafness
from panthoot_edge.audio.metadata import origin_of
from panthoot_edge.station.health.signal_check import SignalCheck
from tests.support import sounds
from tests.support.recorders import SERIAL, comment, guano, recorded, triggered
from tests.support.stations import APES


def efforts(result):
    """Seconds by site and day."""
    rows = [row for row in csv.DictReader(io.StringIO(result.out)) if row["label"] == "gibbon"]
    assert all((row["effort_h"] == "NA") == (row["detections"] == "NA") for row in rows)
    return {
        (r["site"], r["date"][5:]): None if r["effort_h"] == "NA" else round(float(r["effort_h"]) * 3600) for r in rows
    }


@pytest.fixture
def occupancy(cli):
    return lambda *more, **options: cli("scan", APES, "survey", "--format", "occupancy", *more, **options)


def sites_of(*names):
    paths = [Path("survey", f"{name}20260314_061500.wav") for name in names]
    return list(choose_sites({path: origin_of(path, guano="", comment="", artist="") for path in paths}).values())


@pytest.mark.parametrize(
    ("names", "sites"),
    [
        (["ridge/20260314_SURVEY/", "ridge/20260315_SURVEY/", "river/20260314_SURVEY/"], ["ridge", "ridge", "river"]),
        (["ridge/20260314_SURVEY/"], ["ridge"]),
        (["ridge/Data/", "river/Data/"], ["ridge", "river"]),
        (["ridge/2026/03/14/", "ridge/2026-03-01/", "river/2026/03/14/"], ["ridge", "ridge", "river"]),
        (["ridge_20260301/", "ridge_20260310/", "river_20260301/"], ["ridge", "ridge", "river"]),
        (["2001/", "2002/"], ["2001", "2002"]),
        (["east/A/", "east/B/", "west/A/"], ["east/A", "east/B", "west/A"]),
        (["ridge/S10_", "ridge/S11_", "river/S12_"], ["S10", "S11", "S12"]),
        (["ridge/REC_", "river/REC_", "river/S12_"], ["ridge", "river/REC", "S12"]),
        (["ridge/", "other/ridge_"], ["ridge", "ridge (2)"]),
    ],
)
def test_sites_get_the_names_that_a_person_would_give(names, sites):
    assert sites_of(*names) == sites


@given(
    st.sets(
        st.tuples(
            st.lists(st.sampled_from(["a", "b", "Data"]), max_size=3).map("/".join), st.sampled_from(["", "a_", "b_"])
        )
    )
)
def test_two_places_never_merge(places):
    assert len(set(sites_of(*(f"./{folder}/{prefix}" for folder, prefix in places)))) == len(places)


def test_one_recorder_that_moves_is_two_sites_and_the_choice_is_told(occupancy):
    for folder, day, position in (
        ("ridge", 14, "5.0"),
        ("river", 15, "5.1"),
        ("river", 16, "5.1001"),
        ("river", 17, "5.2"),
    ):
        notes = guano(f"Timestamp: 2026-03-{day}T06:15:00Z", f"Serial: {SERIAL}", f"Loc Position: {position} 117.7")
        recorded(Path(f"survey/{folder}/{day}.wav"), notes)
    result = occupancy()
    listened = [key for key, seconds in efforts(result).items() if seconds]
    assert [day for _, day in listened] == ["03-14", "03-15", "03-16", "03-17"]
    assert [site for site, _ in listened] == ["ridge", *[f"river/{SERIAL}"] * 2, f"river/{SERIAL} (2)"]
    assert "ridge (such as survey/ridge/14.wav)" in result.err


def test_a_dead_microphone_is_no_effort_and_a_triggered_recorders_quiet_is(occupancy):
    sounds.write(Path("survey/ridge/20260314_235950Z.wav"), np.r_[sounds.noise(8), np.zeros(22 * sounds.RATE)])
    sounds.write(Path("survey/ridge/20260316_060000Z.wav"), np.full(9 * sounds.RATE, 0.25))
    triggered(Path("survey/river/20260314_060000T.WAV"), [(1000, (sounds.noise(1.024) * 9999).astype("<i2"))], 8000)
    result = occupancy("--timezone", "UTC")
    assert [efforts(result)["ridge", f"03-{day}"] for day in (14, 15, 16)] == [8, None, None]
    assert efforts(result)["river", "03-14"] == 33
    assert "31 s without any signal" in result.err


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, np.nan, "sound", "loud", "one side"]), st.integers(1, 300)), min_size=1
    ),
    st.integers(1, 700),
)
def test_a_scan_and_a_station_agree_on_what_was_listened_to(parts, size):
    def stereo(kind, count):
        noise = np.random.default_rng(count).normal(size=(count, 2))
        made = {"sound": noise / 100, "loud": np.sign(noise), "one side": noise * [0, 1]}
        return made[kind] if kind in made else np.full((count, 2), kind)

    samples, deafness, check = (
        np.concatenate([stereo(*part) for part in parts], dtype=np.float32),
        Deafness(400),
        SignalCheck(),
    )
    for first in range(0, len(samples), size):
        deafness.hear(samples[first : first + size])
    blocks = [samples[first : first + 100] for first in range(0, len(samples), 100)]
    deaf_s = sum(len(block) / 400 for block in blocks if not check.usable(block, 400))
    assert sum(end_s - start_s for start_s, end_s in deafness.finish()) == pytest.approx(deaf_s)


def test_files_without_a_time_are_counted_in_one_line_and_the_rest_is_done(occupancy):
    for name in ("a", "b", "260314_061500", "20260314_061500Z"):
        recorded(Path(f"survey/ridge/{name}.wav"))
    result = occupancy(status=1)
    (line,) = [line for line in result.err.splitlines() if "no start time" in line]
    assert line.startswith("warning: 3 of 4 files have no start time. 1, such as survey/ridge/260314_061500.wav: ")
    assert "--date-order" in line
    assert "2, such as survey/ridge/a.wav: neither its name nor its metadata" in line
    assert efforts(result) == {("ridge", "03-14"): 1}


def test_copies_of_a_recording_are_named(occupancy):
    for suffix in ("wav", "flac"):
        sounds.write(Path(f"survey/20260314_061500Z.{suffix}"), sounds.noise(9))
    assert "1 recordings overlap another" in occupancy().err


def moth(day, hour):
    """In Kuching, 22:00 UTC is the next morning."""
    text = f"Recorded at {hour:02}:00:00 {day}/03/2026 (UTC) by AudioMoth {SERIAL}"
    return recorded(Path(f"survey/card/202603{day}_{hour:02}0000.WAV"), comment(text))


@pytest.mark.parametrize(
    "table",
    [
        f"recorder,site,from,to,timezone\n{SERIAL},ridge,2026-03-10,2026-03-14,Asia/Kuching\n"
        f"{SERIAL},river,2026-03-15,,Asia/Kuching\nother,lost,,,\n",
        f"Our survey\r\n\r\nSite;Recorder;From;To;Latitude;Longitude;Time zone\r\n"
        f"ridge;{SERIAL.lower()};10.03.2026;14.03.2026 00:00;4,96;117,69;+08:00\r\n"
        f"river;AudioMoth {SERIAL};15.03.2026;31.03.2026;4,97;117,7;UTC+8\r\nlost;other;;;;;\r\n",
        "folder\tsite\tstart date\tend date\ttz\nsurvey\\card\\\tridge\t3/10/2026\t3/15/2026 5:30 AM\tAsia/Kuching\n"
        "Card\triver\t3/15/2026 5:45 AM\t\tAsia/Kuching\nelsewhere\tlost\n",
    ],
    ids=["plain", "european", "folders"],
)
def test_a_deployments_table_says_what_stood_where_by_local_dates(occupancy, table):
    moth(13, 22), moth(14, 15), moth(14, 22)
    Path("places.csv").write_text(table)
    found = efforts(occupancy("--deployments", "places.csv"))
    assert {key: seconds for key, seconds in found.items() if seconds} == {("ridge", "03-14"): 2, ("river", "03-15"): 1}
    assert found["lost", "03-14"] is None


def test_a_deployment_gives_events_their_site_and_names_their_zone(cli, scene):
    Path("survey").mkdir()
    Path("survey/S1_20260314_061500.wav").write_bytes(scene.read_bytes())
    Path("places.csv").write_text("recorder,site,timezone\nS1,=ridge,Asia/Kuching\n")
    scan = ["scan", APES, "survey", "--deployments", "places.csv", "--format"]
    first = json.loads(cli(*scan, "jsonl").out.splitlines()[0])
    assert (first["site"], first["start"][:16]) == ("=ridge", "2026-03-13T22:15")
    assert ",'=ridge," in cli(*scan, "csv").out.splitlines()[1]


def test_names_of_a_site_that_look_alike_are_one_site(occupancy):
    moth(13, 6), moth(15, 6)
    rows = f"{SERIAL},East ridge,,2026-03-13\n{SERIAL},East\xa0 ridge,2026-03-14,\n"
    Path("places.csv").write_text(f"recorder,site,from,to\n{rows}", "utf-8")
    assert {site for site, _ in efforts(occupancy("--deployments", "places.csv"))} == {"East ridge"}


def test_a_recording_that_fits_no_row_or_two_is_named_and_left_out(occupancy):
    early, both, _ = moth(11, 6), moth(14, 6), moth(15, 6)
    stranger = recorded(Path("survey/S9_20260314_061500Z.wav"))
    Path("places.csv").write_text(
        f"recorder,site,from,to\n{SERIAL},ridge,2026-03-12,2026-03-14\n{SERIAL},river,2026-03-14,\n"
    )
    result = occupancy("--deployments", "places.csv", status=1)
    assert f"{early.as_posix()} fits no row of places.csv: it began on 2026-03-11" in result.err
    assert f"{both.as_posix()} fits the lines 2, 3" in result.err
    assert f"{stranger.as_posix()} fits no row of places.csv; add one for its recorder S9" in result.err
    assert efforts(result) == {("ridge", "03-15"): None, ("river", "03-15"): 1}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,place\nS1,ridge", "needs a header row with 'site'"),
        ("recorder,site\nS1,", "line 2: no site"),
        ("recorder,site,from\nS1,ridge,03/04/2026", "--date-order"),
        ("recorder,site,from\nS1,ridge,soon", "line 2: 'soon' is not a date"),
        ("recorder,site,from,to\nS1,ridge,2026-03-14,2026-03-01", "before it begins"),
        ("recorder,site,deployed\nS1,ridge,2026-03-14", "'deployed' looks like a time"),
        ("recorder,site,timezone\nS1,ridge,Borneo", "not a time zone"),
        ("recorder,site,latitude,longitude\nS1,ridge,117.7,4.9", "nowhere on Earth"),
    ],
)
def test_a_wrong_deployments_table_is_refused_before_anything_is_scanned(refused, table, message):
    moth(14, 6)
    Path("places.csv").write_text(table)
    assert message in refused("scan", APES, "survey", "--deployments", "places.csv")
