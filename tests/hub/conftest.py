import pytest

from panthoot_edge.protocol.commands import SigningKey
from tests.support.hub import Office, Site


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
