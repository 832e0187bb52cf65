import pytest

from panthoot_edge.cli.main import run
from tests.support import peers
from tests.support.processes import lacking


@pytest.fixture(scope="session")
def birdnet_file():
    if not peers.BIRDNET.exists():
        lacking("BirdNET is not in build/birdnet; `make setup` gets it")
    return peers.BIRDNET


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    def make(source, *options):
        out = tmp_path_factory.mktemp("imported") / "model.onnx"
        assert run(["import", str(source), "--out", str(out), *options]) == 0
        return out

    return make


@pytest.fixture(scope="session")
def birds(imported, birdnet_file):
    return imported(birdnet_file, "--label-map", "Great Argus=argus", "--labels", "buceros vigil")


@pytest.fixture(scope="session")
def threats(imported, data):
    return imported(peers.YAMNET, "--label-map", "341=chainsaw", "--label-map", "0=speech")
