"""The true extent of MP3, Ogg and FLAC files. libsndfile reads only a first stream, and only as far as it expects."""

import mmap
import re
import struct
from itertools import pairwise
from pathlib import Path

from panthoot_edge.audio.pieces import Piece

_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}.{4}\x00{4}", re.DOTALL)
_MP3_HEADER = re.compile(rb"\xff[\xe0-\xff].{11,36}?(?:Xing|Info)\x00\x00\x00[\x03\x07\x0b\x0f]", re.DOTALL)
_MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_ID3V1 = 128
_FLAC_COUNT = 22


def streams_in(path: Path, format: str) -> list[Piece]:
    """More than one where files were joined end to end, as recordings of a network stream often are."""
    with _mapped(path) as content:
        starts = (
            [page.start() for page in _OGG_FIRST_PAGE.finditer(content)] if format == "OGG" else _mp3_starts(content)
        )
        return [Piece(start, end - start) for start, end in pairwise([0, *starts[1:], len(content)])]


def states_its_length(path: Path, stream: Piece) -> bool:
    with _mapped(path) as content:
        return bool(_MP3_HEADER.match(content, _after_tags(content, stream.offset or 0)))


def flac_without_length(path: Path) -> list[Piece]:
    """The file with zeros for its count of samples, which is how FLAC says that it does not know."""
    with _mapped(path) as content:
        count = _after_tags(content, 0) + _FLAC_COUNT
        return [Piece(0, count), Piece(None, 4), Piece(count + 4, len(content) - count - 4)]


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _mp3_starts(content: mmap.mmap) -> list[int]:
    """An encoder's header says how many bytes it speaks for. Any frames after those are another stream."""
    starts = [0]
    while header := _MP3_HEADER.match(content, first := _after_tags(content, starts[-1])):
        size = struct.unpack(">II", content[header.end() : header.end() + 8].ljust(8))[1]
        if not size or not _MP3_SYNC.match(content, following := _after_tags(content, first + size)):
            break
        starts.append(following)
    return starts


def _after_tags(content: mmap.mmap, position: int) -> int:
    position += _ID3V1 * (content[position : position + 3] == b"TAG")
    if content[position : position + 3] == b"ID3":
        position += 10 + sum(
            byte << 7 * place for place, byte in enumerate(content[position + 6 : position + 10][::-1])
        )
    return position
