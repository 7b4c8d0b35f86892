"""The terms under which a text is indexed."""

import re
import unicodedata
import zlib

from prompt_layers.language import words
from prompt_layers.language.search_rules import language

_OUTER_JOINER = re.compile(r"[/:@+]")
_JOINER = re.compile(r"[./:@+_-]")


def index_terms(text: str) -> list[str]:
    """`words.terms`, with irregular forms joined, single ideographs, and the identifiers inside longer ones."""
    forms = language().forms
    if text.isascii() and text.isalpha():
        return [forms.get(stem := words.stem(text.lower()), stem)]
    found: list[str] = []
    for term in words.terms(text):
        found.append(forms.get(term, term))
        if is_pair(term):
            found += term
        elif is_compound(term):
            # `logs/ERR_4711.txt` is to be found by `ERR_4711.txt` and by `ERR_4711`.
            inner = _OUTER_JOINER.split(term)
            inner += [piece for each in inner for piece in each.split(".")]
            found += [piece for piece in dict.fromkeys(inner) if piece != term and is_compound(piece)]
    return found


def is_pair(term: str) -> bool:
    """Two characters of a script without spaces, which may or may not be a word."""
    return len(term) == 2 and term[0] >= "\u3040" and unicodedata.category(term[0]) == "Lo"


def is_compound(term: str) -> bool:
    return _JOINER.search(term) is not None


def is_identifier(term: str) -> bool:
    """`ERR_4711`, `v2.3.1`, `a3f9c2` or an e-mail address; not `dairy-free`, `and/or`, `2023` or `3rd`."""
    if "_" in term.strip("_") or "@" in term or ("." in term and len(term) > 4):
        return True
    return len(term) > 4 and any(char.isdigit() for char in term)


def code(term: str) -> int:
    """The indexes hold these numbers, not the words."""
    return zlib.crc32(term.encode("utf-8", "replace"))
