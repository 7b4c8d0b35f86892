"""Which notes belong together: by their meaning, and by the nouns that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from workers.themes.clusters import Thresholds, Vectors, find_clusters
from workers.themes.notes import Note

Group = tuple[Note, ...]
"""The most typical first."""

_NOUN_SHARE = 0.25
_MOST_NOUNS = 2_000
_RARE = 0.95
_NAMED_CONVERSATIONS = 4
"""A rare noun that stands in so many makes a theme, however unlike they are otherwise."""
_NAMED_SHARE = 0.6


def find_groups(notes: Sequence[Note]) -> list[Group]:
    if not notes:
        return []
    meanings = np.array([note.vector for note in notes], np.float32)
    vectors = np.hstack([meanings * math.sqrt(1 - _NOUN_SHARE), _noun_vectors(notes) * math.sqrt(_NOUN_SHARE)])
    clusters = find_clusters(vectors, [note.source.conversation_id for note in notes], Thresholds())
    groups = _joined_by_names([set(cluster.rows) for cluster in clusters], notes)
    found = []
    for group in sorted(groups, key=len, reverse=True):
        rows = np.array(sorted(group))
        closeness = vectors[rows] @ vectors[rows].mean(axis=0)
        found.append(tuple(notes[row] for row in rows[np.argsort(-closeness, kind="stable")]))
    return found


def _nouns(note: Note) -> dict[str, float]:
    """Each stem with its rarity."""
    return {each.stems[0]: each.rarity for each in note.mentions if len(each.stems) == 1}


def _noun_vectors(notes: Sequence[Note]) -> Vectors:
    """A noun that stands in one note only needs no column, but still dilutes that note."""
    nouns = [_nouns(note) for note in notes]
    counts = Counter(stem for each in nouns for stem in each)
    columns = {stem: column for column, (stem, count) in enumerate(counts.most_common(_MOST_NOUNS)) if count > 1}
    vectors = np.zeros((len(notes), len(columns)), np.float32)
    for row, rarities in enumerate(nouns):
        weights = {stem: (0.3 + rarity) * (1 if stem in columns else 0.5) for stem, rarity in rarities.items()}
        length = math.hypot(*weights.values())
        for stem in weights.keys() & columns.keys():
            vectors[row, columns[stem]] = weights[stem] / length
    return vectors


def _joined_by_names(groups: list[set[int]], notes: Sequence[Note]) -> list[set[int]]:
    """Chats on one project differ in meaning, and share only its name, which the encoder does not know."""
    holders: dict[str, set[int]] = defaultdict(set)
    for row, note in enumerate(notes):
        for stem, rarity in _nouns(note).items():
            if rarity >= _RARE:
                holders[stem].add(row)
    settled: list[set[int]] = []
    for rows in sorted(holders.values(), key=len, reverse=True):
        if len(rows) < _NAMED_CONVERSATIONS:
            break
        named = [group for group in groups if len(group & rows) >= _NAMED_SHARE * len(group)]
        free = rows.difference(*groups, *settled)
        joined = free.union(*named)
        if len({notes[row].source.conversation_id for row in joined}) >= _NAMED_CONVERSATIONS:
            groups = [group for group in groups if group not in named]
            settled.append(joined)
    return groups + settled
