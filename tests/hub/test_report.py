import base64
import csv
import hashlib
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

from panthoot_edge import __version__
from panthoot_edge.audio.excerpt import EVENT_NOTE, flac_of
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_hub.report import plots
from panthoot_hub.store import events
from tests.support import sounds
from tests.support.hub import numbered
from tests.support.messages import effort, health
from tests.support.models import loudness_model
from tests.support.review import sitting

ROOT = Path(__file__).parents[2]
MARKUP = "=<img src=x onerror=alert(1)>"
ZONE = ("--timezone", "Asia/Kuching")


def table(name, **chosen):
    with Path("paper", name).open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if chosen.items() <= row.items()]


def histories(label="loud"):
    rows = table(f"occupancy-{label}.csv")
    return {row["site"]: " ".join(value for key, value in row.items() if key.startswith("y.")) for row in rows}


def methods():
    return re.search("<blockquote>(.*)</blockquote>", Path("paper/report.html").read_text())[1]


def record(name, *bangs_s, seconds=36, dead_from_s=None):
    samples = sounds.noise(seconds, int(hashlib.sha256(name.encode()).hexdigest()[:6], 16), level=0.002)
    samples[[round(at_s * sounds.RATE) for at_s in bangs_s]] = 0.5
    samples[(dead_from_s or seconds) * sounds.RATE :] = 0
    sounds.write(Path("archive", name), samples)


@pytest.fixture
def no_plots(monkeypatch):
    """They take most of a report's time, and one test draws them."""
    monkeypatch.setattr(plots, "against_effort", lambda *_: "")
    monkeypatch.setattr(plots, "histories", lambda *_: "")


@pytest.fixture
def scanned(cli):
    """Recorders on UTC in Borneo: 22:00 there is 06:00 of the next day. Each recording is 0.01 h."""
    model = loudness_model(1, 0.5, 8000, labels=("loud", "never"), gains=(10, 0))
    Path("loud.onnx").write_bytes(model.content)
    record("A_20260228_220000Z.wav", 5, 25)
    record("A_20260301_220000Z.wav")
    record("A_20260303_155942Z.wav", 30)  # over local midnight
    record("B_20260228_220000Z.wav", dead_from_s=18)
    record("B_20260303_220000Z.wav")

    def scan(*more):
        Path("found.csv").write_text(cli("scan", "loud.onnx", "archive", "--format", "csv", *more).out, "utf-8")

    scan(*ZONE)
    return scan


@pytest.fixture
def report(cli):
    return lambda *more, **options: cli("report", *more, "--out", "paper", **options).err


def test_a_scans_calls_stand_against_its_effort_in_local_time(scanned, report, no_plots, cli):
    report("found.csv", "archive")
    by_hour = {
        row["hour"]: (row["effort_h"], row["calls"], row["calls_per_hour"])
        for row in table("by-hour.csv", label="loud")
    }
    assert [by_hour[hour] for hour in ("0", "6", "7", "23")] == [
        ("0.005", "1", "200.0"),
        ("0.035", "2", "57.1429"),
        ("NA", "NA", "NA"),
        ("0.005", "0", "0.0"),
    ]
    assert [(row["site"], row["calls"]) for row in table("by-site.csv", label="loud")] == [("A", "3"), ("B", "0")]
    assert (histories(), histories("never")) == ({"A": "1 0 0 1", "B": "0 NA NA 0"}, {"A": "0 0 0 0", "B": "0 NA NA 0"})
    occupancy = cli("scan", "loud.onnx", "archive", "--format", "occupancy", *ZONE).out.splitlines()
    shared = ("site", "date", "label", "effort_h", "detections")
    assert {tuple(map(row.get, shared)) for row in table("by-site-and-day.csv")} == {
        tuple(map(row.get, shared)) for row in csv.DictReader(occupancy)
    }
    digest = hashlib.sha256(Path("loud.onnx").read_bytes()).hexdigest()
    for fact in (digest, "0.045 h of sound in 5 recordings from 2 sites", f"Panthoot {__version__}", "reached 0.5;"):
        assert fact in methods()

    report("found.csv", "archive", "--occasion-days", 3, "--least-effort-h", 0.006, "--label", "Loud")
    assert (histories(), Path("paper/occupancy-never.csv").exists()) == ({"A": "1 NA", "B": "NA 0"}, False)
    assert [row["effort.1"] for row in table("occupancy-loud.csv")] == ["0.025", "0.005"]
    assert [list(row.values()) for row in table("occasions.csv")][1] == ["2", "2026-03-04", "2026-03-04"]
    report("found.csv", "archive", "--first-day", "2026-03-02", "--last-day", "2026-03-03")
    assert histories() == {"A": "0 0"}


def test_without_the_archive_effort_is_unknown_and_not_that_of_the_files_with_calls(scanned, report, no_plots):
    for _ in range(2):
        assert "effort is unknown" in report("found.csv")
        (row,) = table("by-site.csv", label="loud")
        assert (row["calls"], row["effort_h"], row["calls_per_hour"]) == ("3", "NA", "NA")
        assert (list(Path("paper").glob("occupancy*")), table("by-hour.csv", hour="6")[0]["calls"]) == ([], "2")
        shutil.rmtree("archive", ignore_errors=True)


def test_verdicts_give_the_precision_and_follow_a_moved_archive(scanned, report, no_plots):
    with sitting("found.csv", "archive") as review:
        first, second, last = sorted(review.events(), key=lambda event: (event["file"], event["start_s"]))
        review.judge(first["n"], "loud", None)
        review.judge(last["n"], "background", None)
    Path("archive").rename("disk")
    report("found.csv", "disk")
    (plain,) = table("precision.csv", basis="all verdicts")
    assert [plain[name] for name in ("judged", "right", "precision", "low", "high")] == [
        "2",
        "1",
        "0.5",
        "0.095",
        "0.905",
    ]
    assert table("precision.csv", basis="random sample")[0]["precision"] == "0.5"
    assert histories()["A"] == "1 0 0 0"
    with sitting("found.csv", "disk") as review:
        review.give(second["start_s"], "never")
        review.give(last["start_s"], None)
    report("found.csv", "disk", "--confirmed-only")
    assert (histories()["A"], histories("never")["A"]) == ("1 0 0 NA", "1 0 0 0")


def test_deployments_give_the_sites_and_coordinates_stay_out_unless_asked_for(scanned, report, no_plots):
    Path("sites.csv").write_text(
        "recorder,site,from,to,latitude,longitude,timezone\n"
        "A,ridge,,2026-03-02,4.961,117.8,Asia/Kuching\nA,river,2026-03-03,,5,117.7,Asia/Kuching\nC,lost,,,,,\n"
    )
    assert "B_20260228_220000Z.wav fits no row" in report(
        "found.csv", "archive", "--deployments", "sites.csv", status=1
    )
    assert histories() == {"lost": "NA NA NA NA", "ridge": "1 0 NA NA", "river": "NA NA 0 1"}
    assert "fits no row" in Path("paper/report.html").read_text()
    assert not any("4.961" in path.read_text() for path in Path("paper").iterdir())
    for path in Path("archive").glob("B_*"):
        path.unlink()
    report("found.csv", "archive", "--deployments", "sites.csv", "--coordinates")
    assert table("occupancy-loud.csv", site="ridge")[0]["latitude"] == "4.961"
    scanned("--deployments", "sites.csv")
    assert "give the scan's table as --deployments" in report("found.csv", "archive", status=1)


def test_the_page_shows_its_plots_asks_for_nothing_and_keeps_names_as_text(scanned, report, page):
    Path("loud.onnx").write_bytes(loudness_model(1, 0.5, 8000, labels=(MARKUP,)).content)
    Path("sites.csv").write_text(f"recorder,site\nA,{MARKUP}\nB,$\\frac$\n")
    scanned("--deployments", "sites.csv")
    report("found.csv", "archive", "--deployments", "sites.csv", *ZONE, "--clips", 1)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(address := Path("paper/report.html").resolve().as_uri())
    assert page.locator("h2").first.inner_text() == MARKUP
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 500)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert [url for url in asked if not url.startswith("data:")] == [address]
    svg = base64.b64decode(page.locator("img").last.get_attribute("src").partition(",")[2]).decode()
    assert (">$\\frac$<" in svg, "<img" in svg) == (True, False)
    for link in page.locator("a:not([href^='#'])").all():
        assert Path("paper", link.inner_text()).is_file()
    for path in Path("paper").rglob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.read_text().splitlines()) for cell in row)
    assert table("detections.csv")[0]["site"] == f"'{MARKUP}"


def test_clips_keep_site_time_and_score_and_come_back_as_verdicts(scanned, cli):
    cli("data", "clips", "found.csv", "--out", "paper")
    first, *others = table("manifest.csv")
    assert (first["file"], len(others)) == ("A_20260301T060001+0800_loud_1.00.flac", 2)
    assert [first[name] for name in ("site", "local_time", "score", "threshold", "verdict")] == [
        *("A", "2026-03-01T06:00:04.500+08:00", "1.0", "0.5", "")
    ]
    with soundfile.SoundFile(f"paper/{first['file']}") as clip:
        assert clip.comment.startswith("site A; time 2026-03-01 06:00:04+08:00; score 1.000")
        assert float(first["start_s"]) <= clip.read().argmax() / clip.samplerate <= float(first["end_s"])
    assert "no row, box or folder has a label that is sure" in cli("data", "inspect", "paper", status=1).err
    Path("paper/manifest.csv").write_text(Path("paper/manifest.csv").read_text().replace("1.0,,A", "1.0,no,A", 1))
    assert re.search(r"^background +1 ", cli("data", "inspect", "paper").out, re.MULTILINE)


def test_a_hubs_store_counts_neither_shadows_nor_replays_nor_unset_clocks(office, report, no_plots):
    dawn = datetime(2026, 2, 28, 22, tzinfo=UTC)
    stricter = [ModelInUse(id="m", calibrated=True, thresholds={"gibbon": 0.95})]
    shadows = [ModelInUse(id="new", calibrated=False, thresholds={"gibbon": 0.4})]
    office.take(effort(1, dawn, 1800, shadows=shadows), effort(2, dawn + timedelta(days=2), models=stricter), health())
    kinds = [{}, {}, {"shadow": True, "model": "new"}, {"replay": True}, {"clock_synced": False}]
    office.take(*(numbered(seq, start=dawn + timedelta(minutes=seq), **own) for seq, own in enumerate(kinds, 3)))
    office.take(numbered(8, start=dawn + timedelta(days=2, minutes=1)), numbered(9, start=dawn + timedelta(days=3)))
    with office.store.writing() as database:
        for id, verdict in (("s-3", "gibbon"), ("s-5", "gibbon"), ("s-8", "background")):
            events.set_verdict(
                database, database.execute("SELECT * FROM events WHERE id = ?", (id,)).fetchone(), verdict
            )
        database.execute("UPDATE events SET clip = 'here' WHERE n = 1")
    office.store.clip_path(1).write_bytes(flac_of(sounds.noise(9)[:, None], 8000, 8000, note=f"{EVENT_NOTE}3"))
    Path("places.csv").write_text("name,timezone\nridge,Asia/Kuching\nsilent,Asia/Kuching\n")
    Path("hub.yaml").write_text("places: places.csv\n")

    said = report("hub", "--config", "hub.yaml", "--clips", 5)
    assert all(words in said for words in ("1 detection from stations whose clocks", "has not reached the hub"))
    assert histories("gibbon") == {"ridge": "1 NA 0 NA", "silent": "NA NA NA NA"}
    assert list(table("by-hour.csv", hour="6")[0].values())[2:] == ["1.5", "4", "1", "1", "3", "1.3333"]
    assert [(row["threshold"], row["shadow"]) for row in table("detections.csv")] == [
        *[("0.9", "0"), ("0.9", "0"), ("0.4", "1"), ("0.95", "0"), ("", "0")]
    ]
    assert [(row["model"], row["precision"]) for row in table("precision.csv")] == [("m", "0.5"), ("new", "1.0")]
    assert "gibbon was 0.9 or 0.95" in methods()
    assert [row["file"] for row in table("clips/manifest.csv")] == [
        "gibbon/ridge_20260301T060257+0800_gibbon_0.90.flac"
    ]

    Path("sites.csv").write_text("station,site,from,to\nridge,east,,2026-03-02\nridge,west,2026-03-03,2026-03-03\n")
    assert "ridge reported fits no row" in report("hub/hub.sqlite", "--deployments", "sites.csv", *ZONE, status=1)
    assert histories("gibbon") == {"east": "1 NA NA", "west": "NA NA 0"}
    office.take(effort(1, dawn, station="other"))
    assert "no row for other" in report("hub", "--deployments", "sites.csv", "--last-day", "2026-03-01", *ZONE)
    assert histories("gibbon") == {"east": "1 NA", "other": "0 NA", "west": "NA NA"}


def test_a_released_store_is_reported_on_whole_and_left_as_it_is(report, no_plots):
    Path("hub").mkdir()
    with closing(sqlite3.connect("hub/hub.sqlite")) as database:
        database.executescript((ROOT / "tests/formats/hub-1.sql").read_text())
        timed = database.execute("SELECT count(*) FROM events WHERE synced").fetchone()[0]
        (listened_s,) = database.execute("SELECT total(analysed_s) FROM effort WHERE synced").fetchone()
    before = Path("hub/hub.sqlite").read_bytes()
    report("hub")
    assert len(table("detections.csv")) == timed > 0
    assert sum(float(row["effort_h"]) for row in table("by-site.csv", label="gibbon")) == pytest.approx(
        listened_s / 3600
    )
    assert Path("hub/hub.sqlite").read_bytes() == before


def test_wrong_input_is_refused_and_no_other_file_is_overwritten(scanned, cli):
    shutil.copy("found.csv", "detections.csv")
    Path("empty.jsonl").touch()
    Path("junk").mkdir()
    Path("junk/hub.sqlite").write_bytes(bytes(np.arange(999, dtype=np.uint8)))
    for words, cause in [
        (("detections.csv", "--out", "."), "would overwrite detections.csv"),
        (("archive",), "no hub's state folder"),
        (("junk",), "cannot be read as a hub's store"),
        (("empty.jsonl", "archive"), "give --model"),
        (("found.csv", "--model", "guard"), "but these results are from"),
        (("found.csv", "archive", "--label", "lout"), "did you mean 'loud'"),
        (("found.csv", "archive", "--first-day", "2027-01-01"), "nothing to report in the chosen days"),
        (("found.csv", "--occasion-days", 0), "occasion_days"),
    ]:
        assert cause in cli("report", "--out", "paper", *words, status=1).err.splitlines()[-1]
    assert not Path("paper").exists()


@pytest.mark.parametrize("days", [1, 9])
def test_unmarked_takes_the_matrix_as_it_is(scanned, report, no_plots, days):
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(unmarked)"], capture_output=True).returncode:
        pytest.skip("Rscript with the package unmarked is not on the PATH; CI has no time to install them")
    Path("sites.csv").write_text(
        'recorder,site,latitude,longitude\nA,"Crête, haute",4.9,117\nB,=river,5,118\nC,lost,,\n'
    )
    report("found.csv", "archive", "--deployments", "sites.csv", "--coordinates", "--occasion-days", days, *ZONE)
    (manual,) = re.findall(r"```r\n(.*?)```", (ROOT / "docs/report.md").read_text(), re.DOTALL)
    shown = "cat('\\n', t(getY(frame)), '|', obsCovs(frame)$effort * 1000, '|', siteCovs(frame)$latitude)"
    said = subprocess.check_output([rscript, "-e", manual.replace("gibbon", "loud") + shown], text=True)
    assert "AIC" in said
    assert (
        said.splitlines()[-1].strip()
        == {
            1: "0 NA NA 0 1 0 0 1 NA NA NA NA | 5 NA NA 10 10 10 5 5 NA NA NA NA | 5 4.9 NA",
            9: "0 NA 1 NA NA NA | 15 NA 30 NA NA NA | 5 4.9 NA",
        }[days]
    )


def test_the_citation_is_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == __version__
