"""`panthoot demo --web`: a hub with a few real daemons that listen to synthetic sound, and a made-up fortnight."""

import json
import logging
import random
import tempfile
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import BLOCK_S, Item, Opened
from panthoot_edge.common.database import set_meta
from panthoot_edge.demo.scene import make_scene
from panthoot_edge.demo.sounds import RATE
from panthoot_edge.detect.model import load_model
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.protocol.messages import Detection, Effort
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.daemon import Station
from panthoot_edge.station.settings import StationSettings
from panthoot_hub.service import running_hub
from panthoot_hub.settings import HubSettings
from panthoot_hub.store.database import Store
from panthoot_hub.store.detections import add_detection
from panthoot_hub.store.effort import add_effort
from panthoot_hub.web.app import fleet_app
from panthoot_hub.web.server import serve

log = logging.getLogger(__name__)
PLACES = {
    "ridge": ("East ridge", 1.4, 1.2),
    "river": ("River camp", 2.7, 0.1),
    "swamp": ("South swamp", -1.2, -2.4),
    "trail": ("West trail", -3.1, 1.1),
}
"""Each with its kilometres east and north of the middle of the park."""
KM = 111.2
"""In a degree. The park lies at 0° N, 0° E, in the open sea, where nobody can take it for a real one."""
DEAF, STOPPED, FURTHER = "swamp", "trail", "ridge"
CALLS_AN_HOUR: dict[str, dict[int, float]] = {
    "gibbon": {5: 1, 6: 5, 7: 4, 8: 2, 9: 1},
    "chimpanzee": {6: 1, 7: 2, 17: 2, 18: 1},
    "chainsaw": {11: 0.3, 14: 0.3},
}


class _Simulated:
    def __init__(self, station: str, seed: int) -> None:
        gain = {DEAF: 0, FURTHER: 0.5}.get(station, 1)
        self._station, self._scene = station, np.roll(make_scene(seed)[0] * gain, -3 * RATE * (station != FURTHER))

    def items(self) -> Generator[Item, None, None]:
        yield Opened("a synthetic forest", RATE, 1, live=True)
        due = time.monotonic()
        while True:
            for block in self._scene.reshape(-1, round(RATE * BLOCK_S), 1):
                time.sleep(max(0, (due := due + BLOCK_S) - time.monotonic()))
                yield Block(block, heard_at=due)
                if self._station == STOPPED:
                    return


def run_web_demo(port: int) -> None:
    for quiet in ("station", "report"):
        logging.getLogger(f"panthoot_edge.{quiet}").setLevel(logging.ERROR)
    with ExitStack() as stack:
        folder, key, model = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            SigningKey(),
            load_model("starter"),
        )
        (folder / "key").write_text(key.secret, "utf-8")
        rows = (f"{name},{place},{north / KM:.5f},{east / KM:.5f}\n" for name, (place, east, north) in PLACES.items())
        (folder / "places.csv").write_text("name,place,latitude,longitude\n" + "".join(rows), "utf-8")
        (folder / "park.geojson").write_text(json.dumps(_made_up_park()), "utf-8")
        files = {"signing_key": folder / "key", "places": folder / "places.csv", "map": [folder / "park.geojson"]}
        settings = HubSettings.model_validate(files | {"port": port, "embedded_port": 0, "state_dir": folder})
        hub = stack.enter_context(running_hub(settings))
        hub.subscriber.subscribed.wait(10)
        stations = []
        for seed, name in enumerate(PLACES):
            own = StationSettings(
                broker=hub.settings.broker,
                station=name,
                state_dir=folder / name,
                trust_clock=True,
                command_key=key.public,
            )
            stations.append(station := Station(ActiveModels([model], own), own, _Simulated(name, seed)))
            _make_up_history(hub.store, station, random.Random(seed))
            (thread := threading.Thread(target=station.run)).start()
            stack.callback(thread.join)
        for station in stations:
            stack.callback(station.stop)
        log.info("Four simulated stations hear synthetic sound, and their park and past are made up.")
        serve(fleet_app(hub), settings)


def _made_up_park() -> dict[str, Any]:
    along, around = np.linspace(-1, 1, 120), np.linspace(0, 2 * np.pi, 120)
    radius = 4.7 + 0.5 * np.sin(3 * around + 1) + 0.25 * np.sin(7 * around)
    lines = {
        "Park boundary": (radius * np.cos(around), 0.92 * radius * np.sin(around)),
        "Long river": (6 * along, 2.6 * along - 1.6 + 0.35 * np.sin(11 * along) + 0.12 * np.sin(29 * along)),
        "Small stream": (-0.7 - 0.6 * along + 0.2 * np.sin(9 * along), 1.45 + 3.3 * along),
        "Ridge trail": (3.9 * along - 1.2, 1.75 - 0.5 * along**2 + 0.2 * np.sin(8 * along)),
    }
    sign = {"type": "Point", "coordinates": [1.9 / KM, -2.9 / KM]}
    features: list[dict[str, Any]] = [{"type": "Feature", "properties": {"name": "A simulated park"}, "geometry": sign}]
    for name, line in lines.items():
        points = (np.transpose(line) / KM).tolist()
        kind, coordinates = ("Polygon", [points]) if "boundary" in name else ("LineString", points)
        geometry = {"type": kind, "coordinates": coordinates}
        features.append({"type": "Feature", "properties": {"name": name}, "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}


def _make_up_history(store: Store, station: Station, rng: random.Random) -> None:
    name, models, this_hour = station.settings.station, station.models.in_use(), int(time.time() // 3600)
    with store.writing() as database:
        for hour in range(this_hour - 14 * 24, this_hour - 30 * (name in (DEAF, STOPPED))):
            start, end = (datetime.fromtimestamp(3600 * own, UTC) for own in (hour, hour + 1))
            effort = Effort(
                station=name,
                period=str(hour),
                start=start,
                end=end,
                clock_synced=True,
                models=models,
                analysed_s=3600,
                dropped_s=0,
                deaf_s=0,
                muffled_s=0,
            )
            add_effort(database, effort)
            for label, rates in CALLS_AN_HOUR.items():
                for number in range(int(rates.get(hour % 24, 0) * rng.random() + rng.random())):
                    start, end = (
                        datetime.fromtimestamp(3600 * hour + 600 * number + offset_s, UTC)
                        for offset_s in (int(rng.uniform(0, 9)), 20)
                    )
                    call = Detection(
                        station=name,
                        id=f"{label}-{hour}-{number}",
                        phase="end",
                        label=label,
                        model=models[0].id,
                        score=round(rng.uniform(0.8, 1), 2),
                        start=start,
                        end=end,
                        clock_synced=True,
                    )
                    add_detection(database, call, 0)
        set_meta(database, notified=database.execute("SELECT max(n) FROM events").fetchone()[0])  # the past is over
