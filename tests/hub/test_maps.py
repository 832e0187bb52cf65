import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from panthoot_edge.common.errors import PanthootError
from panthoot_hub.maps import reading
from panthoot_hub.maps.reading import read_maps
from panthoot_hub.places import Place, Places

RING = [[117.7, 4.9], [117.9, 4.9], [117.9, 5.1], [117.7, 4.9]]
LINE = [[117.7, 4.95], [117.8, 5.0], [117.9, 4.95]]
KML = """<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<NetworkLink><Link><href>more.kml</href></Link></NetworkLink>
<Placemark><name>Taï</name><MultiGeometry><Polygon><outerBoundaryIs><LinearRing><coordinates>
  117.7,4.9,0 117.9, 4.9,0\n117.9,5.1,0 117.7,4.9,0</coordinates></LinearRing></outerBoundaryIs>
</Polygon></MultiGeometry></Placemark>
<Folder><name>Rivers</name><Placemark><name>&lt;b&gt;Segama</name>
  <LineString><coordinates>117.7,4.95 117.8,5 117.9,4.95</coordinates></LineString></Placemark></Folder>
<Placemark><name>Gate</name><Point><coordinates>117.8,4.9</coordinates></Point></Placemark></Document></kml>"""


def feature(kind, coordinates, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def read(name, content, encoding="utf-8"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return read_maps([Path(name)], Places())


def test_geojson_kml_and_kmz_give_the_same_map_however_they_are_saved():
    park = collection(
        feature("MultiPolygon", [[RING]], NAME="Taï"),
        feature("LineString", [[*point, 80] for point in LINE], name="<b>Segama", waterway="river", highway=None),
        feature("Point", [117.8, 4.9], name="Gate"),
        {"type": "Feature", "properties": None, "geometry": None},
    )
    shapes = read("park.json", park)
    assert [(own["form"], own["kind"], own["name"]) for own in shapes] == [
        ("area", "boundary", "Taï"),
        ("line", "water", "<b>Segama"),
        ("point", "landmark", "Gate"),
    ]
    assert shapes[1]["parts"] == [[point[::-1] for point in LINE]]
    with zipfile.ZipFile("park.kmz", "w") as archive:
        archive.writestr("doc.kml", KML)
    assert read_maps([Path("park.kmz")], Places()) == shapes
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        assert read("park.kml", KML.replace("\n", "\r\n"), encoding) == read("park.txt", park, encoding) == shapes


def test_gpx_gives_tracks_routes_and_waypoints():
    def points(tag):
        return "".join(f'<{tag} lat="{lat}" lon="{lon}"><ele>9</ele></{tag}>' for lon, lat in LINE)

    gpx = f"""<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><name>x</name></metadata>
    <wpt lat="5" lon="117.8"><name>Camp</name></wpt><rte><name>Sungai Danum</name>{points("rtept")}</rte>
    <trk><name>River trail</name><trkseg>{points("trkpt")}</trkseg><trkseg/>
    <trkseg>{points("trkpt")}</trkseg></trk></gpx>"""
    kinds = [(own["kind"], [len(part) for part in own["parts"]]) for own in read("walk.gpx", gpx)]
    assert kinds == [("landmark", [1]), ("water", [3]), ("trail", [3, 3])]


def test_a_detailed_line_is_thinned_and_keeps_its_course(monkeypatch):
    monkeypatch.setattr(reading, "MOST_POINTS", 500)
    east = np.linspace(117, 117.5, 20_000)
    north = 5 + 0.02 * np.sin(100 * east) + np.random.default_rng(0).normal(0, 1e-4, len(east))
    (line,) = read("river.json", collection(feature("LineString", np.c_[east, north].tolist())))
    kept = np.array(line["parts"][0])
    assert len(kept) <= 500
    assert np.abs(np.interp(east, kept[:, 1], kept[:, 0]) - north).max() < 0.004


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not GeoJSON, KML or GPX"),
        (b"\0\0'\n\0\0\0\0\xff\xfe\x01", "not GeoJSON, KML or GPX"),
        (collection(feature("LineString", LINE))[:-9], "cut short or damaged at line 1"),
        (KML[:-9], "cut short or damaged at line 9"),
        ('{"type": "Topology"}', "not laid out as GeoJSON"),
        (collection(feature("Polygon", LINE)), "not a longitude and a latitude"),
        (collection(), "holds no line, area or point"),
        ("<html></html>", "neither KML nor GPX"),
        (collection(feature("Point", [588701.2, 548310.9])), "588701.2, 548310.9 is not .* WGS 84"),
        (collection(feature("Point", [float("nan"), 5])), "nan, 5 is not"),
        ('<gpx><wpt lat="5"/></gpx>', "not a longitude and a latitude"),
        ('<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>', "entities"),
        ('{"a":' * 100_000, "nested too deeply"),
        (" " * (2**20 + 1), "larger than 1 MB; cut it down"),
        (collection(feature("MultiPoint", [[1, 2]] * 10_001)), "more than 10,000 lines and points"),
    ],
    ids=lambda own: own[:20],
)
def test_a_broken_or_huge_map_is_refused_by_name(content, words, monkeypatch):
    monkeypatch.setattr(reading, "LIMIT_MB", 1)
    with pytest.raises(PanthootError, match=rf"park\.map.*{words}"):
        read("park.map", content)


def test_the_hub_refuses_a_map_before_it_starts_and_warns_of_one_far_from_its_stations(refused, capfd):
    with zipfile.ZipFile("park.kmz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", " " * 21 * 2**20)
    assert "park.kmz cannot be used as a map: it unpacks to more than 20 MB" in refused("hub", "--map", "park.kmz")
    assert "gone.kml cannot be used as a map: " in refused("hub", "--map", "gone.kml")
    Path("park.kml").write_text(KML, "utf-8")
    for latitude, is_far in ((5, False), (-5, True)):
        read_maps([Path("park.kml")], Places({"ridge": Place(position=(latitude, 117.8))}))
        assert ("minus sign" in capfd.readouterr().err) == is_far
