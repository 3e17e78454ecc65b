import os
import uuid

import pytest
from hypothesis import settings
from processes import RedisServer
from stacks import four_services

from intarsia import Client
from intarsia.common.settings import cache_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("INTARSIA_")]:
    del os.environ[variable]  # Tests must never reach a developer's own store.
os.environ["INTARSIA_MODEL"] = "none"  # Tests of the model ask for it.
os.environ["INTARSIA_HTTP_PORT"] = "0"


@pytest.fixture(autouse=True)
def _scratch_store(tmp_path, monkeypatch):
    monkeypatch.setenv("INTARSIA_DATA", str(tmp_path / "default-data"))


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def model_cache():
    """The usual one, which spares each run the downloads."""
    return cache_folder()


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


@pytest.fixture(scope="session")
def gateway(shared_redis):
    with four_services(redis=shared_redis.url) as address:
        yield address


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("embedded")) as client:
        yield client


@pytest.fixture(scope="session")
def remote(gateway):
    with Client(server=gateway) as client:
        yield client


@pytest.fixture(params=["embedded", "remote"])
def client(request):
    """In this process on SQLite, then through four gRPC servers on Redis."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def name(client):
    """An empty collection."""
    collection = client.create_collection(uuid.uuid4().hex)
    yield collection.name
    client.delete_collection(collection.name)
