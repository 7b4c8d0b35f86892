"""The `sensitive.toml` files, read once, and which of them a text is in. The English one explains every entry."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from prompt_layers.language import files

_ACCENTS = re.compile("[\u0300-\u036f\u0654\u0655\u093c]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_STROKES = str.maketrans({"ł": "l", "đ": "d", "ı": "i", "ø": "o", "æ": "ae", "ß": "ss"})
_WORD = re.compile(r"[^\s\d!-@\[-`{-~¡¿«»„“”’،؟।]+")
_SAMPLE_LENGTH = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    code: str
    entries: Mapping[str, str]
    """By dotted name, such as `numbers.card`."""

    def text(self, name: str) -> str:
        return self.entries.get(name, "")

    def phrases(self, name: str) -> list[str]:
        """Each also as it is typed without accents."""
        listed = [phrase for each in self.text(name).split(",") if (phrase := " ".join(each.split()))]
        if self.text(name).isascii():
            return listed
        return list(dict.fromkeys([*listed, *map(_without_accents, listed)]))

    def terms(self, name: str) -> list[str]:
        """The phrases, also behind the articles and prepositions that the language joins to a word."""
        prefixes = ["", *self.phrases("language.prefixes")]
        return [prefix + phrase for phrase in self.phrases(name) for prefix in prefixes]

    def pattern(self, name: str) -> re.Pattern[str]:
        """An entry that the file lacks matches nothing."""
        return re.compile(self.text(name) or "(?!)", re.VERBOSE)


def _without_accents(phrase: str) -> str:
    if phrase.isascii() or _CYRILLIC.search(phrase):
        return phrase
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", phrase))
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def _read() -> list[Language]:
    languages = []
    for path in files.paths("sensitive"):
        tables = files.read(path, dict[str, dict[str, str]])
        entries = {f"{table}.{key}": value for table in tables for key, value in tables[table].items()}
        languages.append(Language(path.parent.name, entries))
    return languages


LANGUAGES = tuple(_read())
DEFAULTS = tuple(language for language in LANGUAGES if language.text("language.word"))
"""English, Russian and Chinese. They are read as one, and hold for a text that shows no other language."""
FURTHER = tuple(language for language in LANGUAGES if language not in DEFAULTS)
ENGLISH = next(language for language in DEFAULTS if language.code == "en")
DEFAULT = Language(
    "default",
    {
        name: ",".join(language.text(name) for language in DEFAULTS)
        for name in {name for language in DEFAULTS for name in language.entries}
    },
)
"""The lists of the default languages, joined."""


def languages_of(text: str) -> list[Language]:
    """Those with most of the text's common words and special letters. DEFAULT wins a tie; empty if nothing tells."""
    scores = _scores(text)
    best = max(scores.values(), default=0)
    leaders = [language for language in (DEFAULT, *FURTHER) if best and scores[language] == best]
    if DEFAULT in leaders:
        return [DEFAULT]
    # One short word may as well be an English abbreviation.
    return [*leaders, DEFAULT] if best == 1 and text.isascii() else leaders


def possible_languages(text: str) -> list[Language]:
    """The further languages that the text does not clearly speak against."""
    scores = _scores(text)
    least = max(max(scores.values(), default=0) - 1, scores[DEFAULT])
    return [language for language in FURTHER if scores[language] >= least]


def _scores(text: str) -> Counter[Language]:
    by_word, by_letter = _signs()
    signs: list[Language] = []
    for position, word in enumerate(_WORD.findall(text[:_SAMPLE_LENGTH])):
        lowered = word.replace("İ", "i").lower()
        is_name = position > 0 and word[0].isupper() and word != "I" and not _CYRILLIC.match(word)
        if is_name and not text.isupper():
            continue
        signs += by_word.get(lowered, ())
        if not word.isascii():
            signs += {language for letter in lowered for language in by_letter.get(letter, ())}
    return Counter(signs)


@cache
def _signs() -> tuple[dict[str, list[Language]], dict[str, list[Language]]]:
    """The languages that each common word, and each special letter, speaks for."""
    by_word: dict[str, list[Language]] = {}
    by_letter: dict[str, list[Language]] = {}
    for language in (DEFAULT, *FURTHER):
        for word in {word for phrase in language.phrases("language.common") for word in phrase.split()}:
            by_word.setdefault(word, []).append(language)
        for first, last in re.findall(r"([^,\s])(?:-(.))?", language.text("language.letters")):
            for code in range(ord(first), ord(last or first) + 1):
                by_letter.setdefault(chr(code), []).append(language)
    return by_word, by_letter


def default_language_of(text: str) -> Language:
    """The default language whose letters are most of the text; English where none is."""
    return max(DEFAULTS, key=lambda language: len(re.findall(language.text("language.word"), text)))
