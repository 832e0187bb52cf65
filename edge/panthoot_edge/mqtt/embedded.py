"""A small broker inside this process, on loopback, for trying things out. It speaks MQTT 3.1.1 only."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from panthoot_edge.common.errors import PanthootError


@contextmanager
def embedded_broker(port: int = 0) -> Iterator[str]:
    """Run a broker, on any free port by default, and give its address."""
    for noisy in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    if not port:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    try:
        try:
            broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
        except BrokerError:
            raise PanthootError(f"port {port} is taken; if a broker is there, use --broker localhost:{port}") from None
        try:
            yield f"mqtt://127.0.0.1:{port}"
        finally:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(2)
    finally:
        loop.call_soon_threadsafe(loop.stop)
