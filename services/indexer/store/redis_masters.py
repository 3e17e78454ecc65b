"""Takes each command to the master that holds its key, on one Redis or on a cluster."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.cluster import ClusterNode, RedisCluster
from redis.exceptions import AskError, ClusterDownError, ReadOnlyError, RedisClusterException, TryAgainError

from intarsia.errors import InvalidArgumentError, ResourceExhaustedError, UnavailableError
from intarsia.indexer.store.redis_node import Command, Node

_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_timeout": 10, "socket_connect_timeout": 10, "socket_keepalive": True}
_READ_BYTES = 2**18
# Enough for a stale connection or a slot that has moved. To outlast a failover is the caller's choice.
_PAUSES = [0, 0.02, 0.1]
_PASSING = redis.ConnectionError, AskError, TryAgainError, ClusterDownError, ReadOnlyError, RedisClusterException

Request = tuple[str, Command]
"""A command, after the key that decides where it goes."""
Result = TypeVar("Result")


class Masters:
    """Connects at first use. redis-py's cluster client keeps the map of the slots."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
                raise ValueError  # The start of the password would be taken for an address.
            self._settings = redis.ConnectionPool.from_url(url, socket_read_size=_READ_BYTES, **_OPTIONS)
            self._connection()
        except (ValueError, TypeError):  # Their messages quote parts of the URL.
            raise InvalidArgumentError(
                "the Redis URL is not like redis://USER:PASSWORD@HOST:PORT/DB, or has an unknown option; "
                "in a password, write / as %2F, ? as %3F, # as %23, @ as %40, [ as %5B and ] as %5D",
                "BAD_SETTING",
            ) from None
        self._url = url
        self._named = Node(self._connection)
        self._members: dict[str, Node] = {}
        self._cluster: RedisCluster | None = None
        self._is_known = False
        self._discovering = threading.Lock()

    @property
    def is_cluster(self) -> bool:
        """Known once anything has been asked."""
        return self._cluster is not None

    def run(self, requests: Sequence[Request], *, replicated: bool = False) -> list[Any]:
        """The replies, in order. Only the commands that failed are sent again."""
        replies: dict[int, Any] = {}
        self._persist(partial(self._attempt, requests, replies, replicated))
        return [replies[place] for place in range(len(requests))]

    def describe(self) -> list[bytes]:
        """Every master's INFO on memory and replication."""
        return self._persist(self._describe)

    def close(self) -> None:
        self._disconnect()
        if self._cluster:
            self._cluster.close()

    def _persist(self, attempt: Callable[[], Result]) -> Result:
        pauses = iter(_PAUSES)
        while True:
            try:
                if not self._is_known:
                    self._discover()
                return attempt()
            except redis.OutOfMemoryError:
                raise ResourceExhaustedError("Redis is at its memory limit (maxmemory)", "STORE_FULL") from None
            except (redis.RedisError, RedisClusterException) as error:
                pause = next(pauses, None) if isinstance(error, _PASSING) else None
                if pause is not None or isinstance(error, redis.TimeoutError):
                    time.sleep(pause or 0)
                    self._look_again()
                if pause is None:
                    cause = str(error).partition(", with args beginning with")[0]  # Those of AUTH are the password.
                    raise UnavailableError(f"Redis: {cause}", "STORE_UNAVAILABLE") from None

    def _attempt(self, requests: Sequence[Request], replies: dict[int, Any], replicated: bool) -> None:
        """Every master has its commands before the first reply is read."""
        places = defaultdict(list)
        for place, (key, _) in enumerate(requests):
            if place not in replies:
                node = self._member(self._cluster.get_node_from_key(key)) if self._cluster else self._named
                places[node].append(place)
        sent = []
        fault: Exception | None = None
        for node, own in places.items():
            try:
                sent.append((node, own, node.send([requests[place][1] for place in own])))
            except redis.RedisError as error:
                fault = error
        for node, own, connection in sent:
            try:
                answers = node.receive(connection, len(own), requests[own[0]][0] if replicated else None)
            except redis.RedisError as error:
                fault = error
                continue
            for place, answer in zip(own, answers, strict=True):
                if isinstance(answer, Exception):
                    fault = answer
                else:
                    replies[place] = answer
        if fault:
            raise fault

    def _describe(self) -> list[bytes]:
        nodes = map(self._member, self._cluster.get_primaries()) if self._cluster else [self._named]
        descriptions = [node.ask(("INFO", "memory", "replication"))[0] for node in nodes]
        if not all(b"role:master" in description for description in descriptions):
            raise ReadOnlyError("this server is a replica; INTARSIA_REDIS must lead to its master")
        return descriptions

    def _discover(self) -> None:
        with self._discovering:
            if not self._is_known and b"cluster_enabled:1" in self._named.ask(("INFO", "cluster"))[0]:
                # The URL stays among the nodes to ask, as its name outlives their addresses.
                self._cluster = RedisCluster.from_url(self._url, dynamic_startup_nodes=False, **_OPTIONS)
            self._is_known = True

    def _look_again(self) -> None:
        self._disconnect()
        if self._cluster:
            with suppress(redis.RedisError, RedisClusterException):  # The next attempt says what is wrong.
                self._cluster.nodes_manager.initialize()

    def _disconnect(self) -> None:
        for node in self._named, *list(self._members.values()):
            node.disconnect()

    def _member(self, member: ClusterNode) -> Node:
        return self._members.get(member.name) or self._members.setdefault(
            member.name, Node(partial(self._connection, host=member.host, port=member.port))
        )

    def _connection(self, **address: Any) -> Any:
        return self._settings.connection_class(**self._settings.connection_kwargs | address)
