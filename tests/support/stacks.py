"""Services on real gRPC, in the test's own process."""

from contextlib import closing, contextmanager

from intarsia.common.settings import Settings
from intarsia.rpc.contracts import DESCRIPTORS
from intarsia.rpc.reception import Reception
from intarsia.rpc.server import Server
from intarsia.runtime.assembly import alone


@contextmanager
def serving(name, **given):
    chosen = Settings(**given)
    with closing(alone(name, chosen)) as service:
        server = Server(DESCRIPTORS[name], service, Reception(name, chosen), chosen, 0)
        try:
            yield server.address
        finally:
            server.stop()


@contextmanager
def four_services(**given):
    """The gateway's address, with real gRPC on every hop."""
    with (
        serving("extractor", **given) as extractor,
        serving("indexer", **given) as indexer,
        serving("matcher", indexer=indexer, **given) as matcher,
        serving("gateway", extractor=extractor, indexer=indexer, matcher=matcher, **given) as gateway,
    ):
        yield gateway
