"""Finds listed phrases in a text, word by word.

A tree of words needs no compiling, and its cost does not grow with the number of phrases.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e01-\u0e4e"
# To `\w`, the vowel signs of Devanagari are not letters.
_WORD = rf"[{UNSPACED}]|[\u0900-\u0963]+|[^\W\d_{UNSPACED}]+|\d+"
_TOKEN = re.compile(rf"{_WORD}|[,;:.!?%$€£¥₽，；：。！？\n]")
_PHRASE_TOKEN = re.compile(rf"(?:{_WORD})\*?|[,;:%$€£¥₽，；]")
_SHORTEST_STEM = 3


class Token(NamedTuple):
    word: str
    start: int
    end: int


class Hit(NamedTuple):
    kinds: frozenset[str]
    first: int
    past: int
    """The phrase is `tokens[first:past]`."""


def tokenise(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """Lower-case words, numbers and the marks that end a clause. In a script without spaces, each character."""
    matches = _TOKEN.finditer(text, max(start, 0), len(text) if end is None else end)
    return [Token(_fold(match.group()), *match.span()) for match in matches]


def _fold(word: str) -> str:
    return word.lower().replace("ё", "е").replace("i\u0307", "i")


@dataclass(slots=True)
class _Node:
    kinds: frozenset[str] = frozenset()
    words: dict[str, "_Node"] = field(default_factory=dict)
    """A key that ends in `*` stands for every word that starts so."""
    stem_lengths: dict[str, set[int]] = field(default_factory=dict)
    """By a stem's first letters."""

    def following(self, word: str) -> list["_Node"]:
        keys = [word[:length] + "*" for length in self.stem_lengths.get(word[:_SHORTEST_STEM], ())]
        return [self.words[key] for key in (word, *keys) if key in self.words]


class Vocabulary:
    def __init__(self, phrases_by_kind: Mapping[str, Iterable[str]]) -> None:
        self._root = _Node()
        for kind, phrases in phrases_by_kind.items():
            for phrase in phrases:
                self._add(kind, phrase)

    def _add(self, kind: str, phrase: str) -> None:
        node = self._root
        for word in _PHRASE_TOKEN.findall(_fold(phrase)):
            if word.endswith("*"):
                if len(word) <= _SHORTEST_STEM:
                    raise ValueError(f"The stem in {phrase!r} needs at least {_SHORTEST_STEM} letters.")
                node.stem_lengths.setdefault(word[:_SHORTEST_STEM], set()).add(len(word) - 1)
            if word not in node.words:
                node.words[word] = _Node()
            node = node.words[word]
        node.kinds |= {kind}

    def at(self, tokens: Sequence[Token], first: int) -> Hit | None:
        """The longest phrase that starts there, with every kind that lists it."""
        longest = None
        nodes = [self._root]
        for position in range(first, len(tokens)):
            nodes = [child for node in nodes for child in node.following(tokens[position].word)]
            if not nodes:
                break
            if kinds := frozenset().union(*(node.kinds for node in nodes)):
                longest = Hit(kinds, first, position + 1)
        return longest

    def find(self, tokens: Sequence[Token]) -> list[Hit]:
        """From the left, without overlaps: "order number" hides "number"."""
        hits: list[Hit] = []
        position = 0
        root = self._root
        while position < len(tokens):
            word = tokens[position].word
            known = word in root.words or word[:_SHORTEST_STEM] in root.stem_lengths
            if known and (hit := self.at(tokens, position)):
                hits.append(hit)
                position = hit.past
            else:
                position += 1
        return hits
