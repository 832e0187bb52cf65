"""The page stores the verdict that was meant, on what was shown."""

import re
import time
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.hub import Site
from tests.support.review import found, noise, write_results

expect.set_options(timeout=20_000)
FILE = "card/R1_20270102_060000.wav"


@pytest.fixture
def site(start):
    noise(FILE, 0, 300)
    write_results([found(FILE, 5 + n, 5.75 + n) for n in range(110)])
    return Site(start("review", "found.jsonl", "--port", 0, "--per-band", 200, "--unflagged", 1))


def stored(site):
    return [event["verdict"] for event in site.events("sampled=true&label=gibbon") if event["verdict"]]


def open_first(site, page, label="gibbon"):
    page.goto(site.url)
    page.select_option("[name=label]", label)
    expect(page.locator("#events .label", has_text="nothing found")).to_have_count(0)
    page.click("#events button")


def at(page, place):
    expect(page.locator("#review-place")).to_have_text(f"{place} of 110")
    expect(page.locator("#confirm")).to_be_enabled()


def test_what_is_typed_clicked_held_and_undone_is_what_is_stored(site, page):
    open_first(site, page)
    expect(page.locator("#review-facts")).to_contain_text(re.compile(r"R1 · 2027-01-02 06:0\d:\d\d"))
    page.fill("#heard", "argus")
    page.click("#confirm")
    at(page, 2)
    expect(page.locator("#said")).to_contain_text("Saved “argus” for R1")
    page.keyboard.type("lGibbon\n")
    at(page, 3)
    page.dblclick("#reject", delay=150)
    at(page, 4)
    page.keyboard.down("s")
    at(page, 5)
    page.keyboard.down("s")
    page.keyboard.up("s")
    page.keyboard.press("j")
    at(page, 6)
    assert stored(site) == ["argus", "gibbon", "background", "?"]

    page.keyboard.press("u")
    at(page, 4)
    page.keyboard.press("k")
    at(page, 3)
    page.keyboard.press("1")
    at(page, 4)
    assert stored(site) == ["argus", "gibbon", "argus"]
    page.keyboard.press("u")
    expect(page.locator("#review-verdict")).to_have_text("Saved: background")
    assert stored(site) == ["argus", "gibbon", "background"]

    page.click("#play")
    expect(page.locator("#sound")).to_have_js_property("paused", False)
    page.wait_for_function("() => sound.currentTime > 2.6")  # a seek before the sound has loaded proves nothing
    page.keyboard.press("Space")
    expect(page.locator("#sound")).to_have_js_property("paused", True)
    page.locator("#position").fill("5")
    page.wait_for_function("() => !sound.seeking && sound.readyState > 1 && sound.currentTime === 5")
    page.keyboard.press("j")
    at(page, 4)

    page.keyboard.press("Escape")
    page.locator("#events button").nth(99).click()
    page.keyboard.press("j")
    at(page, 101)


def test_a_missed_call_is_reported_with_its_box(site, page):
    (event,) = site.events("label=background")
    page.goto(site.url)
    page.dblclick("#older")
    expect(page.locator("#events li")).to_have_count(111)
    page.locator("#events button", has_text="nothing found").click()
    expect(page.locator("#review-title")).to_have_text("Any gibbon here?")
    expect(page.locator("#spectrogram .pitches")).to_contain_text("kHz")
    plot, mark = (page.locator(f"#spectrogram .{name}").bounding_box() for name in ("plot", "mark"))
    page.mouse.move(mark["x"], plot["y"] - 1 + plot["height"])
    page.mouse.down()
    page.mouse.move(mark["x"] + mark["width"] / 2, plot["y"] + plot["height"] / 2, steps=3)
    page.mouse.up()
    page.click("#confirm")
    expect(page.locator("#unflagged")).to_have_text("1 of 1 stretch in which nothing was found held a call.")
    box = {"start_s": event["start_s"], "end_s": event["start_s"] + 5, "low_hz": 0, "high_hz": 675}
    part = site.get(f"events/{event['n']}")["part"]
    assert part == {name: pytest.approx(value, abs=0.1 if name.endswith("_s") else 15) for name, value in box.items()}


def test_on_a_slow_or_broken_link_nothing_unseen_is_judged_and_nothing_unsaved_is_hidden(site, page):
    open_first(site, page)
    at(page, 1)
    held = []
    page.route("**/clip.jpg", lambda route: held.append(route))
    page.keyboard.press("j")
    expect(page.locator("#spectrogram")).to_have_text("Loading the picture…")
    time.sleep(0.5)
    page.keyboard.press("c")
    expect(page.locator("#said")).to_contain_text("had not been shown")
    page.unroute("**/clip.jpg")

    at(page, 2)
    page.route("**/verdict", lambda route: route.abort())
    page.keyboard.press("x")
    expect(page.locator("#failure")).to_contain_text("is NOT saved. Panthoot does not answer")
    expect(page.locator("#failure")).to_be_in_viewport()
    at(page, 2)
    assert stored(site) == []
    page.unroute("**/verdict")
    page.click("#retry")
    expect(page.locator("#review-verdict")).to_have_text("Saved: background")

    Path(FILE).rename("unplugged")
    page.keyboard.press("j")
    expect(page.locator("#spectrogram")).to_contain_text("Is its card or disk plugged in?")
    expect(page.locator("#confirm")).to_be_disabled()
    Path("unplugged").rename(FILE)
    page.click("#spectrogram button")
    at(page, 3)
    assert stored(site) == ["background"]


def test_sound_comes_in_ranges_and_a_box_must_lie_in_the_picture(site):
    path = f"/api/events/{site.events('label=gibbon')[0]['n']}"
    _, whole = site.request(f"{path}/clip.flac")
    for asked, part in (("0-1", whole[:2]), ("100-", whole[100:]), ("-7", whole[-7:]), ("5-99999999", whole[5:])):
        assert site.request(f"{path}/clip.flac", range=f"bytes={asked}") == (206, part)
    assert site.request(f"{path}/clip.flac", range=f"bytes={len(whole)}-")[0] == 416
    with urllib.request.urlopen(
        urllib.request.Request(f"{site.url}{path}/clip.flac", None, {"Range": "bytes=0-1"})
    ) as got:
        assert (got.headers["Content-Range"], got.headers["Accept-Ranges"]) == (f"bytes 0-1/{len(whole)}", "bytes")
    part = {"start_s": 280, "end_s": 290, "low_hz": 0, "high_hz": 900}
    assert site.request(f"{path}/verdict", "PUT", {"verdict": "gibbon", "part": part})[0] == 409
    assert site.request("/api/events/1/verdict", "PUT", {"verdict": "gibbon"})[0] == 404
