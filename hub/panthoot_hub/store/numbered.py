"""Storing a detection or effort, whether it came through the broker or from a card."""

import logging
import sqlite3
from contextlib import suppress

from panthoot_edge.common.logs import Throttle
from panthoot_edge.protocol.messages import Detection, Effort
from panthoot_hub.store import detections, effort, sequence

_throttle = Throttle(logging.getLogger(__name__))


def add(
    database: sqlite3.Connection,
    message: Detection | Effort,
    now: float,
    *,
    imported: bool = False,
    counted: bool = True,
) -> bool:
    """Says whether its event or period is new. A message that is not `counted` was never sent under its number."""
    message = _by_the_true_clock(database, message)
    novelty = sequence.note_message(database, message, now) if counted else "new"
    if isinstance(message, Effort):
        is_new, id_reused = effort.add_effort(database, message, repeat=novelty == "repeat"), False
    else:
        outcome = detections.add_detection(database, message, now, novelty=novelty, imported=imported)
        is_new, id_reused = outcome != "known", outcome == "reused"
    if id_reused or (is_new and novelty == "repeat"):
        database.execute("UPDATE stations SET reused = reused + 1 WHERE name = ?", (message.station,))
        _throttle.warning(
            f"{message.station} uses its old numbers for new messages, as after being put back from an older copy of "
            "its card. They are kept, but one that goes missing cannot be noticed until the station is upgraded"
        )
    return is_new


def _by_the_true_clock(database: sqlite3.Connection, message: Detection | Effort) -> Detection | Effort:
    """A boot's true offset corrects what came before it, and what comes after."""
    if message.boot is None or message.clock_offset is None:
        return message
    key = (message.station, message.boot)
    if not message.clock_synced:
        known = database.execute("SELECT true_offset FROM boots WHERE station = ? AND boot = ?", key).fetchone()
        with suppress(ValueError):  # an offset that makes no sense is no reason to lose the message
            return message.corrected(known[0]) if known else message
        return message
    if database.execute("INSERT OR IGNORE INTO boots VALUES (?, ?, ?)", (*key, message.clock_offset)).rowcount:
        detections.correct(database, *key, message.clock_offset)
        effort.correct(database, *key, message.clock_offset)
    return message
