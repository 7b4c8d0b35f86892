"""One query against every message that its filter admits: how near each is in meaning, and in words."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prompt_layers.search.query import Filter, Meaning, Query
from prompt_layers.search.segment import Messages, Part, ref_number

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Rows = NDArray[np.int64]
Value = TypeVar("Value", np.float32, np.uint8, np.bool_)

WORDS_A_MEANING = 12
"""A BM25 score that counts as much as the same meaning, where the two are weighed roughly."""

_K1 = 0.9
_B = 0.4
_UNSEEN_MESSAGES = 200
"""Added to a history's size, so that a word is rare in a short history too."""


class Scan:
    """Its arrays have an item for each message, in the order of the parts."""

    def __init__(self, parts: Sequence[Part], query: Query, meaning: Meaning | None, only: Filter) -> None:
        self._segments = [part.segment for part in parts]
        self.messages = Messages.joined([each.messages for each in self._segments])
        first_blocks = np.cumsum([0, *(len(each.refs) for each in self._segments)])[:-1]
        self.block = self.messages.block + np.repeat(first_blocks, [len(each.messages.at) for each in self._segments])
        self.refs = np.concatenate([each.refs for each in self._segments])
        """By block."""
        self.seen = self._admitted(parts, only)

        self._first_passage = np.cumsum(self.messages.passages) - self.messages.passages
        self._message_of = np.repeat(np.arange(len(self.seen)), self.messages.passages)
        self._seen_passages = self.seen[self._message_of]
        self.words = np.zeros((len(query.terms), len(self.seen)), np.float32)
        """BM25, a row for each term."""
        self._passage_words = np.zeros(len(self._message_of), np.float32)
        self.all_words = self._weigh_words(query)
        """What a message with all of the terms would get."""
        self.word_sum = self._best_of_each_message(self._passage_words)
        """Of the message's best passage."""
        self.identifiers = (self.words[[term.exact for term in query.terms]] > 0).sum(axis=0)

        cosines = np.concatenate([each.cosines(meaning.vector if meaning else None) for each in self._segments])
        self._passage_meaning = meaning.closeness(cosines) if meaning else cosines
        closeness = self._best_of_each_message(self._passage_meaning)
        # Its words stand in for a missing vector, or a new message could never beat an embedded one.
        by_words = 0.6 * np.minimum(self.word_sum / self.all_words, 1)
        self.meaning = np.asarray(np.where(np.isinf(closeness), by_words, closeness) * self.seen, np.float32)

    def holding(self, terms: Sequence[int]) -> list[Rows]:
        """For each term, the admitted messages that hold it."""
        return [self._message_of[passages] for passages in self._passages_holding(terms)]

    def best_passage(self, row: int) -> int:
        if self.messages.passages[row] == 1:
            return 0
        first = self._first_passage[row]
        own = slice(first, first + self.messages.passages[row])
        meaning = self._passage_meaning[own]
        meaning = np.where(np.isinf(meaning), self.meaning[row], meaning)
        return int(np.argmax(meaning + self._passage_words[own] / WORDS_A_MEANING))

    def beside(self, values: NDArray[Value], rows: Rows, offset: int) -> NDArray[Value]:
        """The values of the messages `offset` places on in the same conversation; 0 where there is none."""
        others = (rows + offset) % len(self.seen)
        there = (others == rows + offset) & (self.block[others] == self.block[rows])
        return np.asarray(values[..., others] * there)

    def _admitted(self, parts: Sequence[Part], only: Filter) -> Flags:
        scopes = np.concatenate([each.scopes for each in self._segments])
        blocks = np.concatenate([part.kept for part in parts])
        blocks &= np.logical_or.reduce([scopes == np.array(scope, object) for scope in only.scopes])
        seen: Flags = blocks[self.block] & (self.messages.at >= only.since) & (self.messages.at <= only.until)
        if only.other_than:
            is_other = self.refs != ref_number(only.other_than)
            seen &= is_other[self.block] | (self.messages.turn < only.but_first)
        return seen

    def _best_of_each_message(self, by_passage: Floats) -> Floats:
        best: Floats = by_passage[self._first_passage]
        np.maximum.at(best, self._message_of, by_passage)
        return best

    def _passages_holding(self, terms: Sequence[int]) -> list[Rows]:
        codes = np.array(terms, np.uint32)
        firsts = list(accumulate((len(each.lengths) for each in self._segments), initial=0))
        found = []
        for pieces in zip(*(each.postings.holding(codes) for each in self._segments), strict=True):
            passages = np.concatenate(
                [np.add(piece, at, dtype=np.int64) for piece, at in zip(pieces, firsts, strict=False)]
            )
            found.append(passages[self._seen_passages[passages]])
        return found

    def _weigh_words(self, query: Query) -> float:
        """Fills in the words' scores. A term counts once in a passage, however often it stands there."""
        lengths = np.concatenate([each.lengths for each in self._segments], dtype=np.float32)
        seen_lengths = lengths[self._seen_passages]
        usual = max(float(seen_lengths.sum()) / max(len(seen_lengths), 1), 1)
        weights = (_K1 + 1) / (1 + _K1 * (1 - _B) + _K1 * _B / usual * lengths)
        size = np.count_nonzero(self.seen) + _UNSEEN_MESSAGES
        whole = 0.0
        holding = self._passages_holding([term.code for term in query.terms])
        for term, scores, passages in zip(query.terms, self.words, holding, strict=True):
            messages = self._message_of[passages]
            holders = np.count_nonzero(messages[1:] != messages[:-1]) + bool(len(messages))
            rarity = math.log((size + 1) / (holders + 0.5))
            values = rarity * weights[passages]
            np.add.at(self._passage_words, passages, values)
            np.maximum.at(scores, messages, values)
            whole += 0 if term.optional else rarity
        return max(whole, 1)
