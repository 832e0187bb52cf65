import threading
import time
from pathlib import Path

import numpy as np

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Opened
from panthoot_edge.demo.scene import make_scene
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.daemon import Station
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timing.clock import Clock

APES = str(Path(__file__).with_name("apes.onnx"))
"""A model for the demo's sounds that is never trained again, so that no test of a station rests on the starter."""
ON_THE_HOUR = "2027-01-02T05:00Z"
"""A start for tests that count messages: audio that passes a full hour adds one of effort."""
RATE = 16000
SCENE = make_scene()[0]
FOREST, CHIMPANZEE, GIBBON, CHAINSAW = (
    SCENE[first * RATE : last * RATE] for first, last in ((55, 60), (0, 17), (16, 33), (35, 40))
)


def lasting(samples, seconds):
    return np.resize(samples, round(seconds * RATE))


class Script:
    """A source made of arrays to be heard, and functions to be called between them."""

    def __init__(self, *steps, live=False):
        self._steps, self._live = steps, live

    def items(self):
        yield Opened("script", RATE, 1, live=self._live)
        for step in self._steps:
            if callable(step):
                step()
            else:
                yield from (Block(step[first : first + RATE // 4, None]) for first in range(0, len(step), RATE // 4))


class PiClock(Clock):
    """Years behind, until `behind_s` is set to 0."""

    behind_s = 5 * 365 * 86400
    synced = property(lambda self: not self.behind_s)
    offset = property(lambda self: time.time() - time.monotonic() - self.behind_s)


def station(models, folder, source=None, clock=None, **settings):
    settings = StationSettings(**{"station": "ridge", "state_dir": folder / "state"} | settings)
    return Station(ActiveModels(models, settings), settings, source, clock)


def in_background(daemon, cleanup):
    (thread := threading.Thread(target=daemon.run)).start()
    cleanup(thread.join)
    cleanup(daemon.stop)
    return thread
