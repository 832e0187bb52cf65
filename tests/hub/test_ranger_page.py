"""The hub's page, as a ranger uses it."""

import csv
import json
import re
import signal
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from panthoot_edge.protocol.messages import ModelInUse
from tests.support.hub import Phone, numbered, publish
from tests.support.messages import effort, health
from tests.support.processes import unix_only, until
from tests.support.stations import CHAINSAW, FOREST, Script, in_background, station

expect.set_options(timeout=20_000)
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
RIDGE = "<i>Upper Segama</i> east ridge"
PARK = {
    "type": "Feature",
    "properties": {"name": "<b>Segama</b> river"},
    "geometry": {"type": "LineString", "coordinates": [[117.76, 4.93], [117.77, 4.99], [117.84, 5.0]]},
}


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_from_a_chainsaw_at_two_stations_to_one_incident_one_notice_one_event_and_its_closing(
    size, open_hub, broker, key, apes, earthranger, page, tmp_path, cleanup
):
    Path("sites.csv").write_text(
        f"station,site,lat,lon,timezone\nridge,{RIDGE},4.96,117.8,Asia/Kuching\nspur,=Spur,4.97,117.8,\n"
    )
    Path("park.geojson").write_text(json.dumps(PARK))
    routes = [{"url": (phone := Phone()).url, "labels": ["chainsaw"]}, {"url": earthranger.url}]
    Path("hub.yaml").write_text(json.dumps({"deployments": "sites.csv", "map": ["park.geojson"], "notify": routes}))
    hub, requests, done = open_hub("--config", "hub.yaml"), [], threading.Event()
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size(size)
    page.goto(hub.url)
    expect(page.locator("#no-threats")).to_be_in_viewport()

    start = ago(seconds=30)
    for name, later_s, gain in (("ridge", 0, 0.25), ("spur", 4, 1)):
        own = {"broker": broker.url, "command_key": key.public, "start_time": start + timedelta(seconds=later_s)}
        sound = Script(*(part * gain for part in (FOREST, CHAINSAW, FOREST, FOREST)), done.wait)
        in_background(station([apes], tmp_path / name, sound, station=name, **own), cleanup)
        until(lambda name=name: hub.events(f"station={name}&label=chainsaw"))
    cleanup(done.set)

    card = page.locator("#threats li")
    expect(card).to_contain_text(re.compile(f"Chainsaw.*(?=.*=Spur).*{RIDGE}"))
    expect(card).to_be_in_viewport(ratio=1)
    expect(page.locator("#events .threat").first).to_be_in_viewport()
    expect(page).to_have_title("(1) Chainsaw · Panthoot")
    if size == PHONE:
        page.click("#tabs [value=map]")
    expect(page.locator("#map .links .open circle")).to_have_count(2)
    assert {RIDGE, "=Spur", "<b>Segama</b> river"} <= set(page.locator("#map .names text").all_text_contents())
    south, north = (page.locator("#map .stations g", has_text=name).bounding_box() for name in ("ridge", "Spur"))
    bar = page.locator("#map .scale")
    km_a_pixel = {"500 m": 0.5, "1 km": 1, "2 km": 2}[bar.text_content()] / bar.bounding_box()["width"]
    assert (south["y"] - north["y"]) * km_a_pixel == pytest.approx(1.112, rel=0.02)

    page.mouse.move(south["x"] - 40, south["y"] + 90)
    page.mouse.down()
    page.mouse.move(south["x"] - 10, south["y"] + 90, steps=3)
    page.mouse.up()
    moved = page.locator("#map .stations g", has_text="ridge").bounding_box()
    assert (moved["x"], moved["y"]) == pytest.approx((south["x"] + 30, south["y"]), abs=1)

    page.locator("#map .marks .open").click()
    expect(page.locator("#hearers .rank")).to_have_text([re.compile("^first$"), re.compile("^loudest$")])
    page.fill("#ranger", "<u>Ana")
    page.click("#take")
    expect(page.locator("#incident-state")).to_have_text("<u>Ana took it just now.")
    page.reload()
    page.get_by_label("It was real: chainsaw").check()
    page.fill("textarea", "=2 stumps <img src=x>")
    page.click("#close-incident")
    expect(page.locator("#incident-state")).to_have_text("<u>Ana closed it just now: found chainsaw.")
    expect(page.locator("#incident-note")).to_have_text("=2 stumps <img src=x>")
    assert page.evaluate("Math.max(document.documentElement.scrollWidth, incident.scrollWidth)") <= size["width"]
    page.go_back()
    expect(page.locator("#incident")).to_be_hidden()
    expect(card).to_have_count(0)
    expect(page.locator("#events .threat .verdict")).to_have_text(["confirmed"] * 2)

    until(
        lambda: earthranger.events and earthranger.events[0]["files"] and earthranger.events[0]["state"] == "resolved"
    )
    assert (len(earthranger.events), len(phone.rings), "117.8" in phone.rings[0]) == (1, 1, False)
    (row,) = csv.DictReader(hub.text("incidents.csv?label=chainsaw").splitlines())
    assert (row["stations"], row["outcome"], row["note"]) == ("ridge; spur", "found", "'=2 stumps <img src=x>")
    assert page.locator("body :is(i, b, u)").count() == 0
    assert all(url.startswith(hub.url) for url in requests)


@unix_only
def test_the_list_charts_and_downloads_follow_the_address_and_a_hub_that_hangs_is_noticed(open_hub, stations, page):
    hub, dawn = open_hub("--timezone", "Asia/Kuching"), ago(days=2).replace(hour=22, minute=0, second=0, microsecond=0)
    shadows = [ModelInUse(id="new", calibrated=True, thresholds={"gibbon": 0.5})]
    publish(stations, health(shadows=shadows))
    publish(stations, effort(1, dawn))
    for seq in range(2, 212):
        publish(stations, numbered(seq, start=dawn + timedelta(seconds=10 * seq)))
    until(lambda: hub.get("count")["events"] == 210)
    page.clock.install()
    page.goto(hub.url)
    rows = page.locator("#events button")
    page.dblclick("#older")
    expect(rows).to_have_count(200)
    expect(page.locator("#stations li")).to_contain_text("Model new, in shadow: gibbon 0.5")

    rows.nth(3).focus()
    focused = rows.nth(3).text_content()
    publish(stations, numbered(212, label="argus", start=dawn + timedelta(seconds=605)))
    publish(stations, numbered(213, label="owl", start=datetime(1970, 1, 1, tzinfo=UTC), clock_synced=False))
    publish(stations, numbered(214, start=dawn, shadow=True, model="new"))
    expect(page.locator("#events .new .label")).to_have_text(["owl", "argus"])
    expect(page.locator("#events .when").first).to_have_text(re.compile(r"^20.* or earlier$"))
    assert page.evaluate("document.activeElement.textContent") == focused

    hub.get("events/1/verdict", "PUT", {"verdict": "argus"})
    held = []
    page.route("**/api/*label=argus*", lambda route: held.append(route))
    page.select_option("[name=label]", "argus")
    expect(rows).to_have_count(0)
    expect(page.locator("#charted")).to_have_text("Loading…")
    assert page.locator("#events-csv").evaluate("link => link.search") == "?label=argus"
    page.unroute("**/api/*label=argus*")
    page.reload()
    expect(page.locator("#events .label")).to_have_text(["argus", "argus"])
    expect(page.locator("#charted")).to_contain_text("2 calls")
    page.click("#no-filters")
    page.select_option("[name=verdict]", "rejected")
    expect(page.locator("#by-hour .reading")).to_have_text("06:00: 1 an hour, from 1 call in 1 h.")
    page.locator("#by-hour .chart").press("ArrowRight")
    expect(page.locator("#by-hour .reading")).to_have_text("07:00: nobody was listening.")
    page.click("#no-filters")
    page.select_option("[name=shadow]", "only")
    expect(page.locator("#events .shadow")).to_have_count(1)
    expect(rows).to_have_count(1)

    expect(page.locator("#summary")).to_have_text("1 listening")
    hub.running.process.send_signal(signal.SIGSTOP)
    try:
        page.locator("#downloads").scroll_into_view_if_needed()
        page.clock.run_for(11_000)
        expect(page.locator("#trouble")).to_be_in_viewport(ratio=1)
        expect(page.locator("#summary, #stations .state")).to_have_text(["Stations unknown", "unknown"])
    finally:
        hub.running.process.send_signal(signal.SIGCONT)
    expect(page.locator("#trouble")).to_be_hidden()
    expect(page.locator("#summary")).to_have_text("1 listening")
