"""A small broker inside this process, on loopback, for trying things out. It speaks MQTT 3.1.1 only."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.session import Session

from panthoot_edge.common.errors import PanthootError


class _Broker(Broker):  # type: ignore[misc]
    """amqtt gives a client that connects the retained messages of everybody's subscriptions, and not only its own."""

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        if any(own.client_id == session.client_id for own, _ in self.subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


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
        broker = _Broker(config)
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
