"""The time of one search, by kind of query, size and filter, beside the baseline's."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import faiss
import httpx
import numpy as np
from PIL import Image

from intarsia import Client
from intarsia.client.walking import find_images
from intarsia.common.arrays import Floats
from intarsia.records.vectors import unit
from intarsia.sections.learned import knows_words
from speed.queries import BY_ID, COLOURS, CROP, EMBLEM, MODES, PUBLISHED, SHAPE, SKETCH, UPLOAD, WORDS, Queries
from speed.records import chunks
from speed.rig import LOTS, Rig, Server, milliseconds, table

PLOT = Path(__file__).parents[2] / "docs" / "latency.png"
FLAT, EMBEDDED, WORDED = "Baseline: flat scan", "Baseline: embed a photo and scan", "Baseline: embed words and scan"
HNSW = "FAISS HNSW, bare library"
_TOP = 20
_LARGEST_GRAPH = 100_000
_COUNT, _COUNTS = 40, {BY_ID: 500, EMBLEM: 16}
_BASELINE_COUNT = 15
_KEPT_SHARES = 0.5, 0.01, 0.0001


def latency(rig: Rig) -> None:
    medians: dict[str, list[float]] = {}
    for size in rig.sizes:
        with rig.served(size) as server, server.client() as client:
            queries = Queries(rig, size)
            times = {kind: _searches(client, queries, kind) for kind in MODES}
            if size == rig.sizes[-1]:
                filtered = [
                    [kind, *times[kind], *_filtered(client, queries, kind)] for kind in MODES if kind not in PUBLISHED
                ]
                interfaces = list(_interfaces(server, client, queries))
        times |= _baselines(rig, size)
        print(size, times, file=sys.stderr)
        for kind, (median, _) in times.items():
            medians.setdefault(kind, []).append(median)
    table(["Median, ms", *(f"{size:,}" for size in rig.sizes)], ([kind, *row] for kind, row in medians.items()))
    kept = (f"{100 * share:g}% kept" for share in _KEPT_SHARES)
    table([f"At {size:,}, ms", "Median", "p99", *kept], filtered)
    with rig.served(size, apart=True) as server, server.client() as client:
        interfaces += [(f"Four processes: {kind}", *_searches(client, queries, kind)) for kind in (BY_ID, UPLOAD)]
    table([f"At {size:,}, ms", "Median", "p99"], interfaces)
    _plot(rig, medians)


def _searches(
    client: Client, queries: Queries, kind: str, where: str | None = None, seed: int = 0
) -> tuple[float, float]:
    def search(query) -> None:
        client.search("bench", query, mode=MODES[kind], top_k=_TOP, where=where)

    return milliseconds(search, queries.of(kind, _COUNTS.get(kind, _COUNT), seed))


def _filtered(client: Client, queries: Queries, kind: str) -> Iterator[float]:
    for seed, share in enumerate(_KEPT_SHARES, 1):
        yield _searches(client, queries, kind, f"lot < {share * LOTS:g}", seed)[0]


def _interfaces(server: Server, client: Client, queries: Queries) -> Iterator[tuple[str, float, float]]:
    with httpx.Client(base_url=server.url) as http:

        def by_id(query) -> None:
            request = {"collection": "bench", "query": {"id": query.id}, "top_k": _TOP}
            http.post("/v1/Search", json=request).raise_for_status().json()

        yield f"HTTP: {BY_ID}", *milliseconds(by_id, queries.of(BY_ID, _COUNTS[BY_ID], seed=4))

        def by_words(query) -> None:
            request = {"collection": "bench", "query": {"text": query.text}, "top_k": _TOP}
            http.post("/v1/Search", json=request).raise_for_status().json()

        yield f"HTTP: {WORDS}", *milliseconds(by_words, queries.of(WORDS, _COUNT, seed=4))
    large = [_twelve_megapixels(photo) for photo in queries.of(UPLOAD, 15, seed=4)]
    yield "A 12-megapixel JPEG", *milliseconds(lambda photo: client.search("bench", photo, top_k=_TOP), large)


def _twelve_megapixels(photo: bytes) -> bytes:
    """With grain, so that the file is as large as a camera's."""
    pixels = np.asarray(Image.open(io.BytesIO(photo)).resize((4000, 3000)))
    file = io.BytesIO()
    Image.fromarray(pixels ^ np.random.default_rng(0).integers(0, 16, pixels.shape, np.uint8)).save(
        file, "JPEG", quality=92
    )
    return file.getvalue()


def _baselines(rig: Rig, size: int) -> dict[str, tuple[float, float]]:
    import torch
    from peers import embed_images, embed_texts

    section = next(filter(knows_words, rig.real))
    flat = faiss.IndexFlatIP(section.model.width)
    for _, batch in chunks(rig.real, 0, size):
        flat.add(unit(batch[section]["vector"]))
    vectors: Floats = flat.reconstruct_n(0, _COUNT)[:, None]
    torch.set_num_threads(1)
    photos = find_images([rig.tasks / "photos" / "gallery"])[:_BASELINE_COUNT]
    texts = [query.text for query in Queries(rig, size).of(WORDS, _BASELINE_COUNT)]
    times = {
        FLAT: milliseconds(lambda vector: flat.search(vector, _TOP), vectors),
        EMBEDDED: milliseconds(lambda photo: flat.search(embed_images([photo]), _TOP), photos),
        WORDED: milliseconds(lambda text: flat.search(embed_texts([text]), _TOP), texts),
    }
    if size <= _LARGEST_GRAPH:
        graph = faiss.IndexHNSWFlat(flat.d, 32, faiss.METRIC_INNER_PRODUCT)
        graph.add(flat.reconstruct_n())
        graph.hnsw.efSearch = 64
        times[HNSW] = milliseconds(lambda vector: graph.search(vector, _TOP), vectors)
    return times


def _plot(rig: Rig, medians: dict[str, list[float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.2), layout="constrained")
    axes = figure.subplots()
    for kind in EMBEDDED, WORDED, FLAT, HNSW, CROP, SKETCH, SHAPE, UPLOAD, WORDS, COLOURS, BY_ID:
        style = "o-" if kind in MODES else "x--"
        axes.loglog(rig.sizes[: len(medians[kind])], medians[kind], style, label=kind.replace("`", ""))
    axes.set(xlabel="Images", ylabel="Median time of a search, ms")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(PLOT, dpi=110)
