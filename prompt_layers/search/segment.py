"""Index entries as arrays that can be searched. A segment never changes, and holds no text."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prompt_layers.search import entries
from prompt_layers.search.entries import Entry
from prompt_layers.search.postings import Postings

_SLICE = 256
"""Vectors that are widened to floats at once: they stay in the processor's cache, and BLAS starts no threads."""
_BLOCK_BYTES = 700
"""An allowance for the cache's notes on each block."""


class Block(NamedTuple):
    """Consecutive turns of a conversation."""

    ref: str
    scope: str
    start: int
    entries: Sequence[bytes]
    """Empty for a turn without messages."""


@dataclass(frozen=True, slots=True)
class Messages:
    """A column for each property, in the order in which they were said."""

    block: NDArray[np.int32]
    turn: NDArray[np.int32]
    place: NDArray[np.int32]
    """Within its turn."""
    fingerprint: NDArray[np.uint32]
    at: NDArray[np.float64]
    flags: NDArray[np.uint8]
    substance: NDArray[np.uint8]
    """From 0 to 255: how much it states, questions and common words aside."""
    bulk: NDArray[np.uint8]
    """From 0 for the user's words and short replies, to 255 for long replies."""
    passages: NDArray[np.int32]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate(each) for each in zip(*(part.columns() for part in parts), strict=True)))

    def columns(self) -> list[NDArray[Any]]:
        return [getattr(self, each.name) for each in fields(self)]


@dataclass(frozen=True, slots=True)
class Segment:
    # One item for each block.
    refs: NDArray[np.uint64]
    scopes: NDArray[np.object_]
    starts: NDArray[np.int32]

    messages: Messages

    # One item for each passage.
    lengths: NDArray[np.uint16]
    embedded: NDArray[np.bool_]

    # One item for each embedded passage.
    vectors: entries.Int8s
    scales: NDArray[np.float32]
    """What gives each vector the length 1."""

    postings: Postings

    @property
    def size(self) -> int:
        """In bytes."""
        arrays = (*self.messages.columns(), self.lengths, self.embedded, self.vectors, self.scales)
        return sum(each.nbytes for each in arrays) + self.postings.size + _BLOCK_BYTES * len(self.refs)

    def cosines(self, vector: NDArray[np.float32] | None) -> NDArray[np.float32]:
        """For each passage; minus infinity where there is nothing to compare."""
        found = np.full(len(self.lengths), -np.inf, np.float32)
        if vector is None or self.vectors.shape[1] != len(vector):
            return found
        products = np.empty(len(self.vectors), np.float32)
        for at in range(0, len(products), _SLICE):
            np.dot(self.vectors[at : at + _SLICE].astype(np.float32), vector, out=products[at : at + _SLICE])
        found[self.embedded] = products * self.scales
        return found


def ref_number(ref: str) -> np.uint64:
    return np.uint64(int(ref, 16))


def build(blocks: Sequence[Block]) -> Segment:
    turns: list[Entry] = []
    block_of_turn = []
    positions = []
    for number, block in enumerate(blocks):
        for position, value in enumerate(block.entries, block.start):
            if value:
                turns.append(entries.unpack(value))
                block_of_turn.append(number)
                positions.append(position)

    rows = np.frombuffer(b"".join([each.messages for each in turns]), entries.MESSAGE)
    counts = np.array([len(each.messages) for each in turns], np.int64) // entries.MESSAGE.itemsize
    messages = Messages(
        block=np.repeat(np.array(block_of_turn, np.int32), counts),
        turn=np.repeat(np.array(positions, np.int32), counts),
        place=(np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)).astype(np.int32),
        fingerprint=rows["fingerprint"].copy(),
        at=rows["at"].copy(),
        flags=rows["flags"].copy(),
        substance=rows["substance"].copy(),
        bulk=rows["bulk"].copy(),
        passages=rows["passages"].astype(np.int32),
    )

    passages = np.frombuffer(b"".join([each.passages for each in turns]), entries.PASSAGE)
    # A server's model may have changed its width under the same name.
    width = next((each.width for each in reversed(turns) if each.vectors), 1)
    usable = np.array([bool(each.vectors) and each.width == width for each in turns], bool)
    passage_counts = np.array([len(each.passages) for each in turns], np.int64) // entries.PASSAGE.itemsize
    data = b"".join([each.vectors for each in turns if each.width == width])
    vectors = np.frombuffer(data, np.int8).reshape(-1, width)
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    terms = np.frombuffer(b"".join([each.terms for each in turns]), entries.TERM)
    return Segment(
        refs=np.array([int(each.ref, 16) for each in blocks], np.uint64),
        scopes=np.array([each.scope for each in blocks], object),
        starts=np.array([each.start for each in blocks], np.int32),
        messages=messages,
        lengths=passages["terms"].copy(),
        embedded=passages["embedded"] & np.repeat(usable, passage_counts),
        vectors=vectors,
        scales=np.asarray(1 / np.maximum(norms, 1), np.float32),
        postings=Postings.of(terms, np.repeat(np.arange(len(passages), dtype=np.uint32), passages["terms"])),
    )


@dataclass(frozen=True, slots=True)
class Part:
    """Some of a segment's blocks."""

    segment: Segment
    kept: NDArray[np.bool_]

    @classmethod
    def whole(cls, segment: Segment) -> Self:
        return cls(segment, np.ones(len(segment.refs), bool))

    def kept_passages(self) -> NDArray[np.bool_]:
        messages = self.segment.messages
        return np.repeat(self.kept[messages.block], messages.passages)


def merge(parts: Sequence[Part]) -> Segment:
    """One segment of what is kept."""
    width = next((part.segment.vectors.shape[1] for part in reversed(parts) if len(part.segment.vectors)), 1)
    pieces: list[Segment] = []
    terms = []
    holders = []
    blocks = 0
    passages = 0
    for part in parts:
        kept = part.kept_passages()
        postings = part.segment.postings
        stays = kept[postings.passages]
        terms.append(postings.term_of_each()[stays])
        holders.append((np.cumsum(kept, dtype=np.int32) - 1 + passages)[postings.passages[stays]])
        pieces.append(_kept_columns(part, width, blocks))
        blocks += int(part.kept.sum())
        passages += int(kept.sum())

    names = ("refs", "scopes", "starts", "lengths", "embedded", "vectors", "scales")
    columns = {name: np.concatenate([getattr(each, name) for each in pieces]) for name in names}
    messages = Messages.joined([each.messages for each in pieces])
    return Segment(messages=messages, postings=Postings.of(np.concatenate(terms), np.concatenate(holders)), **columns)


def _kept_columns(part: Part, width: int, first_block: int) -> Segment:
    """Its postings are left as they were."""
    old = part.segment
    kept_passages = part.kept_passages()
    comparable = old.vectors.shape[1] == width
    kept_vectors = kept_passages[old.embedded] & comparable
    block, *others = (each[part.kept[old.messages.block]] for each in old.messages.columns())
    renumbered = (np.cumsum(part.kept) - 1 + first_block).astype(np.int32)
    return replace(
        old,
        refs=old.refs[part.kept],
        scopes=old.scopes[part.kept],
        starts=old.starts[part.kept],
        messages=Messages(renumbered[block], *others),
        lengths=old.lengths[kept_passages],
        embedded=old.embedded[kept_passages] & comparable,
        vectors=old.vectors[kept_vectors].reshape(-1, width),
        scales=old.scales[kept_vectors],
    )
