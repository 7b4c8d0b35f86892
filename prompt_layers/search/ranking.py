"""Which messages answer a query. Pure; docs/recall.md explains the signals and how their weights were set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language.periods import DAY, NamedTime
from prompt_layers.search.query import Filter, Match, Query
from prompt_layers.search.segment import ASKS, OPENS, TELLS_WHEN, Messages, Part

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Rows = NDArray[np.int64]
Value = TypeVar("Value", np.float32, np.uint8, np.bool_)

WEIGHTS = {
    "meaning": 7.0,
    "meaning of the question before it": 3.0,
    "meaning two messages away": 3.0,
    "best meaning in the conversation": 3.0,
    "words": 0.1,
    "words next to it": 0.25,
    "words around it": 0.25,
    "substance": 3.0,
    "opens the conversation": 1.0,
    "dates an event": 0.3,
    "dates an event, and the query asks when": 2.5,
    "identifier": 10.0,
}
IN_PERIOD = 5.0
"""Added for a message from the time that the query names."""

_K1, _B = 0.9, 0.4
_UNSEEN_PASSAGES = 200
"""Added to a history's size, so that a word is rare in a short history too."""
_NEXT_TO_IT = {0: 1.0, -1: 0.8, 1: 0.6, -2: 0.6, 2: 0.4}
_AROUND_IT = range(-4, 4)
CANDIDATES = 300
_RELATED_MEANING, _RELATED_WORDS = 0.25, 0.15
_ON_TOPIC = 0.28
_NEIGHBOUR_MEANING, _NEIGHBOUR_WORDS = 0.35, 0.4


@dataclass(frozen=True, slots=True)
class Meaning:
    vector: Floats
    floor: float
    """The cosine of unrelated texts under this embedder."""


def rank(
    parts: Sequence[Part],
    query: Query,
    meaning: Meaning | None,
    only: Filter,
    limit: int,
    weights: Mapping[str, float] = WEIGHTS,
) -> list[Match]:
    """Best first. Messages that have nothing to do with the query are left out."""
    if not any(len(part.segment.lengths) for part in parts):
        return []
    scan = Scan(parts, query, meaning, only)
    rows = scan.candidates(max(CANDIDATES, 2 * limit))
    scores: NDArray[np.float64] = np.zeros(len(rows))
    for name, values in scan.signals(rows).items():
        scores += weights[name] * values
    if query.time:
        rows, scores = scan.narrowed(query.time, rows, scores)
    best = np.lexsort((-scan.messages.at[rows], -scores))[:limit]
    return scan.matches(rows[best], scores[best])


class Scan:
    """One query against every message that its filter admits, each judged by its best passage."""

    def __init__(self, parts: Sequence[Part], query: Query, meaning: Meaning | None, only: Filter) -> None:
        self._query, self._segments = query, [part.segment for part in parts]
        self.messages = messages = Messages.joined([each.messages for each in self._segments])
        offsets = np.cumsum([0, *(len(each.refs) for each in self._segments)])
        self._stretch = messages.turn_range + np.repeat(
            offsets[:-1], [len(each.messages.at) for each in self._segments]
        )
        self._refs = np.concatenate([each.refs for each in self._segments])
        scopes = np.concatenate([each.scopes for each in self._segments])
        seen = np.concatenate([part.kept for part in parts]) & (self._refs != only.other_than)
        seen &= np.logical_or.reduce([scopes == np.array(scope, object) for scope in only.scopes])
        self._seen = seen[self._stretch] & (messages.at >= only.since) & (messages.at <= only.until)

        firsts = accumulate((len(each.lengths) for each in self._segments), initial=0)
        self._numbered = list(zip(self._segments, firsts, strict=False))
        self._first = np.cumsum(messages.passages) - messages.passages
        self._seen_passages = np.repeat(self._seen, messages.passages)
        words, self._whole = self._weigh_words()
        closeness = self._closeness(meaning, words)
        self._best = self._best_passages(closeness + words.sum(axis=0) / 12)
        self._meaning = closeness[self._best]
        self._words = words if len(self._best) == len(closeness) else words[:, self._best]
        self._sum = self._words.sum(axis=0)
        self._identifiers = (self._words[[term.exact for term in query.terms]] > 0).sum(axis=0)

    def _counts(self, term: int) -> tuple[Rows, Rows]:
        """The admitted passages that hold the term, and how often each does."""
        rows = np.concatenate([each.occurrences(term) + at for each, at in self._numbered])
        counts = np.bincount(rows, minlength=len(self._seen_passages))
        holding = np.flatnonzero((counts > 0) & self._seen_passages)
        return holding, counts[holding]

    def _weigh_words(self) -> tuple[Floats, float]:
        """BM25 for each term and passage, and what a passage with all of the terms would get."""
        lengths = np.concatenate([each.lengths for each in self._segments])
        count = int(self._seen_passages.sum())
        usual = max(float(lengths.sum(where=self._seen_passages)) / max(count, 1), 1)
        found, whole = np.zeros((len(self._query.terms), len(lengths)), np.float32), 0.0
        for values, term in zip(found, self._query.terms, strict=True):
            rows, times = self._counts(term.code)
            rarity = math.log((count + _UNSEEN_PASSAGES + 1) / (len(rows) + 0.5))
            values[rows] = rarity * times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * lengths[rows] / usual))
            whole += 0 if term.optional else rarity
        return found, max(whole, 1)

    def _closeness(self, meaning: Meaning | None, words: Floats) -> Floats:
        """About 0 for unrelated texts and 1 for the same, whichever the embedder."""
        cosines = np.concatenate([each.cosines(meaning.vector if meaning else None) for each in self._segments])
        found = (cosines - np.float32(meaning.floor)) / np.float32(1 - meaning.floor) if meaning else cosines
        if (unknown := np.isnan(found)).any():
            # Its words stand in for a missing vector, or a new message could never beat an embedded one.
            found = np.where(unknown, 0.6 * np.minimum(words.sum(axis=0) / self._whole, 1), found)
        return np.asarray(found * self._seen_passages, np.float32)

    def _best_passages(self, scores: Floats) -> Rows:
        best = self._first.astype(np.int64)
        if len(scores) > len(best):
            message = np.repeat(np.arange(len(best)), self.messages.passages)
            winners = np.flatnonzero(scores == np.maximum.reduceat(scores, self._first)[message])[::-1]
            best[message[winners]] = winners
        return best

    def _at(self, values: NDArray[Value], rows: Rows, offset: int) -> NDArray[Value]:
        """The values of the messages `offset` places on in the same conversation; 0 where there is none."""
        others = (rows + offset) % len(self._seen)
        there = (others == rows + offset) & (self._stretch[others] == self._stretch[rows])
        return np.asarray(values[..., others] * there)

    def candidates(self, count: int) -> Rows:
        """The messages that are related to the query, or answer or prompted one that clearly is."""
        share, at = self._sum / self._whole, self.messages.at
        if self._query.browses:
            related, rough = self._seen, (self.messages.flags & OPENS) + self.messages.substance
        elif self._query.literal:
            related, rough = self._literal(), self._sum
        else:
            # Beside a close match, a faint likeness is noise.
            faint = max(_RELATED_MEANING, float(self._meaning.max()) / 2)
            related = (self._meaning >= faint) | (share >= _RELATED_WORDS) | (self._identifiers > 0)
            clear = (self._meaning >= _NEIGHBOUR_MEANING) | (share >= _NEIGHBOUR_WORDS)
            rough = self._meaning + self._sum / 12
            own, joined = rough * clear, self._stretch[1:] == self._stretch[:-1]
            related[1:] |= clear[:-1] & joined
            related[:-1] |= clear[1:] & joined
            rough[1:] += 0.6 * own[:-1] * joined
            rough[:-1] += 0.4 * own[1:] * joined
        rows = np.flatnonzero(related & self._seen)
        groups = [] if self._query.browses else [rows]
        for period in self._query.time.periods if self._query.time else ():
            groups.append(rows[(at[rows] >= period.start) & (at[rows] < period.end + period.slack)])
        best = [each[np.argpartition(-rough[each], count)[:count]] if len(each) > count else each for each in groups]
        return np.unique(np.concatenate(best))

    def _literal(self) -> Flags:
        """The identifier itself; failing that, all of its parts, as in `ERR 4711`."""
        exact, parts = self._identifiers > 0, self._words[[not term.exact for term in self._query.terms]] > 0
        return exact if exact.any() or not len(parts) else np.asarray(parts.all(axis=0))

    def signals(self, rows: Rows) -> dict[str, Floats]:
        meaning, flags = self._meaning, self.messages.flags
        words = {offset: self._at(self._words, rows, offset) for offset in _AROUND_IT}
        starts = np.flatnonzero(np.diff(self._stretch, prepend=-1))
        dated = (flags[rows] & TELLS_WHEN) > 0
        found = {
            "meaning": meaning[rows],
            "meaning of the question before it": self._at(meaning, rows, -1) * (self._at(flags, rows, -1) & ASKS > 0),
            "meaning two messages away": 0.6 * self._at(meaning, rows, -2) + 0.4 * self._at(meaning, rows, 2),
            "best meaning in the conversation": np.maximum.reduceat(meaning, starts)[
                np.searchsorted(starts, rows, "right") - 1
            ],
            "words": self._sum[rows],
            # Each term counts once, so that a question and its answer can hold the query between them.
            "words next to it": np.max([share * words[at] for at, share in _NEXT_TO_IT.items()], axis=0).sum(axis=0),
            "words around it": np.max(list(words.values()), axis=0).sum(axis=0),
            "substance": self.messages.substance[rows],
            "opens the conversation": (flags[rows] & OPENS) * (5 if self._query.browses else 1),
            "dates an event": dated,
            "dates an event, and the query asks when": dated & self._query.asks_when,
            "identifier": self._identifiers[rows],
        }
        return {name: np.asarray(values, np.float32) for name, values in found.items()}

    def narrowed(self, time: NamedTime, rows: Rows, scores: NDArray[np.float64]) -> tuple[Rows, NDArray[np.float64]]:
        """Keeps to the first reading of the time that holds a match. People misremember, so none may."""
        held = [np.isin(self._best[rows], self._counts(term)[0]) for term in self._query.time_terms]
        names_it, at = np.all(held, axis=0) if held else np.zeros(len(rows), bool), self.messages.at[rows]
        on_topic = (self._meaning[rows] >= _ON_TOPIC) | (self._sum[rows] >= _ON_TOPIC * self._whole)
        for period in time.periods:
            late = np.maximum(at - period.end, 0)
            inside = (at >= period.start) & (late <= period.slack)
            raised = scores + IN_PERIOD * np.maximum(inside * np.exp(-late / max(period.slack / 4, DAY / 4)), names_it)
            kept = inside | names_it
            # "Last week" says when it was talked of. A date may be that of an event which was told much later.
            if kept.any() and (raised[kept].max() >= scores.max() or (time.relative and on_topic[kept].any())):
                return rows[kept], raised[kept]
        return rows, scores

    def matches(self, rows: Rows, scores: NDArray[np.float64]) -> list[Match]:
        messages = self.messages
        exchange = [self._words[:, rows]]
        for offset in (-1, 1):
            same_turn = messages.turn[np.clip(rows + offset, 0, len(self._seen) - 1)] == messages.turn[rows]
            exchange.append(self._at(self._words, rows, offset) * same_turn)
        held = np.max(exchange, axis=0)
        return [
            Match(
                ref=self._refs[self._stretch[row]],
                turn=int(messages.turn[row]),
                place=int(messages.place[row]),
                passage=int(self._best[row] - self._first[row]),
                fingerprint=int(messages.fingerprint[row]),
                score=float(score),
                closeness=float(self._meaning[row]),
                coverage=min(float(terms.sum()) / self._whole, 1),
                identifier=bool(self._identifiers[row]),
            )
            for row, score, terms in zip(rows, scores, held.T, strict=True)
        ]
