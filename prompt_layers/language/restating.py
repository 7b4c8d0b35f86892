"""Whether two statements in a language that has a phrasebook say the same, as a "forget" and its fact must."""

import re
from functools import cache
from unicodedata import normalize

from prompt_layers.language.phrasebooks import Phrasebook, phrasebooks, written_in
from prompt_layers.language.rules import plain
from prompt_layers.language.word_lists import MARKS, bare
from prompt_layers.language.words import devanagari_words, fold, stem, terms, topic_terms

_HIRAGANA = re.compile("[\u3040-\u309f]")
_VOWELS = "aeiou"
_KOREAN_FINALS = "".join(map(chr, range(0x11A8, 0x11C3)))
_RELATIVE_CHARS = 12


def restating(text: str, others: list[str]) -> list[str]:
    """Those that differ from the text only in accents, the word "I", a verb's ending, or the verb's place."""
    view = plain(text)
    found = []
    for book in written_in(view):
        said = _words(view, book)
        alike = [other for other in others if said and _same(said, _words(plain(other), book), book)]
        # One word is too little to go by: "Ben" is Turkish for "I".
        found += [
            other for other in alike if not book.is_latin or len(book.known(bare(plain(f"{text} {other}")).split())) > 1
        ]
    return found


def _words(view: str, book: Phrasebook) -> list[str]:
    view = MARKS.sub("", view).strip(" .。।!")
    view = book["i"].blank(view).replace("'", "")
    ending = book["endings"].trailing(view)
    view = bare(view[: ending.start()] if ending else view).strip()
    if ending:
        view = normalize("NFC", normalize("NFD", view).rstrip(_KOREAN_FINALS)) if not book.spaced else view
        view = view.rstrip(_VOWELS)
    return view.split() if book.is_latin else list("".join(view.split()))


def _same(first: list[str], second: list[str], book: Phrasebook) -> bool:
    if first == second or not book.verb_last_after_that or sorted(first) != sorted(second):
        return first == second
    return _verb_moved(first) == second or _verb_moved(second) == first


def _verb_moved(words: list[str]) -> list[str]:
    return [words[-1], *words[:-1]]


def shares_a_word(text: str, fact: str) -> bool:
    """One that is not common in the fact's language. Never for a fact in English, Russian or Chinese."""
    held = topic_terms(text)
    for book in written_in(plain(fact))[:1]:
        own = devanagari_words(fact) or terms(book["stop"].blank(book["i"].blank(plain(fact))))
        telling = [word for word in own if len(word) > 1 and bare(word) not in book.common_words]
        return any(word in held and not _HIRAGANA.search(word) for word in telling)
    return False


@cache
def _relatives() -> tuple[frozenset[str], tuple[str, ...]]:
    """Those that are a word, and those that end a run of characters."""
    listed = [(book, fold(phrase)) for book in phrasebooks() for phrase in book["relatives"].phrases]
    words = frozenset(stem(phrase) for book, phrase in listed if book.spaced)
    return words, tuple(phrase for book, phrase in listed if not book.spaced)


def ends_with_relative(tokens: list[str], end: int) -> bool:
    """What follows is then about someone else: "adik saya tinggal di Bogor" holds "saya tinggal di Bogor"."""
    words, runs = _relatives()
    before = tokens[max(end - _RELATIVE_CHARS, 0) : end]
    return bool(before) and (before[-1] in words or "".join(before).endswith(runs))
