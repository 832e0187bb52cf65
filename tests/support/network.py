import socket
import threading
from contextlib import suppress


class Relay:
    """A link on loopback between clients and one of our own servers, which can be cut, and counts its bytes."""

    def __init__(self, port):
        self._port, self._server = port, socket.create_server(("127.0.0.1", 0))
        self._open, self._swallowed = [], set()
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

    def close(self):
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
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if source not in self._swallowed:
                    self.bytes, self.packets = self.bytes + len(data), self.packets + 1
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
