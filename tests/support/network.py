import socket
import threading
import time
from contextlib import suppress


class Relay:
    """A link on loopback between clients and one of our own servers, which can be cut, and counts its bytes.

    With `rate`, it carries that many bytes a second each way. What waits for its turn does so in the sockets'
    buffers, which hold megabytes, as those of a modem may. With `breaks_at`, so many bytes at once cut it.
    """

    def __init__(self, port, rate=None):
        self.rate, self.breaks_at, self._flowing = rate, None, threading.Event()
        self._flowing.set()
        self._port, self._server = port, socket.create_server(("127.0.0.1", 0))
        self._open, self._swallowed, self._free_at, self._lock = [], set(), {}, threading.Lock()
        self.port = self._server.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.up, self.bytes, self.packets, self.connections = True, 0, 0, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        connections, self._open = self._open, []
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def swallow(self):
        """The present connections stay open and carry nothing more."""
        self._swallowed |= set(self._open)

    def hold(self):
        """Nothing passes until `release`, and nothing is lost."""
        self._flowing.clear()

    def release(self):
        self._flowing.set()

    def close(self):
        self.release()
        self.cut()
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._server.accept()[0], socket.socket()
                if not self.up or far.connect_ex(("127.0.0.1", self._port)):
                    near.close()
                    far.close()
                    continue
                self._open, self.connections = [*self._open, near, far], self.connections + 1
                for ends in ((near, far, True), (far, near, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _turn(self, upward, takes_s):
        """How long until this has passed, since all connections share the link."""
        with self._lock:
            now = time.monotonic()
            self._free_at[upward] = max(now - 0.01, self._free_at.get(upward, 0)) + takes_s
            return max(0, self._free_at[upward] - now)

    def _carry(self, source, sink, upward):
        with suppress(OSError), source:
            while data := source.recv(self.rate // 10 if self.rate else 65536):
                self._flowing.wait()
                if self.breaks_at and len(data) >= self.breaks_at:
                    self.cut()
                if rate := self.rate:
                    time.sleep(self._turn(upward, len(data) / rate))
                if source not in self._swallowed:
                    self.bytes, self.packets = self.bytes + len(data), self.packets + 1
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
