"""WAV files as recorders write them."""

import struct

import numpy as np

from tests.support import sounds

SERIAL = "24E144055E080032"


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + b"\0" * (len(content) % 2)


def wav(path, data, *, size=None, before=b"", after=b"", rate=sounds.RATE):
    body = (
        chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
        + before
        + chunk(b"data", data, size)
        + after
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(chunk(b"RIFF", b"WAVE" + body, 36 + size if size is not None and size < 2**31 else None))
    return path


def comment(text, serial=None):
    artist = chunk(b"IART", f"AudioMoth {serial}\0".encode()) if serial else b""
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode() + b"\0") + artist)


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version: 1.0", *lines]).encode())


def recorded(path, notes=b"", seconds=1):
    return wav(path, (sounds.noise(seconds) * 32768).astype("<i2").tobytes(), before=notes)


def triggered(path, stretches, rate):
    """An AudioMoth file that holds each stretch after leaving out so many blocks."""
    data = b""
    for blocks, samples in stretches:
        marker = np.array([1 if blocks >> bit & 1 else -1 for bit in range(32)], "<i2").tobytes().ljust(512, b"\0")
        data += marker + samples.tobytes()[: len(samples) // 256 * 512]
    return wav(path, data, before=chunk(b"JUNK", bytes(460)), rate=rate)
