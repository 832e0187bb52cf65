"""`panthoot demo`: a broker, a station and a subscriber, all real, in one process."""

import logging
import tempfile
import threading
import time
from collections.abc import Generator
from pathlib import Path

import soundfile

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import BLOCK_S, FileSource, Item
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.demo.scene import make_scene
from panthoot_edge.demo.sounds import RATE
from panthoot_edge.detect.model import load_model
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.embedded import embedded_broker
from panthoot_edge.mqtt.watcher import Watcher
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.daemon import Station
from panthoot_edge.station.settings import StationSettings

log = logging.getLogger(__name__)
SCENE_SPEED = 8
LONGEST_S = 20


class _Paced:
    """A file played a few times faster than life, so that alerts can be seen arriving."""

    def __init__(self, path: Path, speed: float) -> None:
        self._file, self._speed = FileSource(path), speed

    def items(self) -> Generator[Item, None, None]:
        for item in self._file.items():
            if isinstance(item, Block):
                time.sleep(BLOCK_S / self._speed)
            yield item


def write_scene(folder: Path, seed: int = 0) -> Path:
    path = folder / "synthetic-scene.wav"
    soundfile.write(path, make_scene(seed)[0], RATE)
    return path


def run_demo(audio: Path | None) -> None:
    model = load_model("starter")
    for quiet in ("station", "report"):  # only what the subscriber receives is shown
        logging.getLogger(f"panthoot_edge.{quiet}").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, embedded_broker() as broker:
        settings = StationSettings(broker=broker, station="demo", state_dir=Path(folder), trust_clock=True, clips=False)
        if audio is None:
            log.info(
                "Playing a synthetic scene at %dx speed: a chimpanzee, a gibbon, then a chimpanzee over a chainsaw.",
                SCENE_SPEED,
            )
            station = Station(ActiveModels([model], settings), settings, _Paced(write_scene(Path(folder)), SCENE_SPEED))
        else:
            with AudioFile(audio) as file:
                model.card.front_end.check_source(file.rate, audio)
            log.info("Playing %s as fast as it can be scored.", audio)
            station = Station(ActiveModels([model], settings), settings, FileSource(audio))
        log.info("A station listens with the starter model, and these are the messages that it sends:")

        with Watcher(BrokerSettings(broker=broker)) as watcher:
            if not watcher.subscriber.subscribed.wait(LONGEST_S / 2):
                raise PanthootError(
                    f"the demo's own broker at {broker} cannot be reached: {watcher.subscriber.problem}"
                )
            limit = threading.Timer(LONGEST_S, station.stop)
            limit.start()
            try:
                station.run()
                if limit.finished.is_set():
                    log.info(
                        "The demo stops after %d s; `panthoot scan starter %s` does the whole file.", LONGEST_S, audio
                    )
            finally:
                limit.cancel()
            watcher.wait_for("demo", "offline", 2)
    log.info(
        "That was %d alerts. The starter model is only for trying a station out: train your own for your forest.",
        watcher.alerts,
    )
