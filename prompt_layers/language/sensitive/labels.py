"""The words that name a secret, such as "password", found in one pass for all languages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prompt_layers.language.phrase_search import Phrases
from prompt_layers.language.sensitive.languages import DEFAULT, FURTHER, Language
from prompt_layers.language.sensitive.spans import PLACEHOLDER

# The letters of scripts that put spaces between words. Listing the other scripts instead is slow to compile.
LETTERS = "A-Za-z\u00c0-\u024f\u0370-\u052f\u1ea0-\u1ef9"
LETTER = re.compile(f"[{LETTERS}]")
_INFLECTION = re.compile(r"[^\W\d_]{0,5}")
_KINDS = ("key", "pin", "password", "passphrase")


@dataclass(frozen=True, slots=True)
class Label:
    start: int
    end: int
    kind: str
    vague: bool
    languages: tuple[Language, ...]
    """Those that list it."""


class _Entry(NamedTuple):
    words: str
    inflects: bool
    kind: str
    vague: bool
    languages: tuple[Language, ...]


def _entries() -> list[_Entry]:
    entries: dict[str, _Entry] = {}
    for language in (DEFAULT, *FURTHER):
        vague = language.phrases("secrets.vague")
        for kind in _KINDS:
            for label in language.phrases(f"secrets.{kind}"):
                entry = entries.get(label, _Entry(label.rstrip("*"), label.endswith("*"), kind, label in vague, ()))
                entries[label] = entry._replace(languages=(*entry.languages, language))
    return sorted(entries.values(), key=lambda entry: len(entry.words), reverse=True)


def _index() -> dict[str, list[_Entry]]:
    """Labels, longest first, under the text to search for.

    For the default languages that is the shortest last word, which also finds `API_KEY`. For the others it is
    the whole label, as their last words are too common.
    """
    entries = _entries()
    endings = sorted({entry.words.split()[-1] for entry in entries if DEFAULT in entry.languages}, key=len)
    index: dict[str, list[_Entry]] = {}
    for entry in entries:
        ending = next((each for each in endings if entry.words.endswith(each)), None)
        for key in {ending} if ending else {entry.words, entry.words.replace(" ", "-")}:
            index.setdefault(key, []).append(entry)
    return index


_LABELS = _index()
_ENDINGS = Phrases(_LABELS)


def find_labels(text: str) -> Iterator[Label]:
    # "İ" alone grows when it is lowered, which would shift every position after it.
    lowered = text.lower() if text.isascii() else text.replace("İ", "I").lower()
    for ending in _ENDINGS.found_in(lowered):
        found = lowered.find(ending)
        while found >= 0:
            end = found + len(ending)
            if label := _label_ending_at(text, lowered, end, ending):
                yield label
            found = lowered.find(ending, end)


def _label_ending_at(text: str, lowered: str, end: int, ending: str) -> Label | None:
    word_goes_on = LETTER.match(text, end) and LETTER.match(ending)
    tail = lowered[max(end - 32, 0) : end].replace("_", " ").replace("-", " ").replace("’", "'")
    for entry in _LABELS[ending]:
        if (word_goes_on and not entry.inflects) or not tail.endswith(entry.words):
            continue
        start = end - len(entry.words)
        inside_word = start > 0 and LETTER.match(text, start - 1) and LETTER.match(entry.words)
        # dbPass and PGPASSWORD are labels; "compass" and "shipping" are not.
        if inside_word and len(entry.words) < 6 and not (text[start].isupper() and text[start - 1].islower()):
            continue
        if any(each.end() == end + 1 for each in PLACEHOLDER.finditer(text, max(end - 16, 0), end + 1)):
            return None
        inflection = _INFLECTION.match(text, end) if entry.inflects else None
        word_end = inflection.end() if inflection else end
        if not (inflection and LETTER.match(text, word_end)):
            return Label(start, word_end, entry.kind, entry.vague, entry.languages)
    return None
