"""The stations that base camp knows of, and the last word of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.mqtt.link import Received
from panthoot_edge.protocol.messages import OFFLINE, Health, parse
from panthoot_hub.places import read_places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store.database import Store


@dataclass
class Roll:
    health: dict[str, Health | None] = field(default_factory=dict)
    """None for a station that has not reported yet."""
    offline: set[str] = field(default_factory=set)

    def note(self, message: Received) -> bool:
        """Take a status or a health from the broker, where they are never older than in the store."""
        _, station, kind = message.topic.split("/")
        if message.payload:
            self.health.setdefault(station, None)
        if kind == "status":
            (self.offline.add if message.payload == OFFLINE.encode() else self.offline.discard)(station)
        with suppress(ValueError):
            if kind == Health.KIND and isinstance(health := parse(message.topic, message.payload), Health):
                self.health[station] = health
                return True
        return False

    def unknown(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in self.health]

    def check(self, names: Sequence[str], remedy: str = "") -> None:
        for name in self.unknown(names):
            folded = {known.casefold(): known for known in self.health}
            if close := get_close_matches(name.casefold(), folded, n=1):
                hint = f"did you mean {folded[close[0]]!r}?"
            else:
                hint = f"there are {listed(sorted(self.health))}." if folded else "none has called this broker yet."
            raise PanthootError(f"no station is named {name!r}; {hint} {remedy}".rstrip())


def read_roll(store: Store, settings: HubSettings) -> Roll:
    """Those in the hub's tables of places, those that it has heard, and those for which a command waits."""
    roll = Roll(dict.fromkeys(read_places(settings.places, settings.deployments, order=settings.date_order).stations))
    with store.reading() as database:
        roll.health |= dict.fromkeys(name for (name,) in database.execute("SELECT station FROM commands"))
        for name, health, status in database.execute("SELECT name, health, status FROM stations"):
            roll.offline |= {name} if status == OFFLINE else set()
            roll.health[name] = Health.model_validate_json(health) if health else None
    return roll
