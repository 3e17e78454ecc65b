import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from intarsia.compare.neighbours import SHORTLIST, appeal, expanded_distances, relevance, traded
from intarsia.records.vectors import unit

SIZE = 30


def groups(count):
    random = np.random.default_rng(0)
    return unit(np.repeat(random.normal(size=(count, 32)), SIZE, 0) + random.normal(size=(count * SIZE, 32)))


def missed(costs_of):
    """The share of the first group that its own members do not find."""
    vectors, shares = groups(10), []
    for query in vectors[:SIZE]:
        nearest = np.argsort(-vectors @ query)
        order = nearest[np.argsort(costs_of(vectors[nearest], nearest < SIZE), kind="stable")]
        shares.append(np.mean(order[:SIZE] >= SIZE))
    return np.mean(shares)


def test_each_way_of_reordering_finds_more_of_a_query_s_group():
    before = missed(lambda vectors, _: np.zeros(len(vectors)))
    assert missed(lambda vectors, _: expanded_distances(vectors)) < before / 2
    assert missed(lambda vectors, _: -relevance(vectors)) < before / 2
    assert missed(lambda vectors, right: -appeal(vectors, vectors[:10][right[:10]], vectors[~right][:3])) < before / 2


def test_identical_candidates_are_all_at_their_centre():
    assert np.allclose(expanded_distances(np.repeat(groups(1)[:1], 2 * SHORTLIST, axis=0)), 0, atol=1e-5)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.integers(0, 99))
def test_trading_keeps_the_same_distances_and_leaves_close_matches_alone(values, seed):
    distances = np.sort(values)
    after = traded(distances, np.random.default_rng(seed).permutation(len(values)))
    assert np.array_equal(np.sort(after), distances)
    assert np.array_equal(after[distances < 0.3], distances[distances < 0.3])
