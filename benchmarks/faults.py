"""The seeded fault run: `make faults`. The tests run its first part in a short form."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import soxr

from benchmarks.common import print_machine, print_table
from panthoot_edge import Detector, load_model
from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.station.machine import hardware_id
from panthoot_edge.station.records import recorded_events
from tests.support import stations
from tests.support.broker import Inbox, Mosquitto
from tests.support.certificates import make_certificates
from tests.support.messages import DAWN, record_event
from tests.support.network import Relay
from tests.support.processes import Running, until
from tests.support.stations import APES

RATE = 6400
BOUT = soxr.resample(np.r_[stations.SCENE[20 * 16000 : 22 * 16000], stations.lasting(stations.FOREST, 8)], 16000, RATE)
"""Ten seconds that hold one event."""


PACKET_BYTES = 104
"""The IPv4 and TCP headers of a packet, and of its acknowledgement."""


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


class Rig(ExitStack):
    """A broker, and a link to it that can be cut."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.broker = Mosquitto(self.folder / "broker").start()
        self.callback(self.broker.stop)
        self.link = self.enter_context(closing(Relay(self.broker.port)))
        return self

    def start(self, *arguments, **options):
        self.callback((running := Running(self.folder, *arguments, **options)).kill)
        return running

    def listen(self, url=None, **env):
        where = ["--broker", url or self.link.url, "--state-dir", self.folder / "state", "--station", "ridge"]
        return self.start(
            "listen", APES, "--input", "-", "--rate", RATE, *where, stdin=subprocess.PIPE, bufsize=0, env=env
        )

    def inbox(self, **options):
        return self.enter_context(closing(Inbox(self.broker.port, **options)))


def feed(station, audio, times):
    with suppress(BrokenPipeError):
        for _ in range(times):
            view = memoryview(audio)
            while view:
                view = view[station.process.stdin.write(view) :]


def storm(events=10_000, kills=50, restarts=20, cuts=40, seed=0):
    """Kill the station, restart the broker and cut the links of both the station and `watch`, all while events flow."""
    rng = random.Random(seed)
    faults = ["kill"] * kills + ["restart"] * restarts + ["cut"] * cuts
    rng.shuffle(faults)
    with Rig() as rig:
        watchers_link = rig.enter_context(closing(Relay(rig.broker.port)))
        watch = rig.start("watch", "--json", "--broker", watchers_link.url)
        until(lambda: "connected" in watch.err)
        station, share = rig.listen(PANTHOOT_CLIPS="0"), -(-events // len(faults))

        def recorded():
            return list(recorded_events(rig.folder / "state/journal.sqlite"))

        for fault in faults:
            feed(station, pcm(BOUT), share + 2)  # some of it is still in the pipe when the fault comes
            time.sleep(rng.uniform(0, 0.01))
            if fault == "kill":
                station.kill()
                station = rig.listen(PANTHOOT_CLIPS="0")
            elif fault == "restart":
                rig.broker.stop()
                feed(station, pcm(BOUT), rng.randrange(5))
                rig.broker.start()
            else:
                rng.choice([rig.link, watchers_link]).cut()
        feed(station, pcm(BOUT), max(0, events - len(recorded())) + 1)

        def shown():
            return [message for line in watch.out.split("\n")[:-1] if "seq" in (message := json.loads(line))]

        time.sleep(1)
        with suppress(AssertionError):
            until(lambda: time.sleep(0.5) or len(shown()) >= 2 * len(recorded()), 60)
        seen, journal = [(message["id"], message["phase"]) for message in shown()], recorded()
    return {
        "events": len(journal),
        "interrupted": sum("interrupted" in event for event in journal),
        "lost": len({(event["id"], phase) for event in journal for phase in ("start", "end")} - set(seen)),
        "twice": len(seen) - len(set(seen)),
    }


def week_offline():
    """An event a minute for a week waits in the outbox. Then a new one is heard, and the link returns."""
    with Rig() as rig:
        with closing(Storage(rig.folder / "state", hardware_id())) as storage:
            storage.run(lambda database: database.execute("PRAGMA synchronous = OFF"))
            journal = Journal(storage)
            for minute in range(7 * 1440):
                record_event(journal, start=DAWN + timedelta(minutes=minute), label="old")
        rig.link.up, inbox = False, rig.inbox(topic="panthoot/+/detection")
        station = rig.listen()
        feed(station, pcm(BOUT), 1)
        until(lambda: "gibbon" in station.err)
        rig.link.up = True
        while not rig.link.connections:
            time.sleep(0.001)
        reconnected = time.monotonic()
        until(lambda: len(inbox.messages) >= 2 * 7 * 1440 + 2, 300)
        first = next(place for place, message in enumerate(inbox.messages) if b"gibbon" in message.payload)
        return first + 1, inbox.messages[first].timestamp - reconnected, inbox.messages[-1].timestamp - reconnected


def soak(hours=72):
    """Growth between the end of the first hour and the end of the last, with an event every five minutes."""
    five_minutes = pcm(np.resize(soxr.resample(stations.FOREST, 16000, RATE), 290 * RATE)) + pcm(BOUT)
    with Rig() as rig:
        rig.inbox()
        station = rig.listen(PANTHOOT_CLIP_QUOTA_MB="20")
        process, readings = psutil.Process(station.process.pid), []
        for count in (1, hours - 1):
            feed(station, five_minutes, 12 * count)
            time.sleep(1)
            readings.append(np.array([process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()]))
        return readings[1] - readings[0]


def latency(count=300):
    """From writing the deciding block into the station's pipe to the alert's arrival at a subscriber."""
    detector, size, delays_ms = Detector(load_model(APES), RATE), RATE // 2, []
    blocks = np.frombuffer(pcm(np.tile(BOUT, count)), "<i2").reshape(-1, size // 2)
    deciding = [any(event.end_s is None for event in detector.feed(block)) for block in blocks]
    with Rig() as rig:
        inbox, arrived = rig.inbox(topic="panthoot/+/detection"), threading.Event()
        inbox.client.on_message = lambda _c, _d, message: b'"phase":"start"' in message.payload and arrived.set()
        station = rig.listen()
        until(lambda: "connected" in station.err)
        for block, decides in zip(blocks, deciding, strict=True):
            time.sleep(0.05 * decides)  # as with a microphone, the scorer is waiting when the block comes
            began = time.monotonic()
            feed(station, block.tobytes(), 1)
            if decides:
                assert arrived.wait(5)
                delays_ms.append(1000 * (time.monotonic() - began))
                arrived.clear()
    return statistics.median(delays_ms), statistics.quantiles(delays_ms, n=100)[-1]


def stopping():
    """SIGTERM with an event open, and a broker that has stopped answering."""
    with Rig() as rig:
        station = rig.listen()
        until(lambda: "connected" in station.err)
        rig.link.swallow()
        feed(station, pcm(BOUT[: 2 * RATE]), 2)
        until(lambda: "gibbon" in station.err)
        began = time.monotonic()
        assert station.stop() == 0
        return time.monotonic() - began


def month(events_a_day=50):
    """Megabytes in 30 days at default settings over TLS, from the bytes that each kind of exchange really takes."""
    with Rig() as rig:
        rig.broker.stop()
        rig.broker.settings = make_certificates(rig.folder) + "allow_anonymous true"
        rig.broker.start()
        rig.inbox(tls={"ca_certs": rig.folder / "ca.crt"})
        station = rig.listen(
            f"mqtts://127.0.0.1:{rig.link.port}",
            PANTHOOT_CA_FILE=str(rig.folder / "ca.crt"),
            PANTHOOT_HEALTH_INTERVAL_S="4",
        )

        def cost(action):
            before = rig.link.bytes + PACKET_BYTES * rig.link.packets
            action()
            time.sleep(0.5)
            return rig.link.bytes + PACKET_BYTES * rig.link.packets - before

        until(lambda: "connected" in station.err)
        feed(station, quiet := pcm(np.resize(BOUT[-4 * RATE :], 4 * RATE)), 1)
        time.sleep(0.5)
        connecting = rig.link.bytes + PACKET_BYTES * (rig.link.packets + 2)
        event = cost(lambda: feed(station, pcm(BOUT), 1))
        health = cost(lambda: (time.sleep(3.5), feed(station, quiet, 1)))
    ping = 2 * (PACKET_BYTES + 24)  # two bytes each way, in a TLS record
    parts = {
        "health": 288 * health,
        "keep-alive": 576 * ping,
        "effort": 24 * event / 2,
        "a reconnection a day": connecting,
    }
    parts[f"{events_a_day} events a day"] = events_a_day * event
    listed = ", ".join(f"{name} {30 * size / 1e6:.1f}" for name, size in parts.items())
    return (
        f"{30 * sum(parts.values()) / 1e6:.0f} MB: {listed}; an event is {event:,} bytes, a connection {connecting:,}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from benchmarks import links, restores  # they build on this module

    print_machine()
    rows = {
        "50 kills, 20 broker restarts, 40 cut links": ", ".join(
            f"{n:,} {name}" for name, n in storm(seed=seed).items()
        ),
        "A week's backlog": "the new alert is message {}, after {:.2f} s; all in {:.0f} s".format(*week_offline()),
        "72 hours fed flat out": "{:+.1f} MB, {:+.0f} threads, {:+.0f} open files".format(*soak()),
        "Deciding block to subscriber": "median {:.1f} ms, p99 {:.1f} ms".format(*latency()),
        "SIGTERM, with a broker that hangs": f"stopped in {stopping():.1f} s",
        "A month of data": month(),
    }
    print_table(["Trial", "Result"], (rows | links.rows() | restores.rows()).items())


if __name__ == "__main__":
    main()
