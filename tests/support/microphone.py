import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.processes import lacking, program, until


class VirtualMicrophone:
    """A private PulseAudio server. With `env`, PortAudio sees it as the device `pulse`, and hears what is played."""

    def __init__(self, rate=48000, channels=1, *, prompt=True):
        """A `prompt` server starts to play at once, at the price of waking its listeners 20 times a second."""
        self._folder = Path(tempfile.mkdtemp(prefix="mic"))  # a socket's path must be short
        self._sink = f"module-null-sink sink_name=mic rate={rate} channels={channels} norewinds={int(prompt)}"
        self._server, self._players = None, []
        (self._folder / "client.conf").write_text("autospawn = no\n")
        self.env = {
            "XDG_RUNTIME_DIR": str(self._folder),
            "HOME": str(self._folder),
            "PULSE_CLIENTCONFIG": str(self._folder / "client.conf"),
            "PULSE_SERVER": f"unix:{self._folder}/pulse/native",
        }

    def plug_in(self):
        if sys.platform != "linux":
            lacking("only on Linux does PortAudio hear PulseAudio")
        command = [program("pulseaudio"), "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        self._server = self._start([*command, "-L", "module-native-protocol-unix", "-L", self._sink])
        until(lambda: self._start([program("pactl"), "get-sink-volume", "mic"]).wait() == 0)
        return self

    def unplug(self):
        for process in (*self._players, self._server):
            if process:
                process.terminate()
                process.wait()
        self._server, self._players = None, []

    def play(self, path):
        self._players.append(self._start([program("paplay"), "-d", "mic", path]))
        return self._players[-1]

    def signal(self, number):
        self._server.send_signal(number)

    def close(self):
        self.unplug()
        shutil.rmtree(self._folder)

    def _start(self, command):
        return subprocess.Popen(
            command, env=os.environ | self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
