"""A message as passages, and a turn's vectors as the bytes that the store keeps."""

import re
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

PASSAGE_BYTES = 800
"""About 200 tokens in any script, which every model reads whole. A change needs a reindex."""

Int8s = NDArray[np.int8]

_BREAKS = tuple(re.compile(each) for each in (r"\n\s*\n", r"\n|[.!?…]\s|[。！？；]", r"[\s，、]"))
_HEADER = struct.Struct("<IH")


def split(text: str) -> list[str]:
    """At least one passage; joined, they are `text` again. They are of like length, and end where a thought does."""
    size = len(text.encode())
    if size <= PASSAGE_BYTES:
        return [text]
    most = PASSAGE_BYTES * len(text) // size
    found: list[str] = []
    start = 0
    while (left := len(text) - start) > most:
        # The last two share what is left, since a stub's vector would mean little.
        limit = start + min(most, left * 2 // 3)
        ends = ([each.end() for each in kind.finditer(text, (start + limit) // 2, limit)] for kind in _BREAKS)
        end = next((each[-1] for each in ends if each), limit)
        found.append(text[start:end])
        start = end
    return [*found, text[start:]]


def fingerprint(texts: Sequence[str]) -> int:
    return zlib.crc32("\0".join(texts).encode())


def quantise(vectors: NDArray[np.float32]) -> Int8s:
    """Each row uses the whole range. Its scale is not kept: only the direction counts."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    return np.asarray(np.rint(vectors * (127 / peaks)), np.int8)


def pack(texts: Sequence[str], rows: Int8s | None) -> bytes:
    """`rows` has one vector for each passage of `texts`; None says that they are in Milvus."""
    if rows is None:
        return _HEADER.pack(fingerprint(texts), 0)
    return _HEADER.pack(fingerprint(texts), rows.shape[1]) + rows.tobytes()


def made_from(value: bytes, texts: Sequence[str]) -> bool:
    return len(value) >= _HEADER.size and _HEADER.unpack_from(value)[0] == fingerprint(texts)


def unpack(value: bytes, texts: Sequence[str]) -> Int8s | None:
    """None unless `value` holds the vectors of these very texts."""
    if not made_from(value, texts) or not (width := _HEADER.unpack_from(value)[1]):
        return None
    return np.frombuffer(value, np.int8, offset=_HEADER.size).reshape(-1, width)
