"""`calibrate` in a browser, from the first alert to the model file."""

import time

from playwright.sync_api import expect

from panthoot_edge import load_model
from tests.support.cards import card
from tests.support.hub import Site


def test_alerts_are_judged_until_there_are_enough_and_then_the_thresholds_are_set(start, page):
    calls = card([0.9] * 11, [0.605, 0.705])
    process = start("calibrate", "bang.onnx", "card", "--out", "site.onnx", "--false-alerts-per-day", 50, "--port", 0)
    site = Site(process)
    page.goto(site.url)
    expect(page.locator("#train")).to_have_attribute("aria-disabled", "true")
    for count in (10, 3):
        expect(page.locator(".card .yes[aria-disabled=false]")).to_have_count(count, timeout=30_000)
        expect(page.locator(".card .stored")).to_have_text(["No verdict yet"] * count)
        for event in site.get("search/round")["events"]:
            time.sleep(0.42)
            page.keyboard.press("c" if event["start_s"] in calls else "x")
        expect(page.locator("#next-ten")).to_be_focused()
        page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_have_text("That is enough to set the thresholds.")
    page.click("#train")
    expect(page.locator("#model-summary")).to_contain_text("11 calls were confirmed", timeout=30_000)
    assert load_model("site.onnx").card.rules["bang"].threshold == 0.61
