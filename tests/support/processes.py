import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

PANTHOOT = [sys.executable, "-m", "panthoot_edge"]
DATA = Path(os.environ.get("PANTHOOT_DATA", Path(__file__).parents[3] / "shared" / "data")).resolve()


def program(name):
    """The path of a program. Without it a test is skipped, except in CI, which installs everything."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; `make setup` installs it")
    return path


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
        with self._out.open("w") as out, self._err.open("w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | options
            self.process = subprocess.Popen([*PANTHOOT, *map(str, arguments)], env=os.environ | (env or {}), **options)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def wait(self, timeout_s=120):
        return self.process.wait(timeout_s)

    def stop(self):
        self.process.terminate()
        return self.wait(15)

    def kill(self):
        self.process.kill()
        self.process.wait()
