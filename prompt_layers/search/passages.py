"""A message as passages and sentences. A change here needs a new `INDEX_FORMAT`."""

import re
import zlib
from collections.abc import Sequence

from prompt_layers.language import words

PASSAGE_BYTES = 800
"""About 200 tokens in any script, which every model reads whole."""

_BREAKS = tuple(re.compile(each) for each in (r"\n\s*\n", r"\n|[.!?…]\s|[。！？；]", r"[\s，、]"))
_SHORTEST_SENTENCE_BYTES = 24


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


def sentences(passage: str) -> list[str]:
    """At least one. A very short one, which means little alone, is joined to the next."""
    found: list[str] = []
    for sentence in words.sentences(passage):
        if found and len(found[-1].encode()) < _SHORTEST_SENTENCE_BYTES:
            found[-1] += " " + sentence
        else:
            found.append(sentence)
    return found or [passage]


def fingerprint(texts: Sequence[str]) -> int:
    return zlib.crc32("\0".join(texts).encode())
