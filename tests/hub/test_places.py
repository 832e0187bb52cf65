from pathlib import Path

from panthoot_hub.places import read_places


def test_the_places_table_takes_the_spellings_of_a_deployments_table():
    Path("plain.csv").write_text("name,place,latitude,longitude,timezone\nS1,Forêt,4.965,117.69,Asia/Kuching\n")
    Path("typed.csv").write_text("Name;Site;Lat;Long;TZ\r\nS1;Forêt;4,965;117,69;Asia/Kuching\r\n", "cp1252")
    place = read_places(Path("typed.csv")).of("S1")
    assert (place, place.position) == (read_places(Path("plain.csv")).of("S1"), (4.965, 117.69))
