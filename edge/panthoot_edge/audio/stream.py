"""RTSP and HTTP streams, through ffmpeg."""

import re
import shutil
from urllib.parse import urlsplit

from panthoot_edge.audio.child import Child, ChildSource
from panthoot_edge.audio.source import BLOCK_S
from panthoot_edge.errors import PanthootError

SCHEMES = ("rtsp", "rtsps", "http", "https")
_DURATION = re.compile(rb"Duration: (\d+):(\d\d):(\d\d)")


class NetworkStream(ChildSource):
    stall_s = 10

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise PanthootError("the input's address is not a valid URL") from None
        if parts.scheme not in SCHEMES or not parts.hostname:
            raise PanthootError(f"a stream's address must start with {', '.join(f'{s}://' for s in SCHEMES)}")
        if not shutil.which("ffmpeg"):
            raise PanthootError("a stream needs ffmpeg: run `sudo apt install ffmpeg`")
        self._url, self._is_rtsp = url, parts.scheme.startswith("rtsp")
        self._public = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"  # logins and paths hold secrets

    def _start(self) -> Child:
        # Its own time-out ends an ffmpeg whose station was killed. A playlist may not lead it to local files.
        options = ["-timeout", "30000000", "-protocol_whitelist", "http,https,tcp,tls,rtp,udp,crypto,httpproxy"]
        options += ["-rtsp_transport", "tcp", "-allowed_media_types", "audio"] if self._is_rtsp else []
        options += ["-tls_verify", "1"] if self._url.lower().startswith("https") else []
        quiet = ["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info", "-analyzeduration", "500000"]
        output = ["-vn", "-map_metadata", "-1", "-c:a", "pcm_f32be", "-f", "au", "-"]
        # Waiting a block's length absorbs a burst, and never holds a live stream back.
        return Child(["ffmpeg", *quiet, *options, "-i", self._url, *output], patience_s=BLOCK_S, sample_type=">f4")

    def _name(self, note: str) -> str:
        return self._public

    def _why_lost(self, child: Child, last_line: str | None, heard_s: float) -> str | None:
        if last_line is None:
            return f"{self._public} has stopped sending"
        if length := _DURATION.search(child.first_words):
            hours, minutes, seconds = map(int, length.groups())
            if heard_s and heard_s >= 3600 * hours + 60 * minutes + seconds - 1:  # it was a recording
                return None
        errors = re.findall(r"\[(?:error|fatal)\] (.*)", child.last_words.decode(errors="replace"))
        cause = (
            re.sub(r"\S+://\S+ ?| ?@ 0x\w+", "", errors[-1].replace(self._url, "")).strip(": ")
            if errors
            else "it has ended"
        )
        return f"{self._public}: {cause}"
