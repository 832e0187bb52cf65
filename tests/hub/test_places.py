from datetime import UTC, datetime
from pathlib import Path

from panthoot_hub.places import read_places
from panthoot_hub.service import places_of
from panthoot_hub.settings import HubSettings


def test_the_places_table_takes_the_spellings_of_a_deployments_table():
    Path("plain.csv").write_text("name,place,latitude,longitude,timezone\nS1,Forêt,4.965,117.69,Asia/Kuching\n")
    Path("typed.csv").write_text("Name;Site;Lat;Long;TZ\r\nS1;Forêt;4,965;117,69;Asia/Kuching\r\n", "cp1252")
    place = read_places(Path("typed.csv")).of("S1")
    assert (place, place.position) == (read_places(Path("plain.csv")).of("S1"), (4.965, 117.69))


def test_the_hub_reads_the_dates_of_its_deployments_in_the_order_that_it_is_told(refused):
    Path("moves.csv").write_text("station,site,from\nridge,North,03/04/2026\n", "utf-8")
    assert "--date-order" in refused("hub", "--deployments", "moves.csv")
    march = datetime(2026, 3, 20, tzinfo=UTC).timestamp()
    for order, site in (("mdy", "North"), ("dmy", "ridge")):
        assert places_of(HubSettings(deployments="moves.csv", date_order=order)).site_of("ridge", march) == site
