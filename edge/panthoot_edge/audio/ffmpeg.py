"""Sound files that libsndfile cannot read, such as a phone's M4A, decoded by ffmpeg as they are read."""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from panthoot_edge.audio.child import AU_HEADER
from panthoot_edge.audio.decoder import Damaged, Unreadable
from panthoot_edge.common.arrays import Floats, as_floats

# Without playlists: a file on a card must not lead ffmpeg to other files, or onto the network.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,matroska,mov,mp3,mpc,mpc8,ogg,tta,w64,wav,wv"
_EXACT_SEEKING = re.compile(r"Input #0, (mov|aac|mp3|wv),")
"""The others keep time in milliseconds, so their samples are counted from the start."""
_WARM_UP_S, _NEAR_S = 1, 30
_ERROR = re.compile(r"\[(?:error|fatal)\] ([^\r\n]*)")
_INSTALLING = {"win32": "winget install Gyan.FFmpeg", "darwin": "brew install ffmpeg"}


class FfmpegDecoder:
    comment = artist = guano = ""
    leaves_out_quiet = False

    def __init__(self, path: Path) -> None:
        if not shutil.which("ffmpeg"):
            how = _INSTALLING.get(sys.platform, "on Debian or Ubuntu: sudo apt install ffmpeg")
            raise Unreadable(
                f"only WAV, FLAC, Ogg, plain MP3 and AIFF are read without ffmpeg; install it ({how}), "
                "or convert the file to WAV"
            )
        self._path, self._open = path, ExitStack()
        self._start(0)
        self._seeks_exactly = bool(_EXACT_SEEKING.search(self._words()))

    def close(self) -> None:
        self._open.close()

    def stated_length(self) -> int | None:
        return None

    def read(self, count: int) -> Floats:
        size = 4 * self.channels
        raw = self._out.read(count * size)
        if not raw:
            errors = _ERROR.findall(self._words()) if self._process.wait() else []
            if self._process.returncode or self._lost_audio():
                raise Damaged(
                    errors[-1].strip(" .")
                    if errors
                    else "a part that cannot be decoded is missing, so later times are early"
                )
        self._position += len(raw) // size
        return as_floats(np.frombuffer(raw, ">f4", len(raw) // size * self.channels).reshape(-1, self.channels))

    def seek(self, position: int) -> int:
        ahead = position - self._position
        if ahead < 0 or (self._seeks_exactly and ahead > _NEAR_S * self.rate):
            self._start(max(0, position // self.rate - _WARM_UP_S) * self._seeks_exactly)
        while self._position < position and len(self.read(min(position - self._position, 2**18))):
            pass
        return self._position

    def _start(self, second: int) -> None:
        self._open.close()
        quiet = ["-nostdin", "-hide_banner", "-nostats", "-loglevel", "repeat+level+info"]
        source = ["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS, *["-ss", str(second)] * bool(second)]
        output = ["-map", "0:a:0", "-map_metadata", "-1", "-c:a", "pcm_f32be", "-f", "au", "-"]
        command = ["ffmpeg", *quiet, *source, "-i", f"file:{self._path.absolute()}", *output]
        self._log = self._open.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._process = self._open.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._log))
        self._open.callback(self._process.kill)
        assert self._process.stdout is not None
        self._out = self._process.stdout
        if len(header := self._out.read(AU_HEADER.size)) < AU_HEADER.size:
            self._process.wait()
            words = self._words()
            self.close()
            raise Unreadable("it has no sound track" if "matches no streams" in words else _first_error(words))
        _, size, _, _, rate, channels = AU_HEADER.unpack(header)
        self._out.read(size - AU_HEADER.size)
        self.rate: int = rate
        self.channels: int = channels
        self._position: int = second * rate

    def _words(self) -> str:
        self._log.seek(0)
        return self._log.read(2**20).decode(errors="replace")

    def _lost_audio(self) -> bool:
        """ffmpeg passes over what it cannot decode, which moves all later times."""
        return bool(_ERROR.search(self._words().partition("Output #0")[2]))


def _first_error(words: str) -> str:
    errors = _ERROR.findall(words)
    return errors[0].rpartition(": ")[2].strip(" .") if errors else "ffmpeg gave nothing"
