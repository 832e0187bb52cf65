"""Clips that stations have handed over."""

import io
import sqlite3

import soundfile

from panthoot_edge.common.files import write_durably
from panthoot_hub.store.database import Store

CLIP_BYTES, CLIP_SAMPLES = 8_000_000, 30_000_000


def as_wav(flac: bytes) -> bytes:
    """For players. Chromium's cannot seek to the last second or two of a FLAC that has no seek table."""
    samples, rate = soundfile.read(io.BytesIO(flac), dtype="int16")
    soundfile.write(wav := io.BytesIO(), samples, rate, "PCM_16", format="WAV")
    return wav.getvalue()


def keep(store: Store, database: sqlite3.Connection, station: str, event_id: str, flac: bytes) -> bool:
    """Only for an event of that station, and only once. Says whether it was new, or raises ValueError."""
    event = database.execute("SELECT n, clip FROM events WHERE station = ? AND id = ?", (station, event_id)).fetchone()
    if event is None or len(flac) > CLIP_BYTES or not flac.startswith(b"fLaC"):
        raise ValueError("it is not the FLAC clip of a known event")
    try:
        info = soundfile.info(io.BytesIO(flac))
    except soundfile.LibsndfileError:
        raise ValueError("the clip is damaged") from None
    if not 0 < info.frames * info.channels <= CLIP_SAMPLES:
        raise ValueError("the clip is empty or too long")
    if event["clip"] == "here":
        return False
    write_durably(store.clip_path(event["n"]), flac)
    database.execute("UPDATE events SET clip = 'here' WHERE n = ?", (event["n"],))
    return True
