"""Runs the HTTP application in a thread."""

import socket
import threading

import uvicorn

from intarsia.common.settings import Settings
from intarsia.errors import FailedPreconditionError
from intarsia.gateway.http.application import application
from intarsia.rpc.contracts import Service
from intarsia.rpc.reception import Reception
from intarsia.rpc.server import GRACE_SECONDS


class HttpServer:
    """Listens from construction until `stop`."""

    def __init__(self, gateway: Service, reception: Reception, settings: Settings) -> None:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            listener = socket.create_server((settings.host, settings.http_port), family=family)
        except OSError as error:
            raise FailedPreconditionError(
                f"cannot listen on {settings.url_host}:{settings.http_port} (--http-port): {error.strerror}"
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"{'https' if settings.tls_cert else 'http'}://{settings.url_host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            application(gateway, reception, settings),
            log_config=None,
            access_log=False,
            lifespan="off",
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
