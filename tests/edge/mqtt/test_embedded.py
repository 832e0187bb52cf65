from types import SimpleNamespace

from panthoot_edge.mqtt.embedded import embedded_broker
from tests.support.processes import until


def test_a_newcomer_gets_only_the_retained_messages_of_its_own_topics(subscribe):
    with embedded_broker() as url:
        broker = SimpleNamespace(port=int(url.rpartition(":")[2]))
        station = subscribe(broker, topic="panthoot/ridge/#")
        station.publish("panthoot/ridge/commands", "[]", retain=True)
        station.publish("panthoot/ridge/status", "online", retain=True)
        until(lambda: len(station.messages) == 2)
        watch = subscribe(broker, topic="panthoot/+/status")
        until(lambda: watch.payloads("status"))
        assert [message.topic for message in watch.messages] == ["panthoot/ridge/status"]
