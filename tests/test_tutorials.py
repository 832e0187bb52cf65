"""Each tutorial is followed to its end, in a terminal and a browser, and must answer as its page shows.

`make check-tutorials` follows them word for word from fresh installs, and with TESTS_PICTURES=FOLDER takes their
pictures anew. Otherwise they get free ports, and train only briefly.
"""

import csv
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from panthoot_edge.demo.practice import recordings
from tests.support import peers
from tests.support.hub import Site
from tests.support.manual import ROOT, not_said, steps_of
from tests.support.processes import INSTALLED, free_port, lacking, until
from tests.support.search import QUICK

PICTURES = os.environ.get("TESTS_PICTURES")
expect.set_options(timeout=30_000)


@pytest.fixture
def follow(start, page, monkeypatch):
    """Runs a tutorial's commands, and yields after each with its name, and the site of one that serves a page."""
    page.set_viewport_size({"width": 1200, "height": 720})
    station = {}
    if not INSTALLED:
        for name, value in (QUICK | {"PANTHOOT_PORT": 0, "PANTHOOT_EMBEDDED_PORT": (port := free_port())}).items():
            monkeypatch.setenv(name, str(value))
        station = {"PANTHOOT_BROKER": f"mqtt://127.0.0.1:{port}"}

    def steps(name):
        for commands, shown in steps_of(ROOT / "docs" / name):
            for words in commands:
                running, site = start(*words, env=station if words[0] == "listen" else {}), None
                if words[0] in ("review", "hub"):
                    page.goto((site := Site(running)).url)
                else:
                    assert running.wait(600) == 0, running.err
            print(f"$ panthoot {' '.join(words)}\n{running.out}{running.err}")
            assert not_said(shown, running.out + running.err) == []
            yield words[0], site

    return steps


def picture(page, name):
    if PICTURES:
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=Path(PICTURES, name))


def holds_a_gibbon(calls, event):
    return any(
        box.label == "gibbon" and min(box.end_s, event["end_s"]) - max(box.start_s, event["start_s"]) > 1
        for box in calls[Path(event["file"]).name]
    )


def test_from_one_call_to_a_report(follow, page):
    calls = {Path(name).name: boxes for name, _, boxes in recordings()}
    for command, site in follow("start-calls.md"):
        if command == "review":
            for number in range(6):
                expect(page.locator(".card .stored")).to_have_text(["No verdict yet"] * 10)
                expect(page.locator(".card .yes[aria-disabled=false]")).to_have_count(10)
                for card, event in zip(page.locator(".card").all(), site.get("search/round")["events"], strict=True):
                    card.get_by_role("button", name="Yes" if holds_a_gibbon(calls, event) else "No", exact=True).click()
                until(lambda site=site, number=number: len(site.events()) == 10 * (number + 1))
                if number == 2:
                    picture(page, "review.png")
                page.get_by_role("button", name="Next ten").click()
            page.get_by_role("button", name="Train a model").click()
            expect(page.locator("#training-state")).to_contain_text("The model is ready.", timeout=1_200_000)
            with page.expect_download() as download:
                page.get_by_text("Download the model").click()
            download.value.save_as(download.value.suggested_filename)
            assert site.running.stop() == 0
    page.goto(Path("report/report.html").resolve().as_uri())
    picture(page, "report.png")
    by_hour = {int(row["hour"]): row["calls"] for row in rows_of("report/by-hour.csv") if row["effort_h"] != "NA"}
    assert int(by_hour[6]) > int(by_hour[9]) > int(by_hour[15])


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_from_no_data_to_a_closed_chainsaw_incident(follow, page):
    sites = dict(follow("start-chainsaws.md"))
    expect(page.locator("#threats")).to_contain_text("chainsaw", ignore_case=True)
    expect(page.locator("#by-hour .reading")).to_contain_text("too little for a rate")
    expect(page.locator("#events")).not_to_contain_text("going on")
    picture(page, "start-chainsaws.png")
    page.locator("#threats").get_by_role("button", name="I will take it").click()
    page.fill("#ranger", "A ranger")
    page.click("#take")
    page.get_by_label("It was real").check()
    page.click("#close-incident")
    until(lambda: [event["verdict"] for event in sites["hub"].events()] == ["chainsaw"])
    assert sites["hub"].running.stop() == 0


def test_from_birdnet_to_its_precision(follow, page):
    if not peers.BIRDNET.exists():
        lacking("BirdNET's weights are not there; `make setup` fetches them")
    for path in (peers.BIRDNET, peers.BIRDNET_LABELS):
        shutil.copy(path, path.name)
    site = dict(follow("start-model.md"))["review"]
    expect(page.locator(".card .no[aria-disabled=false]").first).to_be_visible()
    picture(page, "start-model.png")
    assert {event["site"] for event in site.events()} == {"East ridge", "River camp"}
    for card in page.locator(".card").all():
        card.get_by_role("button", name="No", exact=True).click()
    until(lambda: [event["verdict"] for event in site.events("verdict=reviewed")] == ["background"] * 10)
    assert site.running.stop() == 0
    assert "siren" in site.running.out
