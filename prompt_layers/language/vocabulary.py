"""Text as words, each known as naming a subject or not. The word lists are the `vocabulary.toml` files."""

import re
from dataclasses import dataclass, fields
from functools import cache
from typing import NamedTuple

from prompt_layers.language import files, rarity, words

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = re.compile(f"[{_HAN}]")
_TOKEN = re.compile(rf"\[[a-z -]+\]|[{_HAN}]+|[^\W{_HAN}]+(?:[-'’./@&][^\W{_HAN}]+)*(?:\+\+|#)?")
_VERBAL_ENDINGS = ("ed", "ally", "ely", "tly", "bly", "ать", "ить", "еть", "ся", "сь")
_CLITIC = re.compile(r"(?:n't|'(?:s|m|re|ve|ll|d))$")


@dataclass(frozen=True, slots=True)
class Vocabulary:
    light: frozenset[str]
    verbs: frozenset[str]
    before_nouns: frozenset[str]
    openers: frozenset[str]
    own: frozenset[str]
    addressed: frozenset[str]
    leaning: frozenset[str]
    asking: frozenset[str]


class Word(NamedTuple):
    start: int
    end: int
    form: str
    """As the word lists have it."""
    stem: str
    topical: bool
    verbal: bool
    """It is probably a verb or an adverb."""


@cache
def vocabulary() -> Vocabulary:
    tables = files.read_all("vocabulary", dict[str, str])
    lists = {
        field.name: frozenset(_form(word) for table in tables for word in table[field.name].split())
        for field in fields(Vocabulary)
    }
    return Vocabulary(**lists | {"verbs": frozenset(map(words.stem, lists["verbs"]))})


def read(text: str) -> list[Word]:
    light, verbs = vocabulary().light, vocabulary().verbs
    found: list[Word] = []
    for token in _TOKEN.finditer(text):
        pieces = _unspaced_cuts().split(token.group()) if unspaced(token.group()) else [token.group()]
        start = token.start()
        for piece in filter(None, pieces):
            form = _form(piece)
            # A placeholder such as "[card number]" and a bare figure name no subject.
            topical = form not in light and len(form) > 1 and form[0] != "[" and any(map(str.isalpha, form))
            stem = words.stem(form)
            verbal = stem in verbs or (len(piece) > 5 and piece.endswith(_VERBAL_ENDINGS))
            found.append(Word(start, start + len(piece), form, stem, topical, verbal))
            start += len(piece)
    return found


def subjects(text: str) -> frozenset[str]:
    """The stems of the words that name a subject; pairs of characters where a script has no spaces."""
    found: set[str] = set()
    for word in read(text):
        if word.topical:
            found.update(words.terms(word.form) if unspaced(word.form) else [word.stem])
    return frozenset(found)


def substance(stem: str) -> float:
    """How much a subject word tells, by its rarity: 0.5 for "life", 1 for "adoption". Slang and typos get no more."""
    zipf = None if unspaced(stem) else rarity.zipf(stem, "ru" if "а" <= stem[0] <= "я" else "en")
    return 1 if zipf is None else min(max((6.5 - zipf) / 1.5, 0.5), 1)


def unspaced(text: str) -> bool:
    return _UNSPACED.match(text) is not None


def width(text: str) -> float:
    """Its cost in a prompt, in characters of English."""
    return sum(1 if char < "\u0400" else 1.3 if char < "\u2e80" else 3 for char in text)


def _form(word: str) -> str:
    form = words.fold(word)
    if form in ("can't", "won't"):
        return "not"
    form = _CLITIC.sub("", form) or form
    # An English stem is too coarse for a list: "interesting" names no subject, and "interest" does.
    return words.stem(form) if "а" <= form[0] <= "я" and len(form) > 3 else form


@cache
def _unspaced_cuts() -> re.Pattern[str]:
    known = sorted(filter(unspaced, vocabulary().light), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, known))})")
