import sys

import numpy as np
import pytest

from workers.themes.clusters import Thresholds, find_clusters

DIMENSIONS = 256


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def around(rng, count, cohesion=0.55):
    centre = unit(rng.normal(size=DIMENSIONS))
    return unit(cohesion**0.5 * centre + (1 - cohesion) ** 0.5 * unit(rng.normal(size=(count, DIMENSIONS))))


def found(vectors, conversations=None):
    names = conversations or [str(at) for at in range(len(vectors))]
    return [sorted(cluster.rows) for cluster in find_clusters(vectors, names, Thresholds())]


@pytest.mark.parametrize("seed", range(3))
def test_themes_are_found_whole_among_noise(seed):
    rng = np.random.default_rng(seed)
    vectors = np.vstack([around(rng, 30), around(rng, 8), around(rng, 40, cohesion=0)])
    assert found(vectors) == [list(range(30)), list(range(30, 38))]


@pytest.mark.parametrize(("count", "cohesion"), [(3, 0.8), (20, 0.5)])
def test_a_user_with_a_single_theme_gets_it(count, cohesion):
    assert found(around(np.random.default_rng(0), count, cohesion)) == [list(range(count))]


def test_scattered_messages_make_none():
    assert found(around(np.random.default_rng(0), 60, cohesion=0.05)) == []


def test_a_theme_needs_three_conversations():
    rng = np.random.default_rng(0)
    vectors = np.vstack([around(rng, 20, cohesion=0.8), around(rng, 10, cohesion=0)])
    others = [f"other{at}" for at in range(10)]
    assert found(vectors, ["a"] * 10 + ["b"] * 10 + others) == []
    assert found(vectors, ["a"] * 10 + ["b"] * 5 + ["c"] * 5 + others) == [list(range(20))]


def test_a_chain_of_neighbours_does_not_become_one_theme():
    steps = np.random.default_rng(0).normal(size=(66, DIMENSIONS))
    chain = unit(np.stack([steps[at : at + 6].sum(axis=0) for at in range(60)]))
    assert max(map(len, found(chain)), default=0) <= 15


def test_scikit_learn_finds_the_same_where_hdbscan_is_missing(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = np.vstack([around(rng, 30), around(rng, 8), around(rng, 40, cohesion=0)])
    monkeypatch.setitem(sys.modules, "hdbscan", None)
    assert found(vectors) == [list(range(30)), list(range(30, 38))]
