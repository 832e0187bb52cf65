"""A running station that obeys `panthoot fleet`."""

import threading
import time

import onnx
import pytest

from panthoot_edge import load_model
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Opened
from tests.support.stations import APES, FOREST, RATE, station


class Endless:
    """Forest, about twenty times faster than life, with whatever is put in `next`."""

    def __init__(self):
        self.next, self.samples = [], 0

    def items(self):
        yield Opened("forest", RATE, 1)
        while True:
            for block in (self.next.pop() if self.next else FOREST).reshape(-1, RATE // 4, 1):
                time.sleep(0.01)
                self.samples += len(block)
                yield Block(block)


@pytest.fixture
def listen(apes, broker, key, tmp_path, cleanup):
    def launch(model=apes, **settings):
        daemon = station(
            [model], tmp_path, source := Endless(), **{"broker": broker.url, "command_key": key.public} | settings
        )
        (thread := threading.Thread(target=daemon.run)).start()
        daemon.source, daemon.end = source, lambda: (daemon.stop(), thread.join())
        cleanup(daemon.end)
        return daemon

    return launch


@pytest.fixture
def fleet(cli, broker, key):
    def run(*arguments, status=0):
        result = cli("fleet", *arguments, "--broker", broker.url, "--signing-key", "signing.key", status=status)
        return result.out + result.err * bool(status)

    return run


@pytest.fixture
def new_model(tmp_path):
    """The same model under another id."""
    graph = onnx.load(APES)
    graph.doc_string = "retrained"
    onnx.save(graph, tmp_path / "new.onnx")
    return load_model(tmp_path / "new.onnx")
