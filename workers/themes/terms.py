"""Vectors made of words alone. They stand in where there is no embedder."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from workers.themes.clusters import Thresholds, Vectors

TERM_THRESHOLDS = Thresholds(cohesion=0.1, chance=1.1, member=0.1, tight=0.7, join=0.3, merge=0.5, name=0.7)
BLEND_THRESHOLDS = Thresholds(cohesion=0.15, chance=0.6, member=0.14, tight=0.4, join=0.6, merge=0.5)
_MOST_TERMS = 2_000


def term_vectors(subjects: Sequence[frozenset[str]]) -> Vectors:
    """TF-IDF. A word that stands in one message only needs no column, but still dilutes that message."""
    counts = Counter(stem for stems in subjects for stem in sorted(stems))
    columns = {stem: column for column, (stem, count) in enumerate(counts.most_common(_MOST_TERMS)) if count > 1}
    vectors = np.zeros((len(subjects), len(columns)), np.float32)
    for row, stems in enumerate(subjects):
        weights = {stem: math.log(3 + len(subjects) / counts[stem]) * (1 if stem in columns else 0.5) for stem in stems}
        length = math.hypot(*weights.values())
        for stem in stems & columns.keys():
            vectors[row, columns[stem]] = weights[stem] / length
    return vectors


def blend(meanings: Vectors, terms: Vectors) -> Vectors:
    """Vectors whose similarity is the mean of the two kinds'."""
    lengths = np.maximum(np.linalg.norm(meanings, axis=1, keepdims=True), 1e-6)
    return (np.hstack([meanings / lengths, terms]) * math.sqrt(0.5)).astype(np.float32)
