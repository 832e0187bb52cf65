"""What each station runs, and which commands it has yet to answer."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from panthoot_edge.common.labels import UNSURE
from panthoot_edge.common.settings import BUNDLED_MODELS
from panthoot_edge.detect.model import STARTER, Model
from panthoot_edge.protocol.messages import Health, ModelInUse, Reply
from panthoot_edge.protocol.model_set import ModelSet

WHO = ("alerting", "shadow")


def waiting_commands(database: sqlite3.Connection) -> dict[str, list[str]]:
    """By station, and the oldest first: a few words for each command without an answer."""
    waiting = defaultdict[str, list[str]](list)
    for station, words in database.execute("SELECT station, words FROM commands ORDER BY number"):
        waiting[station].append(words)
    return dict(waiting)


def note_model(database: sqlite3.Connection, model: Model) -> None:
    row = (model.id, Path(model.name).name, hashlib.sha256(model.content).hexdigest())
    database.execute("REPLACE INTO model_files VALUES (?, ?, ?)", row)


def model_files(database: sqlite3.Connection) -> dict[str, tuple[str, str]]:
    """By id: the name and SHA-256 of each model that is bundled, or was sent from here."""
    return {model: (name, digest) for model, name, digest in database.execute("SELECT * FROM model_files")} | _bundled()


def model_names(database: sqlite3.Connection) -> dict[str, str]:
    return {model: name for model, (name, _) in model_files(database).items()}


def status_of(database: sqlite3.Connection, reports: dict[str, Health | None]) -> list[dict[str, Any]]:
    """As `fleet status --json` gives it."""
    waiting, names = waiting_commands(database), model_names(database)
    replies = dict(database.execute("SELECT name, reply FROM stations WHERE reply NOT NULL").fetchall())

    def described(models: Sequence[ModelInUse]) -> list[dict[str, Any]]:
        return [{"id": own.id, "name": names.get(own.id), "thresholds": own.thresholds} for own in models]

    found = []
    for station, health in sorted(reports.items()):
        reply = Reply.model_validate_json(replies[station]) if station in replies else None
        own: dict[str, Any] = {"station": station, "reported": None}
        if health:
            own = health.model_dump(mode="json", include={"station", "clock_synced", "listening", "stopped", "input"})
            own |= {"reported": health.time.isoformat(), "obeys": health.obeys, "on_trial": bool(health.on_trial)}
        has = ModelSet.of(health) if health else ModelSet(())
        own |= {"models": described(has.models), "shadows": described(has.shadows)}
        own |= {"previous": described(has.rolled_back)}
        for shadow in own["shadows"]:
            shadow["events"] = _beside(database, station, shadow["id"], list(shadow["thresholds"]))
        refused = reply.text if reply and not reply.done and not reply.event else None
        found.append(own | {"waiting": waiting.get(station, []), "refused": refused})
    return found


def _beside(database: sqlite3.Connection, station: str, model: str, labels: list[str]) -> dict[str, Any]:
    """For each label, the events of a shadow and of the alerting models since the station last listened without it."""
    since = database.execute(
        "SELECT end FROM effort WHERE station = ? AND synced AND NOT EXISTS "
        "(SELECT 1 FROM json_each(message, '$.shadows') WHERE json_extract(value, '$.id') = ?) "
        "ORDER BY start DESC LIMIT 1",
        (station, model),
    ).fetchone()
    counts = {label: {who: dict.fromkeys(("events", "judged", "right"), 0) for who in WHO} for label in labels}
    for label, in_shadow, *figures in database.execute(
        "SELECT label, shadow, count(*), total(instr(verdict, ?4) = 0), total(verdict = label) FROM events "
        "WHERE station = ?1 AND at >= ?3 AND NOT replay "
        "AND (NOT shadow OR json_extract(message, '$.model') = ?2) GROUP BY 1, 2",
        (station, model, since[0] if since else 0, UNSURE),
    ):
        if label in counts:
            counts[label][WHO[in_shadow]] = dict(zip(("events", "judged", "right"), map(int, figures), strict=True))
    return counts


@cache
def _bundled() -> dict[str, tuple[str, str]]:
    digests = {name: hashlib.sha256(STARTER.with_stem(name).read_bytes()).hexdigest() for name in BUNDLED_MODELS}
    return {digest[:8]: (name, digest) for name, digest in digests.items()}
