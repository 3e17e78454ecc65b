"""Keeps other sites' pages out, bounds request bodies, and turns errors into responses."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from intarsia.errors import IntarsiaError, InvalidArgumentError, PermissionDeniedError
from intarsia.rpc.json_form import as_json
from intarsia.rpc.reception import is_loopback

_HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "private, no-cache",
}


def error_response(_: Request, error: Exception) -> Response:
    assert isinstance(error, IntarsiaError)
    status = 413 if error.reason == "REQUEST_TOO_LARGE" else _HTTP_STATUS.get(error.status, 500)
    return JSONResponse({"error": as_json(error.as_message())}, status)


class Guard:
    def __init__(self, app: ASGIApp, is_keyless: bool, max_bytes: int) -> None:
        self._app = app
        self._is_keyless = is_keyless
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, received = Request(scope), 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        async def labelling(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        try:
            self._check_size(int(request.headers.get("content-length", 0)))
            if self._is_keyless:  # With keys there is no need: a browser never adds one by itself.
                _check_site(request)
        except IntarsiaError as error:
            app = error_response(request, error)
        await app(scope, counting, labelling)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise InvalidArgumentError(
                f"the request passes the limit of {self._max_bytes:,} bytes", "REQUEST_TOO_LARGE"
            )


def _check_site(request: Request) -> None:
    host = request.headers.get("host", "")
    # Another site can make its own name resolve to this machine.
    if not is_loopback(re.sub(r":\d+$", "", host).strip("[]").lower()):
        raise PermissionDeniedError("a gateway with no key answers only to localhost", "FOREIGN_HOST")
    own = f"{request.scope['scheme']}://{host}"
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
    if is_foreign or request.headers.get("origin", own) != own:
        raise PermissionDeniedError("a gateway with no key answers only its own page", "FOREIGN_ORIGIN")
