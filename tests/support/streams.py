import base64
import socketserver
import struct
import threading
import time
from contextlib import suppress

import numpy as np

RATE = 16000
SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\n"
SDP += f"m=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/{RATE}/1\r\na=control:a\r\n"


class Camera(socketserver.ThreadingTCPServer):
    """An RTSP or HTTP source on loopback. To each connection it sends the next of `programme`, and then nothing.

    Over HTTP, a WAV is served as a recording, and anything else as a broadcast of unknown length.
    """

    daemon_threads = True

    def __init__(self, programme, login=None):
        """With `login`, as `user:password`, it serves nobody else."""
        super().__init__(("127.0.0.1", 0), _Session)
        self.authorization, self.paths = login and f"Basic {base64.b64encode(login.encode()).decode()}", []
        self.programme, self.port, self.closed = list(programme), self.server_address[1], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while request := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
                method, headers = request[0].split()[0], dict(line.split(": ", 1) for line in request[1:])
                self.server.paths.append(request[0].split()[1])
                if self.server.authorization not in (None, headers.get("Authorization")):
                    refusal = f"{request[0].split()[2]} 401 Unauthorized\r\nCSeq: {headers.get('CSeq')}\r\n"
                    self.wfile.write(
                        f'{refusal}WWW-Authenticate: Basic realm="c"\r\nContent-Length: 0\r\n\r\n'.encode()
                    )
                    continue
                if method == "GET":
                    body = self.server.programme.pop(0)
                    length = b"Content-Length: %d\r\n" % len(body) if body.startswith(b"RIFF") else b""
                    self.wfile.write(b"HTTP/1.0 200 OK\r\n%b\r\n%b" % (length, body))
                    return
                body = SDP if method == "DESCRIBE" else ""
                transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * (method == "SETUP")
                reply = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{transport}"
                self.wfile.write(f"{reply}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                if method == "PLAY":
                    self._play(self.server.programme.pop(0) if self.server.programme else np.zeros(0))
                    self.server.closed.wait()
                    return

    def _play(self, samples):
        for number, first in enumerate(range(0, len(samples), 640)):
            packet = (
                struct.pack(">BBHII", 0x80, 96, number, first, 1)
                + (samples[first : first + 640] * 32767).astype(">i2").tobytes()
            )
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(0.002)
