import io
import json
import random

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.protocol.commands import COMMAND, SigningKey, verified
from panthoot_edge.protocol.pieces import Heading, clip_digest
from panthoot_hub.intake import catching_up
from panthoot_hub.store import transfers
from panthoot_hub.store.database import Store
from tests.support.hub import Site, numbered, publish
from tests.support.network import Relay
from tests.support.processes import until
from tests.support.stations import GIBBON, RATE

CLIP = random.Random(0).randbytes(100)


def piece(start, end, clip=CLIP):
    return Heading(size=len(clip), digest=clip_digest(clip), offset=start).line() + clip[start:end]


@pytest.fixture
def database(tmp_path):
    with Store(tmp_path / "hub").writing() as database:
        transfers.request(database, "ridge", "e", 0)
        yield database


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 12)), min_size=1, max_size=20))
def test_after_any_pieces_exactly_the_rest_is_asked_for_and_makes_the_clip(database, spans):
    transfers.forget(database, "ridge", "e")
    transfers.request(database, "ridge", "e", 0)
    for start, length in spans:
        clip = transfers.add_piece(database, "ridge", "e", piece(start, start + length), 0)
    missing = transfers.request(database, "ridge", "e", 0).missing or []
    held = {offset for start, length in spans for offset in range(start, start + length)}
    assert {offset for span in missing for offset in range(*span)} == set(range(100)) - held
    for span in missing:
        assert clip is None
        clip = transfers.add_piece(database, "ridge", "e", piece(*span), 0)
    assert clip == CLIP


def test_pieces_that_are_bad_or_do_not_belong_together_make_no_clip(database):
    for payload in (b"", b"fLaC", piece(0, 0), piece(90, 100) + b"more", piece(0, 9).replace(b"100", b"9" * 12, 1)):
        with pytest.raises(ValueError, match=r"json|outside|size"):
            transfers.add_piece(database, "ridge", "e", payload, 0)
    with pytest.raises(ValueError, match="nobody asked"):
        transfers.add_piece(database, "river", "e", piece(0, 100), 0)
    for payload in (piece(0, 50, CLIP[::-1]), piece(50, 100), piece(0, 49) + b"?"):
        assert transfers.add_piece(database, "ridge", "e", payload, 0) is None
    assert transfers.request(database, "ridge", "e", 0).missing == [(0, 100)]


def test_the_rest_of_a_clip_is_asked_for_only_a_few_times(database):
    transfers.add_piece(database, "ridge", "e", piece(0, 50), 0)
    asked = []
    for now in range(0, 2000, 100):
        database.execute("UPDATE transfers SET sent = 1 WHERE tries = ?", (len(asked),))
        asked += transfers.repairs(database, now)
    assert [command.missing for command in asked] == [[(50, 100)]] * transfers.TRIES
    assert not list(transfers.repairs(database, 40 * 86400))
    assert database.execute("SELECT count(*) FROM clip_pieces").fetchone()[0] == 0


@pytest.mark.parametrize("in_pieces", [True, False], ids=["a piece is lost", "whole, as by the first release"])
def test_the_hub_gets_a_clip(hub, broker, subscribe, key, tmp_path, in_pieces):
    soundfile.write(file := io.BytesIO(), GIBBON[:RATE], RATE, format="FLAC")
    flac, station = file.getvalue(), subscribe(broker, topic="panthoot/ridge/command/+")
    publish(station, numbered(1))
    hub.get(f"events/{(n := until(hub.events)[0]['n'])}/clip", "POST", {})
    first = until(lambda: station.messages[0])
    assert set(json.loads(first.payload.partition(b"\n")[2])) == {"station", "number", "action", "event"}
    if in_pieces:
        for span in ((0, 3000), (6000, len(flac))):
            station.publish("panthoot/ridge/clip/s-1.part", piece(*span, flac))
        reply = {
            "station": "ridge",
            "number": int(first.topic.split("/")[-1]),
            "done": True,
            "text": "",
            "event": "s-1",
        }
        station.publish("panthoot/ridge/reply", json.dumps(reply))
        assert verified(until(lambda: station.messages[1]).payload, key.public, "ridge", COMMAND).missing == [
            (3000, 6000)
        ]
        station.publish("panthoot/ridge/clip/s-1.part", piece(3000, 6000, flac))
    else:
        station.publish("panthoot/ridge/clip/s-1", flac)
    until(lambda: hub.get(f"events/{n}")["clip"] == "here")
    assert next(tmp_path.rglob(f"clips/{n}.flac")).read_bytes() == flac


def test_on_the_hubs_slow_link_an_alert_passes_what_waits_at_the_broker(start, broker, stations, cleanup):
    cleanup((relay := Relay(broker.port)).close)
    hub = Site(start("hub", "--broker", relay.url, "--port", 0)).connected()
    publish(stations, numbered(1))
    until(hub.events)
    relay.hold()
    clip, before = bytes(300_000), relay.bytes
    for offset in range(0, len(clip), 3000):
        stations.publish("panthoot/ridge/clip/s-1.part", piece(offset, offset + 3000, clip))
        stations.publish("panthoot/ridge/again/detection", numbered(1).payload())
    publish(stations, numbered(2))
    relay.rate = 10_000
    relay.release()
    until(lambda: len(hub.events()) == 2)
    assert relay.bytes - before < len(clip) / 3
    relay.rate = None
    until(lambda: "not the FLAC" in hub.running.err)


@given(
    st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 5000)), min_size=1, max_size=200), st.integers(700, 9000)
)
def test_a_request_fits_the_broker_and_gives_the_first_release_the_newest_first(spans, largest_packet):
    gaps = [(f"s{index}", first, first + more) for index, (first, more) in enumerate(spans)]
    _, unsigned = posts = catching_up.requests("ridge", gaps, SigningKey(), largest_packet)
    assert max(post.size for post in posts) <= largest_packet
    slices = json.loads(unsigned.payload)["gaps"]
    assert slices[0][2] == max(last for *_, last in gaps)
    for stream, first, last in gaps:
        own = [seq for name, start, end in slices if name == stream for seq in range(end, start - 1, -1)]
        assert own in ([], list(range(last, first - 1, -1)))
