import json
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


class Pager(ThreadingHTTPServer):
    """Stands in on loopback for ntfy, Pushover and Twilio. It refuses what `accepts(recipient, text)` does not."""

    def __init__(self, accepts=lambda recipient, text: True):
        super().__init__(("127.0.0.1", 0), _Page)
        self.accepts, self.texts, self.refused = accepts, defaultdict(list), Counter()
        self.host = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def ntfy(self, *topics):
        return f"ntfy://{self.host}/{'/'.join(topics)}?mode=private&image=no"

    def close(self):
        self.shutdown()
        self.server_close()


class _Page(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
        recipient = fields.get("topic") or fields.get("To") or fields.get("user")
        text = fields.get("message") or fields["Body"]
        if accepted := self.server.accepts(recipient, text):
            self.server.texts[recipient].append(text)
        else:
            self.server.refused[recipient] += 1
        self.send_response(200 if accepted else 400)
        self.end_headers()

    def log_message(self, *_):
        pass
