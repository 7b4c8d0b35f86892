"""How much the words of a text tell, by how rare they are in its language."""

import re
from functools import cache

from prompt_layers.language import rarity
from prompt_layers.language.words import fold

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e"
"""Vowel signs and accents, which `\\w` leaves out."""
WORD = re.compile(rf"[{_HAN}]+|(?:[^\W{_HAN}]|[{_MARKS}])+(?:['’-][^\W{_HAN}]+)*")
_IS_HAN = re.compile(f"[{_HAN}]")
_KANA = re.compile("[\u3040-\u30ff]")
_PLACEHOLDER = re.compile(r"\[[a-z -]+\]")

_COMMON = 5.6
_RARE = 4.5
"""On the Zipf scale. Each language has about 3,000 words that are commoner than this."""
_FIGURE = 0.3


def weighed_words(text: str) -> dict[str, float]:
    """Each folded word with its weight: 0 for "the", about 0.5 for "office", 1 for "sourdough"."""
    found = _words(_PLACEHOLDER.sub(" ", text))
    language = _language(found)
    return {word: _weight(word, language) for word in found}


def substance(text: str) -> float:
    return sum(weighed_words(text).values())


def _words(text: str) -> list[str]:
    found = []
    for word in WORD.findall(fold(text)):
        if _IS_HAN.match(word):
            found += rarity.segments(word, "ja" if _KANA.search(text) else "zh")
        else:
            found.append(word)
    return found


def _language(found: list[str]) -> dict[str, float]:
    """The common words of the language in which these are commonest."""
    return max(_common_words().values(), key=lambda common: sum(common.get(word, _RARE) for word in found))


def _weight(word: str, common: dict[str, float]) -> float:
    if not any(map(str.isalpha, word)):
        return _FIGURE
    if len(word) < 3 and word.isascii():
        return 0
    # People leave out apostrophes, and type English words in every language.
    zipf = max(common.get(word.replace("'", ""), _RARE), _common_words()["en"].get(word.replace("'", ""), _RARE))
    return max((_COMMON - zipf) / (_COMMON - _RARE), 0)


@cache
def _common_words() -> dict[str, dict[str, float]]:
    """By language. The lists are read past wordfreq's cache, which would keep every one of them whole."""
    import wordfreq

    tables = {}
    for code, path in sorted(wordfreq.available_languages("small").items()):
        table: dict[str, float] = {}
        for band, listed in enumerate(wordfreq.read_cBpack(path)[: round(100 * (9 - _RARE))]):
            for word in listed:
                table.setdefault(fold(word).replace("'", ""), 9 - band / 100)
        tables[code] = table
    return tables
