"""Which notes belong together: by their meaning, and by the nouns that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from workers.themes.clusters import Thresholds, Vectors, find_clusters
from workers.themes.notes import Note

Group = tuple[Note, ...]
"""The most typical first."""
Nouns = dict[str, float]
"""Stems, each with its rarity."""

_NOUN_BONUS = 0.18
_MOST_NOUNS = 2_000
_RARE = 0.95
_NAMED_CONVERSATIONS = 4
"""A rare noun that stands in so many makes a theme, however unlike they are otherwise."""
_NOTES_PER_ACCIDENT = 250
"""Among more notes a noun recurs by chance, so it needs one more conversation for each so many."""
_NAMED_SHARE = 0.6


def find_groups(notes: Sequence[Note]) -> list[Group]:
    if not notes:
        return []
    meanings = np.array([note.vector for note in notes], np.float32)
    nouns = _nouns(notes)
    # The similarity of two such vectors is that of their meanings, and a bonus for shared nouns.
    vectors = np.hstack([meanings, _noun_vectors(nouns) * math.sqrt(_NOUN_BONUS)])
    conversations = [note.source.conversation_id for note in notes]
    clusters = find_clusters(vectors, conversations, Thresholds())
    groups = _joined_by_names([set(cluster.rows) for cluster in clusters], nouns, conversations)
    found = []
    for group in sorted(groups, key=len, reverse=True):
        rows = np.array(sorted(group))
        closeness = vectors[rows] @ vectors[rows].mean(axis=0)
        found.append(tuple(notes[row] for row in rows[np.argsort(-closeness, kind="stable")]))
    return found


def _nouns(notes: Sequence[Note]) -> list[Nouns]:
    """For each note, its words that are a noun in any note."""
    known = {each.stems[0] for note in notes for each in note.mentions if len(each.stems) == 1}
    return [{stem: rarity for stem, rarity in note.stems.items() if stem in known} for note in notes]


def _noun_vectors(nouns: Sequence[Nouns]) -> Vectors:
    """A noun that stands in one note only needs no column, but still dilutes that note."""
    counts = Counter(stem for each in nouns for stem in each)
    columns = {stem: column for column, (stem, count) in enumerate(counts.most_common(_MOST_NOUNS)) if count > 1}
    vectors = np.zeros((len(nouns), len(columns)), np.float32)
    for row, rarities in enumerate(nouns):
        weights = {stem: (0.3 + rarity) * (1 if stem in columns else 0.5) for stem, rarity in rarities.items()}
        length = math.hypot(*weights.values())
        for stem in weights.keys() & columns.keys():
            vectors[row, columns[stem]] = weights[stem] / length
    return vectors


def _joined_by_names(groups: list[set[int]], nouns: Sequence[Nouns], conversations: Sequence[str]) -> list[set[int]]:
    """Chats on one project differ in meaning, and share only its name, which the encoder does not know."""
    holders: dict[str, set[int]] = defaultdict(set)
    for row, rarities in enumerate(nouns):
        for stem, rarity in rarities.items():
            if rarity >= _RARE:
                holders[stem].add(row)
    least = _NAMED_CONVERSATIONS + len(nouns) // _NOTES_PER_ACCIDENT
    settled: list[set[int]] = []
    for rows in sorted(holders.values(), key=len, reverse=True):
        if len(rows) < least:
            break
        named = [group for group in groups if len(group & rows) >= _NAMED_SHARE * len(group)]
        free = rows.difference(*groups, *settled)
        joined = free.union(*named)
        if len({conversations[row] for row in joined}) >= least:
            groups = [group for group in groups if group not in named]
            settled.append(joined)
    return groups + settled
