"""A thread that keeps a broker connected, whatever the network does."""

import logging
import random
import threading
import time
from abc import ABC, abstractmethod

from panthoot_edge.common.logs import Throttle
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.dialler import Dialler
from panthoot_edge.mqtt.link import V5, Identity, Link, LinkError

log = logging.getLogger(__name__)
STEADY_S = 30
"""A connection that lasts this long was not part of a flapping."""


class Backoff:
    """Waits that double, with jitter so that a fleet does not return all at once."""

    def __init__(self, first_s: float = 0.5, longest_s: float = 30) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self._next_s = first_s

    def next_s(self) -> float:
        wait_s, self._next_s = self._next_s, min(2 * self._next_s, self._longest_s)
        return wait_s * random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next_s = self._first_s


class Connection(ABC):
    """Subclasses say who they are, and what to do while connected."""

    def __init__(self, settings: BrokerSettings, *, quiet: bool = False) -> None:
        """A `quiet` one runs beside another to the same broker, and leaves it to that to log its ups and downs."""
        self._quiet = quiet
        self.address = settings.address
        self.protocol: str | None = None
        """The MQTT version in use, while connected."""
        self.problem: str | None = None
        self.attempts = 0
        """Failed attempts to connect."""
        self._dialler = Dialler(settings)
        self._link: Link | None = None
        self._stopping, self._hurry = threading.Event(), threading.Event()
        self._throttle = Throttle(log)
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_s: float = 1.5) -> None:
        self._stopping.set()
        self.wake(hurry=True)
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    def wake(self, *, hurry: bool = False) -> None:
        """There is something to do. With `hurry`, a wait between attempts to connect is cut short."""
        if link := self._link:
            link.wake()
        if hurry:
            self._hurry.set()

    @abstractmethod
    def _identity(self) -> Identity: ...

    @abstractmethod
    def _serve(self, link: Link) -> None:
        """Use the link until it closes or `_stopping` is set. Raise LinkError to give it up."""

    def _unwanted_s(self) -> float:
        """For how long not to connect at all, unless `wake` hurries it."""
        return 0

    def _run(self) -> None:
        backoff = Backoff()
        while not self._stopping.is_set():
            began = time.monotonic()
            self._hurry.clear()
            if self._stopping.is_set():  # its wake-up may just have been cleared
                return
            if (wait_s := self._unwanted_s()) > 0:
                self._hurry.wait(min(wait_s, threading.TIMEOUT_MAX))
                continue
            try:
                self._connect_and_serve()
                backoff.reset()
                continue
            except LinkError as error:
                self.problem = str(error)
                if not self._quiet or self.protocol:
                    self._throttle.warning(f"broker {self.address}: {error}; trying again")
            except Exception:  # the thread must outlive any fault, or alerts would wait for ever
                self.problem = "an unexpected error; see the log"
                self._throttle.warning("unexpected error while talking to the broker", exc_info=True)
            if self.protocol and time.monotonic() - began > STEADY_S:
                backoff.reset()
            self.protocol, self.attempts = None, self.attempts + 1
            if not self._stopping.wait(0.1):
                self._hurry.wait(backoff.next_s())

    def _connect_and_serve(self) -> None:
        self._link = link = self._dialler.open(self._identity())
        self.protocol, self.problem = "5" if link.protocol == V5 else "3.1.1", None
        if not self._quiet:
            self._throttle.info(f"Panthoot is connected to {self.address} with MQTT {self.protocol}.")
        served = False
        try:
            self._serve(link)
            if link.closed.is_set() and not self._stopping.is_set():
                raise LinkError("the connection was lost")
            served, self.protocol = True, None
        finally:
            self._link = None
            link.hang_up(politely=served)
