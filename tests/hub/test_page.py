import base64
import csv
import io
import json
import mimetypes
import shutil
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import anyio
import psutil
import pytest
from playwright.sync_api import expect

from panthoot_hub.web.answers import PageFiles
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds
from tests.support.hub import Site, numbered, publish
from tests.support.messages import health
from tests.support.processes import until
from tests.support.stations import APES, FOREST, GIBBON, RATE, Script, lasting, station

expect.set_options(timeout=20_000)


def test_from_a_call_to_the_page_its_clip_a_rejection_and_the_manifest(hub, broker, key, apes, page, tmp_path, cleanup):
    requests, done = [], threading.Event()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(hub.url)
    daemon = station(
        [apes],
        tmp_path,
        Script(FOREST, GIBBON, FOREST, done.wait),
        broker=broker.url,
        command_key=key.public,
        trust_clock=True,
    )
    (thread := threading.Thread(target=daemon.run)).start()
    cleanup(thread.join)
    cleanup(done.set)

    expect(page.locator("#stations li")).to_contain_text("listening")
    page.locator("#events button", has_text="gibbon").click()
    page.keyboard.press("a")
    expect(page.locator("#spectrogram img")).to_have_js_property("naturalWidth", 720)
    page.keyboard.press("Space")
    expect(page.locator("#sound")).to_have_js_property("paused", False)
    expect(page.locator("#reject")).to_be_enabled()
    page.keyboard.press("x")
    expect(page.locator("#events .verdict")).to_have_text("rejected")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.click("#manifest")
    zipfile.ZipFile(download.value.path()).extractall("verdicts")

    (example,) = load_dataset([tmp_path / "verdicts/manifest.csv"], TrainSettings()).examples
    assert (example.label, example.box.start_s, example.recording.recorder) == ("background", 3, "ridge")
    assert 6 < example.duration_s < 12
    (tmp_path / "here.csv").write_text(hub.text("manifest.csv"))
    assert load_dataset([tmp_path / "here.csv"], TrainSettings()).examples[0].box == example.box
    assert all(url.startswith((hub.url, "data:")) for url in requests)


def test_verdicts_without_clips_are_never_left_out_in_silence(open_hub, stations, page, cli, refused, tmp_path):
    hub = open_hub("--timezone", "Asia/Kuching")
    for seq in (1, 2, 3):
        publish(stations, numbered(seq))
    until(lambda: len(hub.events()) == 3)
    page.goto(hub.url)
    page.click("#events button")
    for place, choice in enumerate(("#reject", "#unsure"), 1):
        expect(page.locator("#review-place")).to_have_text(f"{place} of 3")
        page.click(choice)
    page.click("#close")
    expect(page.locator("#lacking")).to_contain_text("The sound of 2 of 2 verdicts is not here: 2 not asked for")
    page.click("#ask-all")
    expect(page.locator("#lacking")).to_contain_text("2 on the way")
    assert hub.get("events/1/verdict", "PUT", {"verdict": "GIBBON"})["verdict"] == "gibbon"
    assert [len(hub.events(f"verdict={kind}")) for kind in ("confirmed", "rejected", "unsure")] == [1, 1, 1]
    (day,) = csv.DictReader(io.StringIO(hub.text("occupancy.csv")))
    assert (day["detections"], day["confirmed"], day["rejected"], hub.get("about")["labels"]) == (
        "3",
        "1",
        "1",
        ["gibbon"],
    )

    (tmp_path / "verdicts.zip").write_bytes(hub.request("/api/manifest.zip")[1])
    report = cli("data", "inspect", sounds.class_folders(tmp_path / "data"), "verdicts.zip").out
    assert "3 verdicts have no audio, and are left out: the clip of ridge at" in report
    (tmp_path / "events.csv").write_text(hub.text("events.csv"))
    assert "lists alerts without their audio" in refused("data", "inspect", "events.csv")


def test_markup_and_formulas_stay_text_and_the_page_fits_a_phone(hub, stations, page):
    name, label = "=<b>x", "<img src=x onerror=document.title='owned'>" + "w" * 200
    publish(stations, health(station=name, listening=False, input="silent", problems=["<script>1/</script>"]))
    publish(stations, numbered(1, station=name, label=label))
    publish(stations, numbered(1, label="=HYPERLINK(1)"))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(hub.url)
    expect(page.locator("#events li")).to_have_count(2)
    expect(page.locator("#stations")).to_contain_text("<script>1/</script>")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.select_option("[name=station]", name)
    expect(page.locator("#events .label")).to_have_text([label])
    page.click("#events button")
    assert (page.title(), page.locator("main img, main b, dialog h2 *").count()) == ("Panthoot", 0)
    rows = list(csv.DictReader(io.StringIO(hub.text("events.csv"))))
    assert sorted((row["station"], row["label"][:3]) for row in rows) == [("'=<b>x", "<im"), ("ridge", "'=H")]


def test_a_page_on_another_site_can_neither_act_nor_read(hub, stations, page, cleanup):
    publish(stations, numbered(1))
    until(hub.events)
    other = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    cleanup(other.shutdown)
    page.goto(f"http://localhost:{other.server_address[1]}/")
    attempts = """async (hub) => (await Promise.allSettled([
        fetch(`${hub}/api/events/1/clip`, {method: "POST", mode: "no-cors", body: "{}"}),
        fetch(`${hub}/api/events/1/verdict`, {
            method: "PUT", headers: {"Content-Type": "application/json"}, body: '{"verdict": "x"}'}),
        fetch(`${hub}/api/events`).then((response) => response.json()),
    ])).map((result) => result.status)"""
    assert page.evaluate(attempts, hub.url)[1:] == ["rejected"] * 2
    verdict = ("/api/events/1/verdict", "PUT", {"verdict": "x"})
    assert hub.request(*verdict, origin="http://other.test")[0] == 403
    assert hub.request(*verdict, host="rebound.test")[0] == hub.request("/api/events", host="rebound.test")[0] == 403
    assert hub.request(*verdict, content_type="text/plain")[0] == 415
    assert [(event["verdict"], event["clip"]) for event in hub.events()] == [(None, None)]


def test_the_hub_is_on_loopback_and_any_other_address_needs_a_login(open_hub, refused):
    assert "PANTHOOT_WEB_PASSWORD" in refused("hub", "--host", "0.0.0.0")
    hub = open_hub()
    assert {c.laddr.ip for c in psutil.Process(hub.running.process.pid).net_connections() if c.status == "LISTEN"} == {
        "127.0.0.1"
    }


def test_with_a_login_nothing_is_served_without_it(start, broker):
    hub = Site(start("hub", "--broker", broker.url, "--port", 0, env={"PANTHOOT_WEB_PASSWORD": "long enough ü"}))
    wrong, right = (
        f"Basic {base64.b64encode(f'panthoot:{password}'.encode()).decode()}" for password in ("guess", "long enough ü")
    )
    for path in ("/", "/app.js", "/api/events", "/api/openapi.json"):
        assert [
            hub.request(path, **login)[0] for login in ({}, {"authorization": wrong}, {"authorization": right})
        ] == [401, 401, 200]


@pytest.fixture
def scanned(cli, scene, tmp_path):
    (folder := tmp_path / "card").mkdir()
    for day in (1, 3):
        shutil.copy(scene, folder / f"R1_2027010{day}_060000.wav")
    sounds.write(folder / "R2_20270101_235930.wav", lasting(FOREST, 60), RATE)
    (tmp_path / "found.jsonl").write_text(cli("scan", APES, "card", "--format", "jsonl").out)
    return "found.jsonl"


def test_review_samples_a_scan_and_its_verdicts_reach_precision_and_occupancy(start, cli, scanned, page, tmp_path):
    site = Site(start("review", scanned, "card", "--port", 0, "--per-band", 1, "--unflagged", 2))
    page.goto(site.url)
    sample = site.events("sampled=true")
    assert [event["label"] for event in sample].count("background") == 2 < len(sample) < 10
    page.locator("#events button").first.click()
    for number, event in enumerate(sample, 1):
        expect(page.locator("#spectrogram img")).to_have_attribute("src", f"api/events/{event['n']}/clip.jpg")
        expect(page.locator("#confirm")).to_be_enabled()
        if event["label"] == "gibbon":
            page.keyboard.type("largus\n")
        else:
            page.keyboard.press("x" if event["label"] == "background" else "c")
        until(lambda number=number: len(site.events("verdict=confirmed") + site.events("verdict=rejected")) == number)
    expect(page.locator("#unflagged")).to_have_text("0 of 2 stretches in which nothing was found held a call.")
    assert {row["label"]: row["precision"] for row in site.get("precision")["rows"]} == {
        "chainsaw": 1,
        "chimpanzee": 1,
        "gibbon": 0,
    }
    (tmp_path / "verdicts.csv").write_text(site.text("events.csv"))
    (tmp_path / "manifest.csv").write_text(site.text("manifest.csv"))
    assert len(load_dataset([tmp_path / "manifest.csv"], TrainSettings()).examples) >= len(sample)
    assert site.running.stop() == 0
    assert "chainsaw" in site.running.out

    table = cli("scan", APES, "card", "--format", "occupancy", "--verdicts", "verdicts.csv").out
    gibbons = [row for row in csv.DictReader(io.StringIO(table)) if row["label"] == "gibbon"]
    assert [(row["site"], row["date"][-1], row["effort_h"], row["detections"]) for row in gibbons] == [
        *(("R1", "1", "0.016667", "1"), ("R1", "2", "NA", "NA"), ("R1", "3", "0.016667", "1")),
        *(("R2", "1", "0.008333", "0"), ("R2", "2", "0.008333", "0"), ("R2", "3", "NA", "NA")),
    ]
    assert sum(row["rejected"] == "1" for row in gibbons) == 1
    assert len(Site(start("review", scanned, "--port", 0)).events("verdict=rejected")) == 1


def test_precision_weights_each_band_by_all_that_the_scan_found(start, scene, tmp_path):
    rows = [
        {"file": str(scene), "label": "x", "start_s": n / 2, "end_s": n, "score": 0.55 if n < 90 else 0.97}
        for n in range(100)
    ]
    (tmp_path / "found.jsonl").write_text("\n".join(map(json.dumps, rows)))
    site = Site(start("review", "found.jsonl", "--port", 0, "--per-band", 4, "--unflagged", 0))
    for place, event in enumerate(sorted(site.events("sampled=true"), key=lambda event: event["score"])):
        site.get(f"events/{event['n']}/verdict", "PUT", {"verdict": "x" if place >= 3 else "background"})
    low, high = site.get("precision")["rows"]
    assert (low["threshold"], low["precision"], high["threshold"], high["precision"]) == (0.5, 0.325, 0.95, 1)
    assert low["low"] < 0.15 < 0.7 < low["high"]


def test_the_web_demo_shows_simulated_stations(start):
    site = Site(start("demo", "--web", "--port", 0))
    states = lambda: sorted(own["state"] for own in site.get("stations")["stations"])  # noqa: E731
    until(lambda: states() == ["deaf", "listening", "listening", "offline"])
    assert site.get("activity")["by_hour"][6]["calls_per_h"] > 0
    assert site.running.stop() == 0


def test_the_page_runs_where_the_registry_calls_scripts_plain_text(monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    files, request = PageFiles(), {"type": "http", "method": "GET", "headers": [], "path": "/"}
    names = {path.suffix: path.name for path in files.directory.iterdir()}
    kinds = [anyio.run(files.get_response, name, request).headers["content-type"] for name in names.values()]
    assert {kind.partition(";")[0] for kind in kinds} == {"text/html", "text/javascript", "text/css", "image/svg+xml"}
