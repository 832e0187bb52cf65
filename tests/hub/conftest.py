import logging
from functools import partial

import pytest

from panthoot_edge.protocol.commands import SigningKey
from panthoot_hub.notify import sender
from tests.support.earthranger import EarthRanger
from tests.support.hub import Office, Site
from tests.support.patrol import Patrol


@pytest.fixture
def key(tmp_path):
    (tmp_path / "signing.key").write_text((signing := SigningKey()).secret)
    return signing


@pytest.fixture
def open_hub(start, broker, key):
    def launch(*more, **options):
        return Site(
            start("hub", "--broker", broker.url, "--port", 0, "--signing-key", "signing.key", *more, **options)
        ).connected()

    return launch


@pytest.fixture
def hub(open_hub):
    return open_hub()


@pytest.fixture
def office(tmp_path, cleanup):
    cleanup((own := Office(tmp_path / "hub")).close)
    return own


@pytest.fixture
def stations(broker, subscribe):
    """For publishing as stations do. It does not pass for a reader of their alerts."""
    return subscribe(broker, topic="panthoot/+/resend")


@pytest.fixture
def patrol(cleanup, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("panthoot_hub"), "handlers", [caplog.handler])
    for name, value in {"DIGEST_QUIET_S": 0, "FIRST_RETRY_S": 0.05, "LOOK_EVERY_S": 0.02}.items():
        monkeypatch.setattr(sender, name, value)
    return partial(Patrol, cleanup)


@pytest.fixture
def earthranger(cleanup):
    cleanup((site := EarthRanger()).close)
    return site
