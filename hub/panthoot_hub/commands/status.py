"""What each station runs, and which commands it has yet to answer."""

import sqlite3
from collections import defaultdict


def waiting_commands(database: sqlite3.Connection) -> dict[str, list[str]]:
    """By station, and the oldest first: a few words for each command without an answer."""
    waiting = defaultdict[str, list[str]](list)
    for station, words in database.execute("SELECT station, subject FROM commands ORDER BY number"):
        waiting[station].append(words)
    return dict(waiting)
