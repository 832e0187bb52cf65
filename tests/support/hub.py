import json
import re
import threading
import time
import urllib.error
import urllib.request
from datetime import UTC
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import patch

from panthoot_edge.mqtt.link import Received
from panthoot_hub.intake import messages as intake
from panthoot_hub.store import events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.database import Store
from tests.support.messages import detection
from tests.support.processes import until


class Site:
    """The page's server, as another program sees it."""

    def __init__(self, running):
        self.running = running
        self.url = until(
            lambda: re.search(r"the page is at (\S+)", running.err) or (running.process.poll() is not None and 1 / 0)
        )[1]

    def request(self, path, method="GET", body=None, **headers):
        """The status and the content."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-").title(): value for name, value in headers.items()
        }
        try:
            with urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers, method=method)
            ) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def text(self, path, *more):
        status, content = self.request(f"/api/{path}", *more)
        assert status == 200, content
        return content.decode()

    def get(self, path, *more):
        return json.loads(self.text(path, *more))

    def events(self, query=""):
        return self.get(f"events?{query}")["events"]

    def connected(self):
        until(lambda: self.get("about")["broker"]["connected"])
        return self


class Office:
    """A hub's intake and store, without a broker or a page."""

    def __init__(self, folder):
        self.store = Store(folder)
        self.close = self.store.close

    def take(self, *messages, at=None):
        with patch.object(intake, "time", SimpleNamespace(time=lambda: at or time.time())):
            intake.Intake(self.store).take([own if isinstance(own, Received) else received(own) for own in messages])

    def rows(self, query):
        with self.store.reading() as database:
            return list(map(tuple, database.execute(query)))

    def events(self, zone=UTC, **chosen):
        with self.store.reading() as database:
            return list(events.select_events(database, events.Filter(**chosen).in_zone(zone)))

    def stations(self, now=None):
        with self.store.reading() as database:
            return summaries.stations(database, now or time.time())

    def activity(self, zone=UTC, **chosen):
        with self.store.reading() as database:
            return activity(database, events.Filter(**chosen).in_zone(zone), zone)

    def total(self, name):
        return sum(day[name] or 0 for day in self.activity()["by_day"])


class Phone(HTTPServer):
    """Takes Apprise's JSON notifications on loopback, after failing a given number of times."""

    def __init__(self, failures=0):
        super().__init__(("127.0.0.1", 0), _Ring)
        self.titles = []
        self.failures, self.rings, self.url = failures, [], f"json://127.0.0.1:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Ring(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.failures -= 1
        if self.server.failures < 0:
            self.server.titles.append(body["title"])
            self.server.rings.append(body["message"])
        self.send_response(200 if self.server.failures < 0 else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


def received(message):
    return Received(f"panthoot/{message.station}/{message.KIND}", message.payload().encode(), False, 0, 1)


def publish(inbox, message):
    inbox.publish(f"panthoot/{message.station}/{message.KIND}", message.payload(), retain=message.KIND == "health")


def numbered(seq, **changes):
    return detection(**{"stream": "s", "seq": seq, "id": f"s-{seq}"} | changes)
