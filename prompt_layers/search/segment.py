"""Messages as arrays that can be searched. A segment never changes, and holds no text."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prompt_layers.language.index_terms import code, index_terms
from prompt_layers.language.search_rules import language
from prompt_layers.search import passages
from prompt_layers.search.turn_range import TurnRange

OPENS, ASKS, TELLS_WHEN = 1, 2, 4

_ROW_BITS = np.uint64(32)
_ROW = np.uint64(2**32 - 1)
_SLICE = 256
"""Vectors that are widened to floats at once: they stay in the processor's cache, and BLAS starts no threads."""
_SUBSTANTIAL = 20
"""Words of substance beyond which a longer message is no likelier to be the one sought."""
_BREATH_SECONDS = 0.001
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")


@dataclass(frozen=True, slots=True)
class Messages:
    """A column for each property, in the order in which they were said."""

    turn_range: NDArray[np.int32]
    turn: NDArray[np.int32]
    place: NDArray[np.int32]
    """Within its turn."""
    fingerprint: NDArray[np.uint32]
    at: NDArray[np.float64]
    flags: NDArray[np.uint8]
    substance: NDArray[np.float32]
    """From 0 to 1: how much it states, questions and common words aside."""
    passages: NDArray[np.int32]

    @classmethod
    def of(cls, rows: Sequence[tuple[float, ...]]) -> Self:
        kinds = (np.int32, np.int32, np.int32, np.uint32, np.float64, np.uint8, np.float32, np.int32)
        columns: list[Any] = [np.array([row[at] for row in rows], kind) for at, kind in enumerate(kinds)]
        return cls(*columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate(each) for each in zip(*(part.columns() for part in parts), strict=True)))

    def columns(self) -> list[NDArray[Any]]:
        return [getattr(self, each.name) for each in fields(self)]


@dataclass(frozen=True, slots=True)
class Segment:
    # One item for each stretch.
    refs: NDArray[np.object_]
    scopes: NDArray[np.object_]
    starts: NDArray[np.int32]

    messages: Messages

    # One item for each passage.
    lengths: NDArray[np.float32]
    vectors: passages.Int8s
    scales: NDArray[np.float32]
    """What gives each vector the length 1; 0 for a passage that has none yet."""

    postings: NDArray[np.uint64]
    """Sorted. For each occurrence of a term: its code in the high half, the passage in the low."""

    @property
    def size(self) -> int:
        """In bytes, with an allowance for the names of its stretches and the cache's notes on them."""
        arrays = (*self.messages.columns(), self.lengths, self.vectors, self.scales, self.postings)
        return sum(each.nbytes for each in arrays) + 600 * len(self.refs)

    def occurrences(self, term: int) -> NDArray[np.int64]:
        """The passages that hold the term, once for each time that they do."""
        first = np.uint64(term) << _ROW_BITS
        start, stop = np.searchsorted(self.postings, np.array([first, first | _ROW]))
        return (self.postings[start:stop] & _ROW).astype(np.int64)

    def cosines(self, vector: NDArray[np.float32] | None) -> NDArray[np.float32]:
        """NaN where there is nothing to compare."""
        found = np.full(len(self.scales), np.nan, np.float32)
        if vector is None or self.vectors.shape[1] != len(vector):
            return found
        for at in range(0, len(found), _SLICE):
            np.dot(self.vectors[at : at + _SLICE].astype(np.float32), vector, out=found[at : at + _SLICE])
        found *= self.scales
        found[self.scales == 0] = np.nan
        return found


def build(turn_ranges: Sequence[TurnRange], reader: "Reader") -> Segment:
    messages: list[tuple[float, ...]] = []
    codes: list[list[int]] = []
    embedded: list[tuple[int, passages.Int8s]] = []
    for number, turn_range in enumerate(turn_ranges):
        for position, said, value in turn_range.each():
            first = len(codes)
            for place, message in enumerate(said):
                parts = passages.split(message.text)
                codes += map(reader.codes, parts)
                flags, substance = reader.traits(message.text, codes[-len(parts) :])
                flags |= OPENS * (position == place == 0)
                mark = passages.fingerprint([message.text])
                messages.append((number, position, place, mark, message.created_at, flags, substance, len(parts)))
            rows = passages.unpack(value, [message.text for message in said])
            if rows is not None and len(rows) == len(codes) - first:
                embedded.append((first, rows))

    vectors = np.zeros((len(codes), embedded[-1][1].shape[1] if embedded else 0), np.int8)
    for first, rows in embedded:
        if rows.shape[1] == vectors.shape[1]:
            vectors[first : first + len(rows)] = rows
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    lengths = [len(each) for each in codes]
    postings = np.fromiter(chain.from_iterable(codes), np.uint64, sum(lengths)) << _ROW_BITS
    postings |= np.repeat(np.arange(len(codes), dtype=np.uint64), lengths)
    postings.sort()
    return Segment(
        refs=np.array([each.conversation.ref for each in turn_ranges], object),
        scopes=np.array([each.conversation.scope for each in turn_ranges], object),
        starts=np.array([each.start for each in turn_ranges], np.int32),
        messages=Messages.of(messages),
        lengths=np.array(lengths, np.float32),
        vectors=vectors,
        scales=np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0),
        postings=postings,
    )


@dataclass(frozen=True, slots=True)
class Part:
    """Some of a segment's stretches."""

    segment: Segment
    kept: NDArray[np.bool_]

    @classmethod
    def whole(cls, segment: Segment) -> Self:
        return cls(segment, np.ones(len(segment.refs), bool))

    def kept_passages(self) -> NDArray[np.bool_]:
        messages = self.segment.messages
        return np.repeat(self.kept[messages.turn_range], messages.passages)


def merge(parts: Sequence[Part]) -> Segment:
    """One segment of what is kept."""
    width = next((part.segment.vectors.shape[1] for part in reversed(parts) if part.segment.vectors.shape[1]), 0)
    pieces = list(_renumbered(parts, width))
    postings = np.concatenate([each.postings for each in pieces])
    postings.sort()

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(each, name) for each in pieces])

    columns = {name: column(name) for name in ("refs", "scopes", "starts", "lengths", "vectors", "scales")}
    return Segment(messages=Messages.joined([each.messages for each in pieces]), postings=postings, **columns)


def _renumbered(parts: Sequence[Part], width: int) -> Iterator[Segment]:
    turn_ranges = rows = 0
    for part in parts:
        old, kept, kept_rows = part.segment, part.kept, part.kept_passages()
        turn_range, *others = (each[kept[old.messages.turn_range]] for each in old.messages.columns())
        new_stretch = (np.cumsum(kept) - 1 + turn_ranges).astype(np.int32)
        new_row = (np.cumsum(kept_rows) - 1 + rows).astype(np.uint64)
        postings = old.postings if kept.all() else old.postings[kept_rows[(old.postings & _ROW).astype(np.int64)]]
        count, comparable = int(kept_rows.sum()), old.vectors.shape[1] == width
        yield Segment(
            refs=old.refs[kept],
            scopes=old.scopes[kept],
            starts=old.starts[kept],
            messages=Messages(new_stretch[turn_range], *others),
            lengths=old.lengths[kept_rows],
            vectors=old.vectors[kept_rows] if comparable else np.zeros((count, width), np.int8),
            scales=old.scales[kept_rows] * np.float32(comparable),
            postings=postings & ~_ROW | new_row[(postings & _ROW).astype(np.int64)],
        )
        turn_ranges, rows = turn_ranges + int(kept.sum()), rows + count


class Reader(dict[str, tuple[int, ...]]):
    """Knows the codes of each word that it has met. It must not outlast a search, or deleted words would."""

    def __init__(self) -> None:
        self._common = frozenset(map(code, language().common))
        self._tells_when = frozenset(map(code, language().tells_when))
        self._rested = time.monotonic()

    def __missing__(self, word: str) -> tuple[int, ...]:
        bare = word.strip(".,!?;:()")
        found = self[word] = tuple(map(code, index_terms(word))) if bare == word else self[bare]
        return found

    def codes(self, text: str) -> list[int]:
        # Left alone, this thread would keep the interpreter for 5 ms each time that the event loop wants it.
        if time.monotonic() - self._rested > _BREATH_SECONDS:
            time.sleep(0.00001)
            self._rested = time.monotonic()
        return list(chain.from_iterable(map(self.__getitem__, text.split())))

    def traits(self, text: str, codes: Sequence[Sequence[int]]) -> tuple[int, float]:
        distinct = set(chain.from_iterable(codes))
        flags = 0 if distinct.isdisjoint(self._tells_when) else TELLS_WHEN
        if "?" in text or "？" in text:
            flags |= ASKS
            if len(codes) == 1:
                distinct = set(self.codes(" ".join(each for each in _SENTENCE.findall(text) if each[-1] not in "?？")))
        return flags, math.log1p(min(len(distinct - self._common), _SUBSTANTIAL)) / math.log1p(_SUBSTANTIAL)
