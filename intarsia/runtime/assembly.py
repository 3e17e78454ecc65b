"""Puts services together, in one process or across several. Each is imported only where it runs."""

from typing import Any

from intarsia.common.settings import Settings, keys_in
from intarsia.rpc.contracts import (
    DESCRIPTORS,
    ExtractorService,
    GatewayService,
    IndexerService,
    MatcherService,
    Service,
)
from intarsia.rpc.shards import WHOLE, Shard, ShardedIndexer


def connect(settings: Settings) -> GatewayService:
    """The gateway that `settings.server` names, or else all four services in this process."""
    if settings.server:
        gateway: GatewayService = remote("gateway", settings.server, settings)
        return gateway
    return everything(settings, is_server=False)


def everything(settings: Settings, *, is_server: bool) -> GatewayService:
    from intarsia.gateway.service import Gateway

    indexer = _indexer(settings, is_server)
    return Gateway(settings, _extractor(settings, is_server), indexer, _matcher(settings, indexer))


def alone(name: str, settings: Settings) -> Service:
    """One service, which calls the others over gRPC."""

    def peer(other: str) -> Any:
        targets = getattr(settings, other).split()
        if other != "indexer" or len(targets) < 2:
            return remote(other, getattr(settings, other), settings)
        shards = [remote(other, target, settings, Shard(at, len(targets))) for at, target in enumerate(targets, 1)]
        return ShardedIndexer(shards, settings.max_calls)

    if name == "extractor":
        return _extractor(settings, is_server=True)
    if name == "indexer":
        return _indexer(settings, is_server=True, shard=Shard.parse(settings.shard))
    if name == "matcher":
        return _matcher(settings, peer("indexer"))
    from intarsia.gateway.service import Gateway

    return Gateway(settings, peer("extractor"), peer("indexer"), peer("matcher"))


def remote(name: str, target: str, settings: Settings, shard: Shard = WHOLE) -> Any:
    from intarsia.rpc.remote import Remote

    keys = keys_in(settings.api_key or settings.read_key if name == "gateway" else settings.secret)
    return Remote(DESCRIPTORS[name], target, keys, settings, shard)


def _extractor(settings: Settings, is_server: bool) -> ExtractorService:
    from intarsia.extractor.service import Extractor

    return Extractor(settings, opens_any_folder=not is_server)


def _indexer(settings: Settings, is_server: bool, shard: Shard = WHOLE) -> IndexerService:
    from intarsia.indexer.service import Indexer
    from intarsia.search.registry import load_registry

    registry = load_registry(settings)
    if settings.redis:
        from intarsia.indexer.store.redis_store import RedisStore

        return Indexer(RedisStore(settings.redis), registry, is_lasting=is_server, shard=shard)
    from intarsia.indexer.store.sqlite_store import SqliteStore

    return Indexer(SqliteStore(settings.data), registry, is_lasting=is_server, shard=shard)


def _matcher(settings: Settings, indexer: IndexerService) -> MatcherService:
    from intarsia.matcher.service import Matcher

    return Matcher(settings, indexer)
