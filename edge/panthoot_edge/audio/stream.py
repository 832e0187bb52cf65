"""RTSP and HTTP streams, through ffmpeg."""

import errno
import os
import re
import shutil
from collections.abc import Generator

from panthoot_edge.audio.address import read_address
from panthoot_edge.audio.child import Child
from panthoot_edge.audio.pace import Pace
from panthoot_edge.audio.source import RETRY_S, Item, Lost, Opened, drain, pause, until_ready
from panthoot_edge.common.errors import PanthootError

PROTOCOLS = "http,https,tcp,tls,rtp,udp,crypto,httpproxy"
"""A playlist may not lead ffmpeg to local files."""
_LENGTH_KEY = "lavf.concatdec.duration"
_LENGTH_US = re.compile(rf"{_LENGTH_KEY}=(\d+)".encode())
_CAUSES = {
    "Failed to resolve hostname": "its host's name is not known",
    "certificate": "its certificate cannot be trusted",
    "401 Unauthorized": "it refuses the user's name or the password",
    "403 Forbidden": "it forbids this login",
    "404 Not Found": "it has no such path",
    "Server returned": "it answers with an error",
    "does not contain any stream": "it has no sound",
    "unknown keyword 'option'": "a stream needs ffmpeg 5 or later",
    "Invalid data found": "it sends nothing that ffmpeg can play",
} | {os.strerror(number): os.strerror(number) for number in errno.errorcode}
"""ffmpeg's own lines quote the address, whole or in pieces, so they are only searched and never passed on."""


class NetworkStream:
    """ffmpeg is started again whenever it ends, or gives nothing for `stall_s`."""

    stall_s = 10

    def __init__(self, url: str, pace: Pace | None = None) -> None:
        self._address, self._pace = read_address(url), pace or Pace()
        if not shutil.which("ffmpeg"):
            raise PanthootError("a stream needs ffmpeg: run `sudo apt install ffmpeg`")

    def items(self) -> Generator[Item, None, None]:
        while True:
            child, heard_s = self._start(), 0.0
            try:
                yield from until_ready(child.ready)
                if child.format and child.ring:
                    rate, channels = child.format
                    yield Opened(str(self._address), rate, channels, live=True)
                    for block in drain(child.ring, rate, self._pace, self.stall_s):
                        heard_s += len(block.samples) / rate if block else 0
                        yield block
                stalled = not (child.ring.finished if child.ring else child.ready.is_set())
            finally:
                child.end()
            if (
                reason := f"{self._address} has stopped sending" if stalled else self._why_ended(child, heard_s)
            ) is None:
                return
            yield Lost(reason)
            yield from pause(RETRY_S, self._pace)

    def _start(self) -> Child:
        quiet = ["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info", "-analyzeduration", "500000"]
        # Arguments show in the process list, so the address comes on standard input, as a list of one file.
        source = ["-f", "concat", "-safe", "0", "-protocol_whitelist", f"pipe,{PROTOCOLS}"]
        source += ["-segment_time_metadata", "1", "-i", "pipe:0"]
        tell_length = ["-af", f"ametadata=print:key={_LENGTH_KEY}:enable=not(n)"]
        output = ["-vn", "-map_metadata", "-1", "-c:a", "pcm_f32be", "-f", "au", "-"]
        return Child(["ffmpeg", *quiet, *source, *tell_length, *output], self._file_list())

    def _file_list(self) -> bytes:
        # Its own time-out ends an ffmpeg whose station was killed.
        options = ["timeout 30000000", "analyzeduration 500000", f"protocol_whitelist {PROTOCOLS}"]
        if self._address.scheme.startswith("rtsp"):
            options += ["rtsp_transport tcp", "allowed_media_types audio"]
        elif self._address.scheme == "https":
            options += ["tls_verify 1"]
        url = self._address.url.replace("'", r"'\''")
        return "".join([f"file '{url}'\n", *(f"option {option}\n" for option in options)]).encode()

    def _why_ended(self, child: Child, heard_s: float) -> str | None:
        """None if the audio has come to its proper end."""
        length = _LENGTH_US.search(child.first_words)
        if length and heard_s and heard_s >= int(length[1]) / 1e6 - 1:  # it was a recording
            return None
        errors = " ".join(re.findall(r"\[(?:error|fatal)\] (.*)", child.last_words.decode(errors="replace")))
        errors = errors.replace(self._address.url, "")
        otherwise = "ffmpeg cannot play it" if errors and not heard_s else "it has ended"
        cause = next((cause for words, cause in _CAUSES.items() if words in errors), otherwise)
        hint = "" if self._address.host or heard_s else "; in a password, write / as %2F, ? as %3F and # as %23"
        return f"{self._address}: {cause}{hint}"
