import json
import re
import threading
import uuid
from datetime import datetime
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN, EVENT_TYPE = "s3cret-t0ken", "acoustic_alert"


class EarthRanger(ThreadingHTTPServer):
    """Stands in on loopback for a site, with the behaviour of its server's published source.

    `trouble(method, path)` may give a status to answer with, or "lost": the request is done, and gets no answer.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.providers, self.sources, self.events, self.statuses = [], [], [], []
        self.trouble, self.lock = lambda method, path: None, threading.Lock()
        self.url = f"earthranger://{TOKEN}@127.0.0.1:{self.server_address[1]}/{EVENT_TYPE}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, body):
        if path == "eventproviders/":
            return _collection(method, self.providers, body)
        if own := re.fullmatch(r"eventprovider/([\w-]+)/eventsources", path):
            if body and body["event_type"] != EVENT_TYPE:
                return 400, {"event_type": f"Value '{body['event_type']}' does not exist."}
            return _collection(method, self.sources, body and body | {"eventprovider": own[1]})
        if (method, path) == ("GET", "events"):
            lower, upper = map(datetime.fromisoformat, json.loads(query["filter"])["date_range"].values())
            return _collection(method, [e for e in self.events if lower <= datetime.fromisoformat(e["time"]) <= upper])
        if (method, path) == ("POST", "events"):
            names = [(event["eventsource"], event["external_event_id"]) for event in self.events]
            if body["eventsource"] not in [source["id"] for source in self.sources]:
                return 400, {"eventsource": "It does not exist."}
            if (body["eventsource"], body["external_event_id"]) in names:
                return 409, {"external_event_id": "It exists."}
            return _collection(method, self.events, body | {"files": []})
        own = re.fullmatch(r"event/([\w-]+)(/files/)?", path)
        if not (event := own and next((event for event in self.events if event["id"] == own[1]), None)):
            return 404, {}
        if own[2]:
            return _collection(method, event["files"], body)
        event.update(body)
        return 200, event


def _collection(method, records, body=None):
    if method == "GET":
        return 200, {"count": len(records), "next": None, "results": records}
    records.append(body | {"id": str(uuid.uuid4())})
    return 201, records[-1]


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        site, address = self.server, urlsplit(self.path)
        path, body = address.path.removeprefix("/api/v1.0/activity/"), self._body()
        trouble = 401 if self.headers["Authorization"] != f"Bearer {TOKEN}" else site.trouble(self.command, path)
        with site.lock:
            is_refused = isinstance(trouble, int)
            status, data = (
                (trouble, {}) if is_refused else site.answer(self.command, path, dict(parse_qsl(address.query)), body)
            )
            site.statuses.append(status)
            content = json.dumps({"data": data, "status": {"code": status}}, default=len).encode()
        if trouble != "lost":
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def _body(self):
        raw, kind = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return json.loads(raw) if raw else None
        (part,) = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + raw).get_payload()
        assert part.get_param("name", header="Content-Disposition") == "filecontent.file"
        return {"filename": part.get_filename(), "content": part.get_payload(decode=True)}

    def log_message(self, *_):
        pass
