"""A turn's index entry: all that search needs of it, as numbers. The store keeps one beside each turn.

An entry has a header, and then five sections: a row for each message, a row for each passage, the passages' terms,
their vectors, and a row for each of the user's sentences.
"""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompt_layers.search.passages import fingerprint

Floats = NDArray[np.float32]
Int8s = NDArray[np.int8]

ASKS = 1
TELLS_WHEN = 2
OFF_THE_RECORD = 4
"""Set by the workers only, as it is slow to find."""

MESSAGE = np.dtype(
    [("fingerprint", "<u4"), ("at", "<f8"), ("flags", "u1"), ("substance", "u1"), ("bulk", "u1"), ("passages", "<u2")]
)
"""`substance` and `bulk` are shares of 255. `segment.Messages` explains the fields."""
PASSAGE = np.dtype([("terms", "<u2"), ("embedded", "?"), ("sentences", "u1")])
TERM = np.dtype("<u4")
"""A passage's terms are distinct hashes in the order of their values, so its wording cannot be read from them."""

_HEADER = struct.Struct("<IHIIII")


class Entry(NamedTuple):
    fingerprint: int
    """Of the texts that it was made from."""
    width: int
    """Of the embedder's vectors; 0 if nothing is embedded."""
    messages: bytes
    passages: bytes
    terms: bytes
    vectors: bytes = b""
    """One int8 row for each embedded passage, unless they are in Milvus."""
    sentences: bytes = b""
    """For each: a byte that says whether it is sensitive, and the signs of its vector."""

    def packed(self) -> bytes:
        sized = (self.messages, self.passages, self.terms, self.vectors)
        header = _HEADER.pack(self.fingerprint, self.width, *map(len, sized))
        return b"".join((header, *sized, self.sentences))

    def vector_rows(self) -> Int8s:
        return np.frombuffer(self.vectors, np.int8).reshape(-1, max(self.width, 1))

    def passage_rows(self) -> NDArray[np.void]:
        return np.frombuffer(self.passages, PASSAGE)

    def sentence_rows(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.sentences, np.uint8).reshape(-1, 1 + math.ceil(self.width / 8))

    def passages_of(self, place: int) -> range:
        """The numbers of a message's passages."""
        counts = np.frombuffer(self.messages, MESSAGE)["passages"].tolist()
        first = sum(counts[:place])
        return range(first, first + counts[place])


def unpack(value: bytes) -> Entry:
    mark, width, messages, passages, terms, vectors = _HEADER.unpack_from(value)
    passages_at = _HEADER.size + messages
    terms_at = passages_at + passages
    vectors_at = terms_at + terms
    sentences_at = vectors_at + vectors
    return Entry(
        mark,
        width,
        value[_HEADER.size : passages_at],
        value[passages_at:terms_at],
        value[terms_at:vectors_at],
        value[vectors_at:sentences_at],
        value[sentences_at:],
    )


def made_from(value: bytes, texts: Sequence[str]) -> bool:
    return len(value) >= _HEADER.size and _HEADER.unpack_from(value)[0] == fingerprint(texts)


def summary_of(values: Sequence[bytes]) -> int:
    """Changes whenever one of these entries does, and costs less than a hash of them whole."""
    return hash(tuple([value[: _HEADER.size + MESSAGE.itemsize] for value in values]))


def quantise(vectors: Floats) -> Int8s:
    """Each row uses the whole range. Its scale is not kept: only the direction counts."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    return np.asarray(np.rint(vectors * (127 / peaks)), np.int8)


def packed_sentences(vectors: Floats, sensitive: Sequence[bool]) -> bytes:
    """Signs take an eighth of the room, and suffice to choose among the sentences of one passage."""
    flags = np.array(sensitive, np.uint8)[:, None]
    return np.hstack([flags, np.packbits(vectors > 0, axis=1)]).tobytes()


def sentences_of(entry: Entry, passage: int, query: Floats | None) -> tuple[Floats, list[bool]]:
    """Each one's cosine with the query, roughly, and whether it is sensitive. None if they were not embedded."""
    counts = entry.passage_rows()["sentences"].tolist()
    first = sum(counts[:passage])
    rows = entry.sentence_rows()[first : first + counts[passage]]
    sensitive = [bool(flag) for flag in rows[:, 0]]
    if query is None or len(query) != entry.width:
        return np.zeros(len(rows), np.float32), sensitive
    signs = np.unpackbits(rows[:, 1:], axis=1, count=entry.width) * np.float32(2) - 1
    # The mean size of a unit vector's parts, if they are normally distributed, is sqrt(2 / (pi * width)).
    return np.asarray(signs @ query * math.sqrt(math.pi / 2 / entry.width), np.float32), sensitive
