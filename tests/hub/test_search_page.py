"""From one example, through rounds of ten in the browser, to a model file."""

import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import expect

from panthoot_edge import load_model, scan
from tests.support import sounds
from tests.support.hub import Site
from tests.support.processes import free_port, is_listening, until
from tests.support.search import QUICK, small_project, truth

expect.set_options(timeout=30_000)


def by_mouse(page, answers):
    for place, is_call in enumerate(answers):
        if is_call:
            page.locator(".card .yes").nth(place).click()
    if not all(answers):
        expect(page.locator("#reject-rest")).to_have_text(
            f"No to {'the other' if any(answers) else 'all'} {answers.count(False)}"
        )
        page.click("#reject-rest")
    page.click("#next-ten")


def by_keyboard(page, answers):
    for is_call in answers:
        time.sleep(0.42)
        page.keyboard.press("c" if is_call else "x")
    expect(page.locator("#next-ten")).to_be_focused()
    page.keyboard.press("Enter")


def by_touch(page, answers):
    for card, is_call in zip(page.locator(".card").all(), answers, strict=True):
        card.locator(".yes" if is_call else ".no").tap()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.tap("#next-ten")


def test_a_calibration_has_the_rounds_without_a_word_of_examples_or_training(page, tmp_path, cleanup):
    project, _ = small_project(tmp_path)
    program = (
        "import sys, pathlib; from panthoot_edge.archive.search_loop import open_project; "
        "from panthoot_hub.cli import serve_rounds; loop = open_project(pathlib.Path(sys.argv[1])); "
        "offer = loop.next; loop.next = lambda count: [] if loop.verdicts() else offer(3); "
        f"serve_rounds(loop, 'apes.onnx', purpose='calibration', port={(port := free_port())}, host=None)"
    )
    cleanup(subprocess.Popen([sys.executable, "-c", program, project]).kill)
    until(lambda: is_listening(port))
    page.goto(f"http://127.0.0.1:{port}")
    expect(page.locator("#train")).to_have_text("Set the thresholds")
    expect(page.locator("#reject-rest")).to_have_text("No to all 3")
    assert not page.is_visible("#examples")
    page.click("#reject-rest")
    page.click("#next-ten")
    expect(page.locator("#grid-section")).to_be_hidden()
    page.click("#undo")
    expect(page.locator(".card")).to_have_count(3)


def test_two_rounds_each_by_mouse_keyboard_and_touch_end_in_a_model_that_finds_the_call(start, page, tmp_path):
    project, calls = small_project(tmp_path)
    site = Site(start("review", project, "--port", 0, env=QUICK))
    phone = page.context.browser.new_page(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    requests, given = [], {}
    for own, judge in ((page, by_mouse), (page, by_keyboard), (phone, by_touch)):
        own.on("request", lambda request: requests.append(request.url))
        own.goto(site.url)
        expect(own.locator("#examples img")).to_have_count(1)
        for _ in range(2):
            expect(own.locator(".card .stored")).to_have_text(["No verdict yet"] * 10)
            expect(own.locator(".card .yes[aria-disabled=false]")).to_have_count(10)
            asked = {event["n"]: event for event in site.get("search/round")["events"]}
            verdicts = {n: truth(calls, Path(e["file"]), e["start_s"], e["end_s"]) for n, e in asked.items()}
            judge(own, [verdict == "hoot" for verdict in verdicts.values()])
            expect(own.locator(f".card img[src*='/{next(iter(asked))}/']")).to_have_count(0)
            given |= verdicts
            assert {event["n"]: event["verdict"] for event in site.events()} == given, judge
    assert len(given) == 60

    page.reload()
    expect(page.locator(".card .yes[aria-disabled=false]")).to_have_count(10)
    expect(page.locator("#train")).to_have_attribute("aria-disabled", "false")
    page.press("#train", "Enter")
    expect(page.locator("#training")).to_be_visible()
    expect(page.locator("#training-state")).to_contain_text("The model is ready.", timeout=400_000)
    phone.reload()
    saved = []
    for own, press in ((page, page.click), (page, lambda link: page.press(link, "Enter")), (phone, phone.tap)):
        with own.expect_download() as download:
            press("#model")
        saved.append(Path(download.value.path()).read_bytes())
    assert (len(set(saved)), download.value.suggested_filename) == (1, "project.onnx")
    (tmp_path / "hoot.onnx").write_bytes(saved[0])
    dawn = sounds.write(tmp_path / "dawn.wav", sounds.recording(30, [("hoot", 12, 14)], seed=5))
    assert any(event.start_s < 14 and event.end_s > 12 for event in scan(load_model(tmp_path / "hoot.onnx"), dawn))
    assert all(url.startswith(site.url) for url in requests)

    # The download is data like any other, and a verdict after training shows that the model is behind.
    assert len(site.text("manifest.csv").splitlines()) == 61
    page.click(".card .maybe")
    expect(page.locator("#training-state")).to_contain_text("has not learnt from your latest verdicts")
