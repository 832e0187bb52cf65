"""Old copies put back, and a clock that is set late: a part of `make faults`. The tests run short forms."""

import shutil
import time
from contextlib import suppress
from datetime import datetime

import numpy as np

from benchmarks.common import print_table
from benchmarks.faults import BOUT, RATE, Rig, feed, pcm
from panthoot_edge import Detector, load_model
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import BLOCK_S, Opened
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.station.records import recorded_effort, recorded_events
from tests.support import stations
from tests.support.hub import Site
from tests.support.processes import until
from tests.support.stations import APES


class Camp(Rig):
    """A rig with a hub, which remembers all that any life of the station has recorded."""

    def __enter__(self):
        super().__enter__()
        self.key, self.recorded, self.periods = SigningKey(), {}, {}
        (self.folder / "key").write_text(self.key.secret)
        self.open_hub()
        return self

    def open_hub(self):
        own = ["--state-dir", self.folder / "hub", "--signing-key", self.folder / "key"]
        self.hub = Site(self.start("hub", "--broker", self.broker.url, "--port", 0, *own)).connected()

    def hear(self, events):
        """Start the station, and let it hear that many."""
        station = self.listen(PANTHOOT_CLIPS="0", PANTHOOT_TRUST_CLOCK="1", PANTHOOT_COMMAND_KEY=self.key.public)
        feed(station, pcm(BOUT), events)
        until(lambda: station.err.count("gibbon") == events and "listening to" in station.err, 120)
        return station

    def live_once(self, events):
        station = self.hear(events)
        station.process.stdin.close()
        assert station.wait() == 0
        journal = self.folder / "state/journal.sqlite"
        self.recorded |= {(event["id"], event["start"]): event for event in recorded_events(journal)}
        self.periods |= {effort["period"]: effort["analysed_s"] for effort in recorded_effort(journal)}

    def put_back(self, name):
        shutil.rmtree(self.folder / name)
        shutil.copytree(self.folder / f"{name}-copy", self.folder / name)

    def stored(self):
        found = page = self.hub.events("limit=1000")
        while page:
            found = found + (page := self.hub.events(f"limit=1000&before={page[-1]['n']}"))
        return found

    def listened_s(self):
        rows = [line.split(",") for line in self.hub.text("occupancy.csv").splitlines()]
        return 3600 * sum(float(row[3]) for row in rows if row[2] == "gibbon" and row[3] != "NA")

    def account(self, timeout_s=60):
        def count():
            held = [(event["id"], event["start"]) for event in self.stored() if event["phase"] == "end"]
            return {
                "events": len(self.recorded),
                "lost or mistimed": len(set(self.recorded) - set(held)),
                "twice": len(held) - len(set(held) & set(self.recorded)),
                "seconds of effort wrong": round(abs(self.listened_s() - sum(self.periods.values()))),
            }

        with suppress(AssertionError):
            until(lambda: time.sleep(0.2) or not any(list(count().values())[1:]), timeout_s)
        return count()


def restored_station(restores=10, events=50):
    """The card is copied once, and put back again and again. Every other time, it wakes without a link."""
    with Camp() as camp:
        camp.live_once(events)
        shutil.copytree(camp.folder / "state", camp.folder / "state-copy")
        camp.live_once(events)
        for number in range(restores):
            camp.put_back("state")
            camp.link.up = number % 2 == 1
            camp.live_once(events)
            if not camp.link.up:
                camp.link.up = True
                camp.live_once(1)
        return camp.account()


def restored_hub(restarts=25, events=40):
    """The hub's store is put back from before many restarts of the station, which then hears nothing new."""
    with Camp() as camp:
        camp.live_once(events)
        camp.account()
        camp.hub.running.stop()
        shutil.copytree(camp.folder / "hub", camp.folder / "hub-copy")
        camp.open_hub()
        for _ in range(restarts):
            camp.live_once(events)
        camp.account()
        camp.hub.running.stop()
        camp.put_back("hub")
        camp.open_hub()
        began = time.monotonic()
        camp.hear(0)
        return camp.account(300) | {"seconds to catch up": round(time.monotonic() - began)}


class _Forest:
    """An event every ten seconds, at the pace of the clock or flat out. `half_way` is called between the halves."""

    def __init__(self, halves_s, half_way, paced):
        self.halves = [np.tile(BOUT, seconds // 10).reshape(-1, round(RATE * BLOCK_S), 1) for seconds in halves_s]
        self._half_way, self._paced = half_way, paced

    def items(self):
        yield Opened("forest", RATE, 1, live=self._paced)
        self.began, due = time.time(), time.monotonic()
        for half in self.halves:
            for block in half:
                if self._paced:
                    time.sleep(max(0, (due := due + BLOCK_S) - time.monotonic()))
                yield Block(block, heard_at=due if self._paced else None)
            if half is self.halves[0]:
                self._half_way()


def late_clock(unset_s=600, paced=True):
    """The station connects and reports by a clock that is five years behind, which is then set."""
    model, clock, early = load_model(APES), stations.PiClock(), []

    def set_the_clock():
        early.extend(until(lambda: len(found := camp.stored()) == unset_s // 10 and found))
        clock.behind_s = 0

    with Camp() as camp:
        forest = _Forest((unset_s, 20), set_the_clock, paced)
        stations.station([model], camp.folder, forest, clock, broker=camp.broker.url, clips=False).run()
        heard = Detector(model, RATE).feed(np.concatenate(forest.halves).ravel())
        true = [forest.began + event.start_s for event in heard if event.end_s is None]
        with suppress(AssertionError):
            until(lambda: len(camp.stored()) == len(true) and camp.listened_s() > unset_s + 19)
        starts = sorted(datetime.fromisoformat(event["start"]).timestamp() for event in camp.stored())
        days = camp.hub.get("activity")["by_day"]
        return {
            "events": len(true),
            "stored before the clock was set": sum(not event["clock_synced"] for event in early),
            "in the charts": sum(day["calls"] - day["calls_awaiting_effort"] for day in days),
            "seconds listened": round(camp.listened_s()),
            "seconds off at most": round(max(abs(one - other) for one, other in zip(starts, true, strict=True)), 3),
        }


def rows():
    trials = {
        "A card put back from one copy ten times": restored_station,
        "A hub put back from before 25 restarts of its station": restored_hub,
        "A clock set ten minutes after connecting": late_clock,
    }
    return {name: ", ".join(f"{n:,} {what}" for what, n in trial().items()) for name, trial in trials.items()}


if __name__ == "__main__":
    print_table(["Trial", "Result"], rows().items())
