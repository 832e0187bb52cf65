"""The list, the count, the charts and the downloads read the filters alike."""

import csv
import io
import itertools
import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from panthoot_edge.common.rows import write_rows
from panthoot_hub.places import Place, Places, read_places
from panthoot_hub.store import alerts_csv, events, summaries
from tests.support.hub import Office, numbered
from tests.support.messages import DAWN, effort

FIRST = datetime(2026, 3, 27, tzinfo=UTC)


def text_of(office, places, **chosen):
    return "".join(alerts_csv.alerts_csv(office.store, events.Filter(**chosen).in_zone(places.zone), places))


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "Europe/Lisbon"])
def test_every_filter_gives_the_same_events_everywhere(office, zone):
    rng, zone = random.Random(0), ZoneInfo(zone)
    for seq in range(1, 201):
        kind = rng.choices([{}, {"shadow": True}, {"replay": True}], [7, 2, 1])[0]
        start, label = FIRST + timedelta(seconds=rng.randrange(4 * 86400)), rng.choice(["gibbon", "argus"])
        office.take(numbered(seq, station=rng.choice(["ridge", "river"]), label=label, start=start, **kind))
    with office.store.writing() as database:
        for n in rng.choices(range(1, 201), k=150):
            verdict = rng.choice(["gibbon", "argus", "owl", "Background", "?", None])
            events.set_verdict(database, events.find_event(database, n), verdict)

    choices = {
        "station": [None, "ridge"],
        "label": [None, "gibbon", "owl"],
        "verdict": [None, "unreviewed", "reviewed", "confirmed", "rejected", "unsure"],
        "shadow": [None, "only", "beside"],
    }
    for values in itertools.product(*choices.values()):
        chosen = dict(zip(choices, values, strict=True)) | {
            "first_day": date(2026, 3, 28),
            "last_day": date(2026, 3, 30),
        }
        listed, charts = office.events(zone, **chosen), office.activity(zone, **chosen)
        rows = list(csv.DictReader(io.StringIO(text_of(office, Places(zone=zone), **chosen))))
        with office.store.reading() as database:
            assert events.count_events(database, events.Filter(**chosen).in_zone(zone)) == len(listed)
        times = [datetime.fromtimestamp(event["at"], zone).isoformat() for event in listed]
        assert [(row["id"], row["local_time"]) for row in rows] == [
            *zip([own["id"] for own in listed], times, strict=True)
        ]
        calls = [
            row for row in rows if not row["replay"] and (row["verdict"] != "Background" or values[2] == "rejected")
        ]
        assert +Counter({day["date"]: day["calls"] for day in charts["by_day"]}) == Counter(
            row["local_date"] for row in calls
        )
        assert len(calls) + sum(charts["left_out"].values()) == len(listed)
    assert {event["verdict"] for event in office.events(label="owl")} == {"owl"}
    assert not {"owl", "argus"} & {event["verdict"] for event in office.events(label="gibbon")}


def test_the_lines_that_alerts_keep_follow_their_ends_and_verdicts_whatever_the_names(office):
    names = [
        "gibbon",
        "Chimpanzé",
        "null",
        "true",
        "a,null",
        'say "hi"',
        "=1+1",
        " -2",
        "\xa0@x",
        "a\nb",
        "a\\b",
        "]",
        "[x]",
        "é\u2028",
    ]
    for seq, name in enumerate(names, 1):
        office.take(numbered(seq, label=name, sonotype=name, score=1 / seq, clock_synced=seq != 2))
    office.take(numbered(99, id="s-4", label=names[3], phase="end", end=DAWN + timedelta(seconds=5)))
    with office.store.writing() as database:
        events.set_verdict(database, events.find_event(database, 1), "+owl")
        events.set_verdict(database, events.find_event(database, 3), "owl")
    own, rows = {"site": "=Ford, east"}, []
    for row in office.events():
        local = datetime.fromtimestamp(int(row["at"]), UTC)
        rows.append(events.as_json(row) | own | {"local_date": local.date(), "local_time": local.isoformat()})
    write_rows(rows, alerts_csv.COLUMNS, "csv", plain := io.StringIO())
    assert text_of(office, Places({"ridge": Place(own["site"])})) == plain.getvalue()


def test_a_station_that_moved_has_the_site_and_the_zone_of_its_deployments(office):
    Path("moves.csv").write_text(
        "station,site,from,to,lat,lon,timezone\nRidge,North,2026-03-01,2026-03-27,4.9,117.8,Asia/Kuching\n"
        "Ridge,South,2026-03-28,,4.8,117.8,Asia/Kuching\nold,Gone,2020-01-01,2020-02-01,,,\n"
    )
    places, hours = read_places(None, Path("moves.csv")), [FIRST + timedelta(hours=hour) for hour in (3, 22)]
    office.take(*(own for n, at in enumerate(hours) for own in (effort(2 * n + 1, at), numbered(2 * n + 2, start=at))))
    assert (places.stations, places.of("ridge").position) == (["Ridge"], (4.8, 117.8))
    assert [row[-3:] for row in csv.reader(text_of(office, places).splitlines()[1:])] == [
        ["2026-03-28", "2026-03-28T06:00:00+08:00", "South"],
        ["2026-03-27", "2026-03-27T11:00:00+08:00", "North"],
    ]
    with office.store.reading() as database:
        assert [own["name"] for own in summaries.stations(database, 0, places.stations)] == ["ridge"]
        for chosen, sites in (
            ({}, ["North", "South"]),
            ({"first_day": date(2026, 3, 28)}, ["South"]),
            ({"station": "x"}, []),
        ):
            table = summaries.occupancy(
                database, places.zone, places.site_of, events.Filter(**chosen).in_zone(places.zone)
            )
            assert [row["site"] for row in table.rows() if (row["effort_h"], row["detections"]) == (1, 1)] == sites


def test_the_alerts_of_a_released_store_are_in_the_download(cleanup):
    with closing(sqlite3.connect("hub.sqlite")) as old:
        old.executescript((Path(__file__).parents[1] / "formats/hub-1.sql").read_text())
    cleanup((office := Office(Path().absolute())).close)
    (row,) = csv.DictReader(text_of(office, Places(zone=ZoneInfo("Asia/Kuching")), label="gibbon").splitlines())
    assert (row["start"], row["verdict"]) == ("2027-01-02T05:41:00.000Z", "gibbon")
    assert row["local_time"] == "2027-01-02T13:41:00+08:00"
