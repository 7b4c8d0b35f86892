"""Groups of messages that are about one thing. Pure arithmetic on vectors of about unit length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Rows = NDArray[np.intp]

LEAST_CONVERSATIONS = 3


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Mean cosine similarities. The defaults suit the encoder; benchmarks/themes.py measures them."""

    cohesion: float = 0.2
    """Between the messages of a large theme."""
    chance: float = 1.0
    """A theme of n conversations needs chance / (n - 1) more, since a few messages lie close by accident."""
    member: float = 0.28
    """Between a message and the rest of its theme."""
    tight: float = 0.7
    """Cohesion counts up to here: a group of near repeats is no reason to turn a paraphrase away."""
    join: float = 0.66
    """A message joins a theme if it is as close as this share of the theme's cohesion."""
    merge: float = 0.6
    """Two groups are one theme if they are as close to each other as this share of their cohesion."""


@dataclass(frozen=True, slots=True)
class Cluster:
    rows: tuple[int, ...]
    """The most typical first."""
    cohesion: float


def find_clusters(vectors: Vectors, conversations: Sequence[str], limits: Thresholds) -> list[Cluster]:
    """The largest first. Time and memory grow with the square of the count, so pass a few thousand at most."""
    if len(set(conversations)) < LEAST_CONVERSATIONS:
        return []
    talks = np.unique(np.array(conversations), return_inverse=True)[1]
    similarity = vectors @ vectors.T
    # Messages of one conversation resemble each other anyway. Only likeness across conversations is evidence.
    apart = talks[:, None] != talks[None, :]
    space = _Space(np.where(apart, similarity, 0).astype(np.float32), apart)

    groups = [rows for context in _dense_cores(space) if len(rows := space.trimmed(context, limits.member)) >= 3]
    # Twice, since groups show their true breadth only once they have grown.
    for _ in range(2):
        groups = _grow(space, _merge(space, groups, limits), limits)
    clusters = []
    for rows in groups:
        spread = len(set(talks[rows]))
        cohesion = space.between(rows, rows)
        if spread >= LEAST_CONVERSATIONS and cohesion >= limits.cohesion + limits.chance / (spread - 1):
            typical_first = rows[np.argsort(-space.closeness(rows, rows), kind="stable")]
            clusters.append(Cluster(tuple(typical_first.tolist()), cohesion))
    return sorted(clusters, key=lambda cluster: -len(cluster.rows))


@dataclass(frozen=True, slots=True)
class _Space:
    similarity: Vectors
    apart: NDArray[np.bool_]

    def between(self, first: Rows, second: Rows) -> float:
        pairs = np.ix_(first, second)
        return float(self.similarity[pairs].sum() / max(self.apart[pairs].sum(), 1))

    def closeness(self, rows: Rows, group: Rows) -> Vectors:
        pairs = np.ix_(rows, group)
        means: Vectors = self.similarity[pairs].sum(axis=1) / np.maximum(self.apart[pairs].sum(axis=1), 1)
        return means

    def trimmed(self, rows: Rows, least: float) -> Rows:
        """Without the messages that hang on by a neighbour or two: they are how unrelated subjects chain."""
        while len(rows) >= 3:
            closeness = self.closeness(rows, rows)
            if closeness.min() >= least:
                break
            rows = rows[closeness > min(least, float(np.quantile(closeness, 0.1)))]
        return rows


def _dense_cores(space: _Space) -> list[Rows]:
    count = len(space.similarity)
    # HDBSCAN never selects the root of its tree, so it finds nothing where everything is one theme. Three points
    # far from all others put a root above the real one.
    distances = np.full((count + 3, count + 3), 2.0)
    distances[:count, :count] = np.clip(1 - space.similarity, 1e-4, 1.5)
    distances[count:, count:] = 1e-4
    distances = np.minimum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    labels = _hdbscan(distances)[:count]
    return [np.flatnonzero(labels == label) for label in np.unique(labels) if label >= 0]


def _hdbscan(distances: NDArray[np.float64]) -> Rows:
    """Each point's cluster, or -1."""
    options = {"min_cluster_size": 3, "metric": "precomputed", "cluster_selection_method": "leaf"}
    try:
        from hdbscan import HDBSCAN
    except ImportError:  # It has no wheel for Linux on Arm.
        from sklearn import cluster

        # scikit-learn counts a point among its own neighbours.
        model = cluster.HDBSCAN(min_samples=2, copy=False, **options)
    else:
        model = HDBSCAN(min_samples=1, **options)
    return np.asarray(model.fit_predict(distances), np.intp)


def _merge(space: _Space, groups: list[Rows], limits: Thresholds) -> list[Rows]:
    """By mean similarity, not by nearest members, so that a chain of neighbours stays in pieces."""
    if not groups:
        return []
    members = np.zeros((len(groups), len(space.similarity)), np.float32)
    for number, rows in enumerate(groups):
        members[number, rows] = 1
    sums, pairs = members @ space.similarity @ members.T, members @ space.apart @ members.T
    while len(groups) > 1:
        means = sums / np.maximum(pairs, 1)
        sizes = np.array([len(rows) for rows in groups])
        # Weighted by size, since a small group may be just a tight corner of a large one.
        own = np.minimum(np.diag(means), limits.tight) * sizes
        expected = (own[:, None] + own) / (sizes[:, None] + sizes)
        ratios = np.where(means >= limits.cohesion, means / np.maximum(expected, 1e-6), 0)
        np.fill_diagonal(ratios, 0)
        kept, gone = sorted(divmod(int(ratios.argmax()), len(groups)))
        if ratios[kept, gone] < limits.merge:
            break
        groups[kept] = np.concatenate([groups[kept], groups.pop(gone)])
        sums, pairs = _fold(sums, kept, gone), _fold(pairs, kept, gone)
    return groups


def _fold(table: Vectors, kept: int, gone: int) -> Vectors:
    table[kept] += table[gone]
    table[:, kept] += table[:, gone]
    return np.delete(np.delete(table, gone, axis=0), gone, axis=1)


def _grow(space: _Space, groups: list[Rows], limits: Thresholds) -> list[Rows]:
    """Gives each message to the theme that it is closest to, if it is about as close as that theme's own."""
    if not groups:
        return []
    everything = np.arange(len(space.similarity))
    closeness = np.stack([space.closeness(everything, rows) for rows in groups], axis=1)
    needed = np.array(
        [max(limits.member, limits.join * min(space.between(rows, rows), limits.tight)) for rows in groups]
    )
    homes = np.where(closeness >= needed, closeness, -1).argmax(axis=1)
    settled = (closeness >= needed).any(axis=1)
    return [rows for number in range(len(groups)) if len(rows := np.flatnonzero(settled & (homes == number))) >= 3]
