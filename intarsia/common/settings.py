"""Every setting. Each is also the environment variable INTARSIA_<NAME>."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FilePath, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from intarsia.errors import InvalidArgumentError

MIB = 2**20
DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_MAX_PIXELS = 200_000_000
DEFAULT_SVG_SECONDS = 5.0
DEFAULT_PORTS = {"gateway": 50051, "extractor": 50052, "indexer": 50053, "matcher": 50054}
_DEFAULT_CACHE = Path("~/.cache/intarsia")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="INTARSIA_", env_ignore_empty=True, use_attribute_docstrings=True, hide_input_in_errors=True
    )

    data: Path = Path("~/.local/share/intarsia")
    """The folder of the embedded store."""
    redis: str | None = Field(default=None, repr=False)
    """A Redis URL. With it, the store is Redis and not the embedded one."""
    server: str | None = None
    """HOST:PORT of a gateway. With it, commands and the client call that gateway."""

    model: str = DEFAULT_MODEL
    """The model of new collections: one that `intarsia models` lists, `none`, or the folder of an ONNX encoder."""
    model_folders: list[Path] = []
    """A JSON list of further encoder folders that an extractor may open. Clients cannot name others."""
    plugins: list[str] = []
    """A JSON list of `module:name`, each a Registry of further sections, modes and models. All services need it."""
    cache: Path = _DEFAULT_CACHE
    """Where models and compiled loops are kept. Nothing else is written outside the store."""

    host: str = "127.0.0.1"
    """The address that a service listens on."""
    grpc_port: int | None = Field(default=None, ge=0, le=65535)
    """The gRPC port. By default 50051 (gateway), 50052 (extractor), 50053 (indexer) or 50054 (matcher)."""
    http_port: int = Field(default=8080, ge=0, le=65535)
    """The gateway's port for HTTP/JSON, the web page and `/metrics`."""
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    """A port that serves Prometheus metrics alone, with no key. It is how an internal service shows them."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """At `INFO`, a service logs each call as a line of JSON."""
    extractor: str = f"127.0.0.1:{DEFAULT_PORTS['extractor']}"
    """Where a lone gateway finds extractors: a gRPC target, whose addresses are used in turn."""
    indexer: str = f"127.0.0.1:{DEFAULT_PORTS['indexer']}"
    """Where a lone gateway or matcher finds indexers. For shards, one target each, in order, split by spaces."""
    shard: str = Field(default="1/1", pattern=r"^[1-9]\d*/[1-9]\d*$")
    """Which share of each collection a lone indexer holds: `2/3` is the second of three."""
    matcher: str = f"127.0.0.1:{DEFAULT_PORTS['matcher']}"
    """Where a lone gateway finds matchers."""

    api_key: SecretStr | None = None
    """The key for reading and writing. A gateway takes several, split by commas; a client sends the first."""
    read_key: SecretStr | None = None
    """The same, for reading only."""
    secret: SecretStr | None = None
    """What the services share, to let only each other in."""
    tls_cert: FilePath | None = None
    """A PEM certificate chain. With it, a service speaks TLS on gRPC and HTTP."""
    tls_key: FilePath | None = None
    """The PEM private key, unless it is in the certificate's file."""
    tls: bool = False
    """Whether to call servers over TLS, trusting the usual authorities."""
    tls_ca: FilePath | None = None
    """PEM certificates to trust in their place. It implies `INTARSIA_TLS`."""

    timeout: PositiveFloat = 300
    """Seconds allowed for a call, unless its caller allows fewer."""
    workers: PositiveInt = Field(default_factory=_cores)
    """Batches of a bulk upsert that a gateway has extracted at once. By default its number of cores."""
    max_calls: PositiveInt = 64
    """Calls that a service takes at once. More are refused with RESOURCE_EXHAUSTED."""
    matcher_cache_mib: PositiveInt = 256
    """MiB of records that a matcher keeps for each mode in use."""

    max_image_mib: int = Field(default=128, ge=1, le=1024)
    """The largest image file, in MiB."""
    max_pixels: PositiveInt = DEFAULT_MAX_PIXELS
    """The most pixels in an image."""
    svg_seconds: PositiveFloat = DEFAULT_SVG_SECONDS
    """The longest that an SVG may take to draw."""
    max_sketch_shapes: PositiveInt = 2000
    """The most shapes in a sketch."""
    max_metadata_kib: PositiveInt = 64
    """The most metadata on an image, in KiB."""
    max_filter_depth: int = Field(default=32, ge=1, le=40)
    """How deeply a filter may nest, up to 40."""

    def port_of(self, service: str) -> int:
        return DEFAULT_PORTS[service] if self.grpc_port is None else self.grpc_port

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def max_image_bytes(self) -> int:
        return self.max_image_mib * MIB

    @property
    def max_request_bytes(self) -> int:
        """Leaves room beside the largest image, so that a slightly larger one fails alone and by name."""
        return self.max_image_bytes + 32 * MIB


def cache_folder() -> Path:
    """For what is decided on import, before there are any settings."""
    return Path(os.environ.get("INTARSIA_CACHE") or _DEFAULT_CACHE).expanduser()


def keys_in(setting: SecretStr | None) -> list[str]:
    return [key.strip() for key in setting.get_secret_value().split(",") if key.strip()] if setting else []


def load_settings(**given: Any) -> Settings:
    """The settings given, and the rest from the environment."""
    try:
        return Settings(**given)
    except ValidationError as error:
        faults = (f"INTARSIA_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InvalidArgumentError("; ".join(faults), "BAD_SETTING") from None
    except SettingsError as error:
        raise InvalidArgumentError(f'{error}: write a list as JSON, such as ["one"]', "BAD_SETTING") from None
