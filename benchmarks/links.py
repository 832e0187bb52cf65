"""Trials of slow links and of brokers that are small or killed, with a real station and hub. Part of `make faults`."""

import csv
import io
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from importlib.resources import files

import numpy as np
import onnx
import soundfile

from benchmarks.faults import BOUT, RATE, Rig, feed, pcm
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.station.machine import hardware_id
from panthoot_edge.station.records import recorded_events
from tests.support.hub import Site
from tests.support.messages import DAWN, TOPIC, record_event
from tests.support.network import Relay
from tests.support.packets import Inspector
from tests.support.processes import until
from tests.support.stations import APES

SLOW = 2500
QUIET = pcm(BOUT[-2 * RATE :])
SAVING = "\n".join(
    re.findall("^autosave.*", files("panthoot_hub.provision").joinpath("mosquitto.conf").read_text(), re.MULTILINE)
)
"""As a provisioned broker does."""


class Camp(Rig):
    """A broker with its hub and signing key, and one station."""

    def __enter__(self):
        super().__enter__()
        (self.folder / "key").write_text((key := SigningKey()).secret)
        self._public, self._own = key.public, ["--signing-key", self.folder / "key", "--state-dir", self.folder / "hub"]
        return self

    def set_broker(self, settings):
        self.broker.stop()
        self.broker.settings = f"allow_anonymous true\n{settings}"
        self.broker.start()

    def hub(self, url=None):
        return Site(self.start("hub", "--broker", url or self.broker.url, "--port", 0, *self._own)).connected()

    def fleet(self, *arguments, url=None):
        return self.start("fleet", *arguments, "--unseen", "--broker", url or self.broker.url, *self._own)

    def station(self, url=None, **env):
        station = self.listen(url, PANTHOOT_COMMAND_KEY=self._public, PANTHOOT_TRUST_CLOCK="1", **env)
        feed(station, QUIET, 1)
        until(lambda: "connected" in station.err)
        return station

    def give_past(self, events, clip_bytes):
        """Events that went to some other reader, and a clip of the last. Gives that one's id, and the clip."""
        with closing(Storage(self.folder / "state", hardware_id())) as storage:
            storage.run(lambda database: database.execute("PRAGMA synchronous = OFF"))
            journal = Journal(storage)
            past = [record_event(journal, start=DAWN + timedelta(minutes=n), label="old") for n in range(events)]
            journal.delivered(journal.waiting(TOPIC, 2 * events))
        noise = np.random.default_rng(0).integers(-(2**15), 2**15, clip_bytes // 2, dtype=np.int16)
        soundfile.write(flac := io.BytesIO(), noise, 16000, format="FLAC")
        (self.folder / "state/clips").mkdir()
        (self.folder / f"state/clips/{past[-1].id}.flac").write_bytes(flac.getvalue())
        return past[-1].id, flac.getvalue()

    def push_model(self, wait_s, url=None):
        graph = onnx.load(APES)
        graph.doc_string = "retrained"
        onnx.save(graph, self.folder / "new.onnx")
        return self.fleet("model", "ridge", self.folder / "new.onnx", "--wait", wait_s, url=url)

    def lost(self, hub):
        """Events in the station's journal that the hub does not have, to their end."""
        ended = {row["id"] for row in csv.DictReader(hub.text("events.csv").splitlines()) if row["end"]}
        return len({event["id"] for event in recorded_events(self.folder / "state/journal.sqlite")} - ended)


def ask_for_clip(hub, event_id):
    """Gives the event's number at the hub."""
    n = until(lambda: [event["n"] for event in hub.events("label=old") if event["id"] == event_id], 120)[0]
    hub.get(f"events/{n}/clip", "POST", {})
    return n


def slow_link(whose="station", rate=SLOW, clip_bytes=711_000, past=1000, with_model=True, pause_s=5):
    """New alerts, while a clip and a hub's catching up go one way and a model the other."""
    with Camp() as camp:
        camp.set_broker("max_keepalive 10")  # a ping that is held up ends the connection
        event_id, flac = camp.give_past(past, clip_bytes)
        slow = camp.enter_context(closing(Relay(camp.broker.port, rate)))
        hub = camp.hub(slow.url if whose == "hub" else None)
        station = camp.station(slow.url if whose == "station" else None)
        connections, n = slow.connections, ask_for_clip(hub, event_id)
        pushing = camp.push_model(1800) if with_model else None
        began, delays_s, clip_s = time.monotonic(), [], None
        while not clip_s or camp.lost(hub) or (pushing and pushing.process.poll() is None):
            assert time.monotonic() - began < 60 + 3 * (clip_bytes + 1000 * past) / rate
            heard_at = time.monotonic()
            feed(station, pcm(BOUT), 1)
            until(lambda: len(hub.events("label=gibbon&limit=1000")) > len(delays_s), 600)
            delays_s.append(time.monotonic() - heard_at)
            feed(station, QUIET, 3)
            time.sleep(pause_s)
            if not clip_s and hub.get(f"events/{n}")["clip"] == "here":
                clip_s, before_clip = time.monotonic() - began, len(delays_s)
        return {
            "delays_s": delays_s,
            "alerts_before_clip": before_clip,
            "clip_s": clip_s,
            "all_s": time.monotonic() - began,
            "clip_is_whole": (camp.folder / f"hub/clips/{n}.flac").read_bytes() == flac,
            "model_in_use": bool(pushing and "is in use" in pushing.out),
            "reconnections": slow.connections - connections,
        }


def small_broker(at_once=3, packet_bytes=5000, clip_bytes=711_000, past=1000, idle_s=35):
    """Station, hub, `watch` and `fleet` against small limits, and no retained message to a wildcard."""
    with Camp() as camp:
        camp.set_broker(f"max_inflight_messages {at_once}\nmax_packet_size {packet_bytes}\nmax_keepalive 10")
        event_id, flac = camp.give_past(past, clip_bytes)
        link = camp.enter_context(closing(Inspector(camp.broker.port, like_aws=True)))
        assert camp.push_model(0, link.url).wait() == 0
        station = camp.station(link.url)  # no hub is there to remind it
        until(lambda: feed(station, QUIET, 1) or "is in use" in station.err, 120)
        hub, watch = camp.hub(link.url), camp.start("watch", "--broker", link.url)
        until(lambda: "connected" in watch.err)
        feed(station, pcm(BOUT), 1)
        n = ask_for_clip(hub, event_id)
        until(lambda: hub.get(f"events/{n}")["clip"] == "here" and not camp.lost(hub), 120)
        time.sleep(idle_s)
        return {
            "most_in_flight": link.most_in_flight,
            "largest_packet": link.largest_packet,
            "clip_is_whole": (camp.folder / f"hub/clips/{n}.flac").read_bytes() == flac,
            "thrown_off": sum("trying again" in own.err for own in (station, hub.running, watch)),
            "withheld": link.withheld,
        }


def killed_broker(saving=SAVING, kills=20, events=10):
    """The hub is away. The broker is killed as soon as it has the alerts, and a command for the station, which is off.

    The station is gone each time before the broker is, and is still away when the hub returns: as if it were stolen.
    When it does return, the hub must get every event, and the station its command.
    """
    with Camp() as camp:
        camp.set_broker(saving)
        camp.hub().running.stop()
        camp.set_broker(saving)  # the hub's session is from long ago, and has been saved
        for _ in range(kills):
            inbox, station = camp.inbox(topic="panthoot/+/detection"), camp.station()
            feed(station, pcm(BOUT), events)
            until(lambda inbox=inbox: len(inbox.messages) >= 2 * events)
            station.kill()
            camp.broker.kill()
            camp.broker.start()
            inbox.close()
        assert camp.fleet("threshold", "ridge", "chainsaw", 0.77, "--wait", 0).wait() == 0
        camp.broker.kill()
        camp.broker.start()
        hub = camp.hub()
        time.sleep(2)
        lost_while_away = camp.lost(hub)
        station = camp.station()
        until(lambda: feed(station, QUIET, 1) or "the threshold is set" in station.err)
        until(lambda: not camp.lost(hub), 120)
        return {"events": len(hub.events("limit=1000")), "lost_while_away": lost_while_away}


def rows():
    found = {}
    with ThreadPoolExecutor() as pool:  # they mostly wait
        trials = {whose: pool.submit(slow_link, whose, with_model=whose == "station") for whose in ("station", "hub")}
    for whose, trial in ((whose, future.result()) for whose, future in trials.items()):
        assert trial["clip_is_whole"]
        assert trial["model_in_use"] or whose == "hub"
        found[f"The {whose} on {SLOW:,} bytes a second"] = (
            f"{len(trial['delays_s'])} new alerts: median {np.median(trial['delays_s']):.1f} s, slowest "
            f"{max(trial['delays_s']):.1f} s; the clip after {trial['clip_s']:.0f} s, everything after "
            f"{trial['all_s']:.0f} s; {trial['reconnections']} reconnections"
        )
    found["A broker that takes 3 at once, of 5,000 bytes"] = _listed(small_broker())
    found["20 kills of a provisioned broker"] = _listed(killed_broker())
    found["20 kills of a broker that never saves"] = _listed(killed_broker(saving=""))
    return found


def _listed(trial):
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in trial.items())
