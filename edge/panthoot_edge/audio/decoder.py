"""What `AudioFile` asks of libsndfile and of ffmpeg."""

from typing import Protocol

from panthoot_edge.common.arrays import Floats


class Unreadable(Exception):
    """This decoder cannot open the file."""


class Damaged(Exception):
    """Reading cannot go on."""


class Decoder(Protocol):
    rate: int
    channels: int
    comment: str
    artist: str
    guano: str
    leaves_out_quiet: bool
    """Whether the recorder listened to the silences in it, and saw no reason to store them."""

    def read(self, count: int) -> Floats:
        """At most so many samples, shaped (samples, channels). None are left at the end."""

    def seek(self, position: int) -> int:
        """Gives the position that it reached."""

    def stated_length(self) -> int | None:
        """In samples, if that can be known without reading them."""

    def close(self) -> None: ...
