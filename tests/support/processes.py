import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

INSTALLED = os.environ.get("TESTS_PANTHOOT")
"""Another install's `panthoot`, to be run in place of this checkout's."""
PANTHOOT = [INSTALLED] if INSTALLED else [sys.executable, "-m", "panthoot_edge"]
DATA = Path(os.environ.get("PANTHOOT_DATA", Path(__file__).parents[3] / "shared" / "data")).resolve()
IS_WINDOWS = sys.platform == "win32"
unix_only = pytest.mark.skipif(IS_WINDOWS, reason="it needs Unix's signals, terminals, links or rights to files")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux, as a field station has")


def lacking(reason):
    """The test is skipped, except under `.ci/run`, which installs everything."""
    (pytest.fail if os.environ.get("TESTS_LACK_NOTHING") else pytest.skip)(reason)


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or lacking(f"{name} is not installed")


def with_slashes(text):
    """On Windows, the paths below the current folder as the tests spell them."""

    def respelt(path):
        return path[0].replace("\\", "/") if Path(path[1]).is_dir() else path[0]

    return re.sub(r"(?<![\w\\:.-])([\w.-]+)(\\[\w.-]+)+", respelt, text) if IS_WINDOWS else text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition, timeout_s=30):
    """Wait for something true, and give it. The condition may look into a list that is still empty."""
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(IndexError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.02)


class Running:
    """A `panthoot` command in its own process, with its output in files."""

    def __init__(self, folder, *arguments, env=None, **options):
        number = len(list(folder.glob("stdout-*")))
        self._out, self._err = folder / f"stdout-{number}", folder / f"stderr-{number}"
        group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if IS_WINDOWS else {}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | group | options
            self.process = subprocess.Popen([*PANTHOOT, *map(str, arguments)], env=os.environ | (env or {}), **options)

    @property
    def out(self):
        return self._out.read_text("utf-8")

    @property
    def err(self):
        return self._err.read_text("utf-8")

    def wait(self, timeout_s=120):
        return self.process.wait(timeout_s)

    def stop(self):
        self.process.send_signal(signal.CTRL_BREAK_EVENT if IS_WINDOWS else signal.SIGTERM)
        return self.wait(15)

    def kill(self):
        self.process.kill()
        self.process.wait()
