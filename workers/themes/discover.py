"""From a user's messages in one scope to the themes that recur in them."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prompt_layers.language.vocabulary import vocabulary
from prompt_layers.records import Citation, Confidence
from workers.summaries.phrases import Phrase, key_phrases
from workers.summaries.sentences import Sentence
from workers.themes.clusters import LEAST_CONVERSATIONS, Cluster, Thresholds, Vectors, find_clusters
from workers.themes.terms import BLEND_THRESHOLDS, TERM_THRESHOLDS, blend, term_vectors

MOST_THEMES = 12
DAY = 86_400
LONGEST_PAUSE = 60 * DAY
"""After this much silence no theme counts as going on."""


@dataclass(frozen=True, slots=True)
class Note:
    """One message of the user's that is about something."""

    source: Citation
    said_at: float
    sentence: Sentence
    """Its most telling one, already screened for privacy."""
    subjects: frozenset[str]
    vector: Vectors | None


@dataclass(frozen=True, slots=True)
class Theme:
    notes: tuple[Note, ...]
    """The most typical first."""
    phrases: tuple[Phrase, ...]
    confidence: Confidence
    first_seen: float
    last_seen: float
    ongoing: bool


def discover(notes: Sequence[Note], now: float, dismissed: Collection[Citation] = ()) -> list[Theme]:
    """The strongest first. A theme that rests on messages of an insight that the user deleted is left out."""
    everywhere = Counter(stem for note in notes for stem in note.subjects)
    themes: list[Theme] = []
    # Messages have no vector while there is no embedder, or if it does not know their language.
    embedded, bare = [note for note in notes if note.vector is not None], [n for n in notes if n.vector is None]
    meanings = np.array([note.vector for note in embedded], np.float32)
    terms = term_vectors([note.subjects for note in bare])
    for part, vectors, limits in ((embedded, meanings, Thresholds()), (bare, terms, TERM_THRESHOLDS)):
        named = {theme.phrases[0].stems for theme in themes}
        for members, tightness in _groups(part, vectors, limits):
            if sum(note.source in dismissed for note in members) >= min(3, 0.3 * len(members)):
                continue
            if (phrases := _name(members, everywhere)) and phrases[0].stems not in named:
                themes.append(_theme(members, phrases, tightness, now))
    order: list[Confidence] = ["high", "medium", "low"]
    return sorted(themes, key=lambda theme: (not theme.ongoing, order.index(theme.confidence)))[:MOST_THEMES]


def _groups(notes: Sequence[Note], vectors: Vectors, limits: Thresholds) -> Iterator[tuple[tuple[Note, ...], float]]:
    clusters = find_clusters(vectors, [note.source.conversation_id for note in notes], limits)
    for cluster in _distinct(clusters, notes, vectors, limits):
        members = tuple(notes[row] for row in cluster.rows)
        commonest = max(Counter(stem for note in members for stem in note.subjects).values()) / len(members)
        shapeless = len(members) >= 15 and commonest < (0.45 if len(members) > 0.6 * len(notes) else 0.15)
        if not shapeless or (limits == Thresholds() and cluster.cohesion > 0.55 and commonest > 0.3):
            yield members, cluster.cohesion / limits.tight
        elif limits == Thresholds():
            # What they share is a manner of writing, or a language that the embedder does not know. Without that
            # common part, and with the help of their words, the subjects show.
            rest = vectors[list(cluster.rows)]
            terms = term_vectors([note.subjects for note in members])
            for part, tightness in _groups(members, blend(rest - rest.mean(axis=0), terms), BLEND_THRESHOLDS):
                yield part, 0.7 * tightness


def _distinct(
    clusters: Sequence[Cluster], notes: Sequence[Note], vectors: Vectors, limits: Thresholds
) -> list[Cluster]:
    """Without those that would only repeat a larger one: a small offshoot, or a neighbour of the same name."""
    kept: list[tuple[Cluster, Vectors, set[str]]] = []
    for cluster in clusters:
        size, centre = len(cluster.rows), vectors[list(cluster.rows)].mean(axis=0)
        uses = Counter(stem for row in cluster.rows for stem in notes[row].subjects)
        usual = {stem for stem, count in uses.items() if count >= limits.name * size}
        if not any(
            centre @ other_centre >= limits.cohesion and (usual & its or size <= min(6, len(other.rows) / 2))
            for other, other_centre, its in kept
        ):
            kept.append((cluster, centre, usual))
    return [cluster for cluster, _, _ in kept]


def _name(members: Sequence[Note], everywhere: Counter[str]) -> tuple[Phrase, ...]:
    """Phrases that recur in the theme and are rare outside it. A theme that has none is an accident."""
    inside = Counter(stem for note in members for stem in note.subjects)
    found = key_phrases(
        [note.sentence.text for note in members[:200]], lambda stem: inside[stem] / max(everywhere[stem], 1)
    )
    least = max(2, min(LEAST_CONVERSATIONS, len(members) // 3), min(len(members), 200) // 8)
    recurring = [phrase for phrase in found if max(inside[stem] for stem in phrase.stems) >= least and phrase.texts > 1]
    if recurring and not recurring[0].nominal and vocabulary().verbs.issuperset(recurring[0].stems):
        recurring = [phrase for phrase in recurring if phrase.nominal]
    others = [phrase for phrase in recurring[1:] if phrase.nominal and phrase.score >= 0.4 * recurring[0].score]
    return (*recurring[:1], *others[:2])


def _theme(members: tuple[Note, ...], phrases: tuple[Phrase, ...], tightness: float, now: float) -> Theme:
    times = sorted(note.said_at for note in members)
    conversations = len({note.source.conversation_id for note in members})
    days = len({int(moment // DAY) for moment in times})
    strength = (
        0.25 * _saturating(len(members), 20)
        + 0.35 * _saturating(conversations, 12)
        + 0.15 * _saturating(days, 8)
        + 0.25 * min(1.25 * tightness, 1)
    )
    confidence: Confidence = "high" if strength >= 0.8 else "medium" if strength >= 0.6 else "low"
    # Silence means more for a daily habit than for a monthly one.
    patience = min(max(3 * (times[-1] - times[0]) / max(days - 1, 1), 14 * DAY), LONGEST_PAUSE)
    return Theme(members, phrases, confidence, times[0], times[-1], ongoing=now - times[-1] <= patience)


def _saturating(count: int, plenty: int) -> float:
    return min(math.log(count) / math.log(plenty), 1)
