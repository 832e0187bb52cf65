"""MQTT discovery, by which Home Assistant shows a station as a device with a sensor for each label."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator

from panthoot_edge import __version__
from panthoot_edge.protocol.messages import Detection, Health, topic


def discovery(station: str, labels: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Topics and payloads, to be retained."""
    node = station if re.fullmatch(r"[\w-]+", station, re.ASCII) else _code(station)
    device = {
        "identifiers": [f"panthoot_{node}"],
        "name": station,
        "manufacturer": "Panthoot",
        "sw_version": __version__,
    }

    def sensor(key: str, name: str, device_class: str, kind: str, template: str) -> tuple[str, str]:
        own = {"name": name, "unique_id": f"panthoot_{node}_{key}", "device_class": device_class, "device": device}
        topics = {"state_topic": topic(station, kind), "availability_topic": topic(station, "status")}
        return f"homeassistant/binary_sensor/{node}/{key}/config", json.dumps(
            own | topics | {"value_template": template}
        )

    yield sensor("listening", "Listening", "running", Health.KIND, "{{ 'ON' if value_json.listening else 'OFF' }}")
    for label in labels:
        # As a quoted string, a label cannot be taken for part of the template.
        is_it = f"value_json.label == {json.dumps(label, ensure_ascii=False)}"
        is_it += " and not value_json.get('replay') and not value_json.get('shadow')"
        template = "{% if " + is_it + " %}{{ 'ON' if value_json.phase == 'start' else 'OFF' }}{% endif %}"
        yield sensor(_code(label), label, "sound", Detection.KIND, template)


def _code(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
