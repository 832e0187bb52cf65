"""Serving the page until Ctrl-C or SIGTERM."""

import logging
import socket

import uvicorn
from fastapi import FastAPI

from panthoot_edge.cli.options import on_stop_signals
from panthoot_edge.common.errors import PanthootError
from panthoot_hub.settings import WebSettings, is_loopback

log = logging.getLogger(__name__)


def serve(app: FastAPI, settings: WebSettings) -> None:
    is_v6 = ":" in settings.host
    try:
        listener = socket.create_server(
            (settings.host, settings.port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except OSError as error:
        raise PanthootError(
            f"cannot serve on {settings.host} port {settings.port} ({error.strerror}); try another --port"
        ) from None
    config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=2)
    server, host = uvicorn.Server(config), f"[{settings.host}]" if is_v6 else settings.host
    if not is_loopback(settings.host):
        log.warning("The page and its login travel unencrypted. Use a VPN, or a proxy with TLS.")
    # uvicorn raises a signal again once it has stopped, and that must not end the process before the hub has.
    with listener, on_stop_signals(lambda: setattr(server, "should_exit", True)):
        log.info("Panthoot is running, and the page is at http://%s:%d", host, listener.getsockname()[1])
        log.info("Open that address in a browser. Ctrl-C ends this.")
        server.run([listener])
