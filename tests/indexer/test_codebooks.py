"""Codebooks train themselves, and are swapped under running searches."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from figures import DISC_AND_BAR, random_file
from processes import eventually

from intarsia import Client, Upload
from intarsia.indexer.store.base import Shelf
from intarsia.indexer.store.sqlite_store import SqliteStore
from intarsia.indexer.stored.catalog import Catalog
from intarsia.v1.records_pb2 import Entry, StoredCodebooks


def add(client, name, seeds):
    list(client.upsert_many(name, [Upload(str(seed), random_file(seed)) for seed in seeds]))


@pytest.mark.parametrize("count", [1, 3])
def test_a_tiny_collection_is_searchable_at_once(client, name, count):
    add(client, name, range(count))
    response = client.search(name, random_file(0), mode="feature-elements")
    best = response.results[0]
    assert (best.id, best.score, len(response.results)) == ("0", 1, count)
    assert len(best.explanation.agreeing_components) == 14
    assert len(best.explanation.pairs) == len(response.query_objects) > 1


def test_a_query_always_meets_codes_of_its_own_version(client, name, monkeypatch):
    monkeypatch.setattr("intarsia.indexer.index.follower._PATIENCE_SECONDS", 0)
    client.upsert(name, "twin", DISC_AND_BAR)
    done = threading.Event()

    def watch():
        agreements = set()
        while not done.is_set():
            results = client.search(name, DISC_AND_BAR, mode="feature-elements", top_k=1).results
            agreements.add((results[0].id, len(results[0].explanation.agreeing_components)))
        return agreements

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            for start, stop in (0, 8), (8, 40), (40, 130):
                add(client, name, range(start, stop))
                eventually(lambda: not client.get_collection(name).training)
        finally:
            done.set()
    assert watcher.result() == {("twin", 14)}
    assert client.get_collection(name).codebook_version >= 3


def test_closing_finishes_training_and_stores_the_codes(tmp_path):
    with Client(tmp_path) as client:
        collection = client.create_collection("a")
        add(client, "a", range(10))
    store = SqliteStore(tmp_path)
    codebooks = Catalog(store).codebooks(collection)
    entries = map(Entry.FromString, store.read(collection, Shelf.ENTRIES, list("0123456789")))
    assert codebooks.image_count > 5
    assert {(entry.codebook_version, bool(entry.codes)) for entry in entries} == {(codebooks.version, True)}


def test_one_indexer_trains_and_a_late_one_changes_nothing(tmp_path):
    with Client(tmp_path) as client:
        collection = client.create_collection("a")
    catalog = Catalog(SqliteStore(tmp_path))
    assert [catalog.take_lease(collection), catalog.take_lease(collection)] == [True, False]
    for count in 5, 9:
        catalog.publish(collection, StoredCodebooks(version=1, image_count=count))
    assert catalog.codebooks(collection).image_count == 5
    assert catalog.take_lease(collection)
