import pytest

from panthoot_edge.cli.passwords import refuse_broker_password

COMMANDS = ["listen", "watch", "doctor", "hub", "provision", "fleet threshold ridge gibbon 0.5", "fleet waiting"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "flag",
    ["--broker mqtt://me:hunter2@127.0.0.1:1", "--broker=me:hun/ter@2@127.0.0.1:1", "--broker :hun://@127.0.0.1:1"],
)
def test_no_command_takes_a_password_in_its_broker_flag(refused, command, flag):
    line = refused(*command.split(), *flag.split())
    assert "PANTHOOT_PASSWORD" in line
    assert "hun" not in line


@pytest.mark.parametrize("address", ["mqtts://me@host:8883", "host:1883", "me@[::1]:1883"])
def test_an_address_without_a_password_passes(address):
    assert refuse_broker_password(["watch", "--broker", address, f"--broker={address}", "--session", "a:b@c"]) is None
