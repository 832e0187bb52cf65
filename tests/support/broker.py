import getpass
import json
import subprocess
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.processes import free_port, is_listening, program, until


class Mosquitto:
    """A real broker on loopback, which keeps its port and its sessions across restarts."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.folder, self.port, self.settings, self.process = folder, free_port(), settings, None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder.mkdir(exist_ok=True)

    def start(self, whole_configuration=None):
        own = f"persistence true\npersistence_location {self.folder}/\nmax_queued_messages 0\nset_tcp_nodelay true\n"
        text = whole_configuration or f"{own}listener {self.port} 127.0.0.1\n{self.settings}\n"
        (path := self.folder / "test.conf").write_text(f"user {getpass.getuser()}\n{text}")
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([program("mosquitto"), "-c", path], stdout=log, stderr=log)
        until(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()
            self.process = None

    def kill(self):
        """As `kill -9`, or a power cut: it saves nothing more."""
        self.process.kill()
        self.stop()


class Inbox:
    """A subscriber that shares no code with the product."""

    def __init__(self, port, topic="panthoot/#", login=None, tls=None, session=""):
        self.messages, subscribed = [], threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.reconnect_delay_set(1, 1)
        if login:
            self.client.username_pw_set(*login)
        if tls:
            self.client.tls_set(**tls)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(10)

    def payloads(self, kind):
        return [message.payload for message in self.messages if message.topic.endswith(f"/{kind}")]

    def json(self, kind):
        return [json.loads(payload, parse_constant=lambda name: 1 / 0) for payload in self.payloads(kind)]

    def detections(self, phase=None):
        return [message for message in self.json("detection") if phase in (None, message["phase"])]

    def publish(self, topic, payload, **options):
        self.client.publish(topic, payload, qos=1, **options).wait_for_publish(5)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
