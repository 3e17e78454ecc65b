"""Routes: /v1/METHOD for each RPC, /openapi.json, /metrics, /health and the page."""

import asyncio
import itertools
import json
import math
import threading
from collections.abc import Iterator
from contextvars import Context, copy_context
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, from_thread, to_thread
from google.protobuf.descriptor import MethodDescriptor
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from intarsia.common.settings import Settings
from intarsia.errors import IntarsiaError, NotFoundError, ResourceExhaustedError
from intarsia.gateway.http.guard import Guard, error_response
from intarsia.gateway.http.openapi import openapi
from intarsia.gateway.http.requests import read_messages
from intarsia.rpc.call import REQUEST_ID, python_name
from intarsia.rpc.contracts import DESCRIPTORS, Service
from intarsia.rpc.json_form import as_json
from intarsia.rpc.reception import Reception, only_reads
from intarsia.v1.intarsia_pb2 import Preview


def application(gateway: Service, reception: Reception, settings: Settings) -> Starlette:
    threads = CapacityLimiter(settings.max_calls)

    def route(method: MethodDescriptor) -> Route:
        function = getattr(gateway, python_name(method))

        def replies(request: Request) -> Iterator[Any]:
            """The request's id, and then each reply."""
            is_stream = method.client_streaming or method.server_streaming
            seconds, has_left = math.inf if is_stream else settings.timeout, threading.Event()
            with reception.attending(method, request.headers, seconds, lambda: not has_left.is_set()) as call:
                yield call.request_id
                messages = from_thread.run(read_messages, request, method)
                request.state.watch = from_thread.run_sync(asyncio.create_task, _watch(request, has_left))
                reply = function(messages if method.client_streaming else messages[0])
                yield from reply if method.server_streaming else [reply]

        def respond(request: Request) -> Response:
            stream = replies(request)
            headers = {REQUEST_ID: next(stream)}
            first = list(itertools.islice(stream, 1 if method.server_streaming else None))
            if method.server_streaming:
                return StreamingResponse(
                    _lines(itertools.chain(first, stream), copy_context()), 200, headers, "application/x-ndjson"
                )
            if isinstance(first[0], Preview) and request.method == "GET":
                return Response(first[0].data, 200, headers, first[0].media_type)
            return JSONResponse(as_json(first[0]), 200, headers)

        async def endpoint(request: Request) -> Response:
            if not threads.available_tokens:
                raise ResourceExhaustedError("the gateway is busy; try again later", "OVERLOADED")
            return await to_thread.run_sync(respond, request, limiter=threads)

        return Route(f"/v1/{method.name}", endpoint, methods=["POST", "GET"] if only_reads(method) else ["POST"])

    def unknown(request: Request) -> Response:
        called = f"{request.method} {request.scope['path']}"
        raise NotFoundError(f"there is no {called}; writes need POST, and /openapi.json lists all", "UNKNOWN_METHOD")

    def metrics(request: Request) -> Response:
        reception.check_key(request.headers, writes=False)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    def health(_: Request) -> Response:
        try:
            gateway.check()
        except IntarsiaError:  # Its message names internal addresses, and this route needs no key.
            return JSONResponse({"status": "NOT_SERVING"}, 503)
        return JSONResponse({"status": "SERVING"})

    routes = [
        *map(route, DESCRIPTORS["gateway"].methods),
        Route("/v1/{rest:path}", unknown, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
        Route("/openapi.json", lambda _: JSONResponse(openapi())),
        Route("/metrics", metrics),
        Route("/health", health),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    guard = Middleware(Guard, is_keyless=reception.is_keyless, max_bytes=settings.max_request_bytes * 4 // 3)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={IntarsiaError: error_response})


async def _watch(request: Request, has_left: threading.Event) -> None:
    """Once the body is read, the next event is the end of the connection or of the response."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    has_left.set()


def _lines(replies: Iterator[Any], call: Context) -> Iterator[str]:
    """The status has been sent by now, so a failure is the last line."""
    try:
        while (reply := call.run(next, replies, None)) is not None:  # Each step may be on another thread.
            yield json.dumps(as_json(reply)) + "\n"
    except IntarsiaError as error:
        yield json.dumps({"error": as_json(error.as_message())}) + "\n"
