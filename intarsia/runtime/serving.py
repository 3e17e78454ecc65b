"""The life of a server process."""

import logging
import signal
import threading
from contextlib import ExitStack, closing

from prometheus_client import start_http_server

from intarsia.common.settings import Settings
from intarsia.rpc.contracts import DESCRIPTORS
from intarsia.rpc.reception import Reception
from intarsia.rpc.server import Server
from intarsia.rpc.telemetry import log_as_json
from intarsia.runtime.assembly import alone, everything

log = logging.getLogger(__name__)


def run_until_signalled(name: str | None, settings: Settings) -> None:
    """Serve the named service, or all four behind the gateway, until SIGTERM or SIGINT."""
    log_as_json(settings.log_level)
    stopping = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stopping.set())
    role = name or "gateway"
    reception = Reception(role, settings)
    with ExitStack() as running:
        service = running.enter_context(
            closing(alone(name, settings) if name else everything(settings, is_server=True))
        )
        server = Server(DESCRIPTORS[role], service, reception, settings, settings.port_of(role))
        running.callback(server.stop)
        log.info("%s: gRPC on %s", role, server.address)
        if reception.is_public:
            from intarsia.gateway.http.server import HttpServer

            http = HttpServer(service, reception, settings)
            running.callback(http.stop)
            log.info("%s: HTTP and the web page on %s", role, http.url)
        if settings.metrics_port:
            start_http_server(settings.metrics_port, settings.host)
        while not stopping.wait(1):  # A signal that reaches another thread does not end a wait.
            pass
