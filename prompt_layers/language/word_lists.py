"""Lists of words and phrases, written without regular expressions, and found however they were typed.

merk(e) dir           round brackets: optional
[kannst|willst] du    square brackets: one of these
lösch*                any ending
-dığımı, ש-           joined to the word before, or after
behalte … im kopf     the place of what the phrase encloses
"""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import cached_property

MARKS = re.compile("[\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0640\u200e\u200f]")
"""Hebrew and Arabic vowel marks, which most people leave out."""
LETTER = r"[\w\u0900-\u0963]"
GAP = " ,，、،"

_SEPARATOR = re.compile(r",\s+|,?\s*\n\s*")
_CHOICE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_ALSO_TYPED = {
    "ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "æ": "ae", "ß": "ss", "ș": "ş", "ț": "ţ",
    "ا": "أإآ", "ی": "يى", "ي": "ى", "ى": "ي", "ک": "ك", "ة": "ه",
}  # fmt: skip
_BARE_LETTERS = dict(zip("ıłđøæßςیىکة", ["i", "l", "d", "o", "a", "ss", "σ", "ي", "ي", "ك", "ه"], strict=True))
_PUNCTUATION = string.punctuation + "\n\r\t¿¡«»“”„…’ʼ–—。，、：？！،؟।\u200c\u00a0\u202f"


def _bare_letters() -> dict[int, str]:
    table = {ord(letter): bare for letter, bare in _BARE_LETTERS.items()}
    for code in (*range(0xC0, 0x400), *range(0x620, 0x627), *range(0x1E00, 0x1F00)):
        base = unicodedata.normalize("NFD", chr(code))[0]
        if base != chr(code):
            table[code] = base
    return table


_UNACCENTED = _bare_letters()
_WORDS_ONLY = _UNACCENTED | dict.fromkeys(map(ord, _PUNCTUATION), " ") | dict.fromkeys(range(0x64B, 0x653), "")


def bare(view: str) -> str:
    """Without accents, and with a space for each punctuation mark."""
    return view.translate(_WORDS_ONLY)


def spellings(phrase: str) -> set[str]:
    """As `bare` gives it, for each way to type it."""
    spelt_out = "".join(_ALSO_TYPED[char] if char in "äöüåøæ" else char for char in phrase)
    return {bare(phrase), bare(spelt_out), bare(re.sub("['-]", "", phrase))}


def expand(listed: str) -> list[str]:
    """Every phrase of a list, with its choices written out."""
    waiting = [entry for entry in _SEPARATOR.split(listed.strip()) if entry]
    found = []
    while waiting:
        phrase = waiting.pop()
        if choice := _CHOICE.search(phrase):
            options = choice[2].split("|") if choice[1] is None else [*choice[1].split("|"), ""]
            waiting += [phrase[: choice.start()] + option + phrase[choice.end() :] for option in options]
        else:
            found.append(" ".join(phrase.split()))
    return found


class WordList:
    """Its patterns are compiled on first use. They are matched against `plain` text."""

    def __init__(self, phrases: Iterable[str], *, spaced: bool) -> None:
        self.phrases = sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase))
        self._spaced = spaced

    def search(self, view: str, at: int = 0) -> re.Match[str] | None:
        return self._anywhere.search(view, at)

    def finditer(self, view: str) -> list[re.Match[str]]:
        return list(self._anywhere.finditer(view))

    def leading(self, view: str) -> re.Match[str] | None:
        return self._anywhere.match(view, len(view) - len(view.lstrip(GAP)))

    def trailing(self, view: str) -> re.Match[str] | None:
        return self._at_end.search(view.rstrip(GAP))

    def blank(self, view: str) -> str:
        """With spaces in place of its phrases, so that positions carry over."""
        return self._anywhere.sub(lambda found: " " * len(found.group()), view)

    def enclosed(self, view: str) -> slice | None:
        """What stands in the place of the "…" of a phrase that spans the text."""
        for frame in self._frames:
            if found := frame.fullmatch(view):
                return slice(*found.span(1))
        return None

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        return re.compile(self._either)

    @cached_property
    def _at_end(self) -> re.Pattern[str]:
        return re.compile(f"{self._either}$")

    @cached_property
    def _either(self) -> str:
        sources = [self._source(phrase) for phrase in self.phrases if "…" not in phrase]
        return "(?:" + ("|".join(sources) or "(?!)") + ")"

    @cached_property
    def _frames(self) -> list[re.Pattern[str]]:
        sides = [phrase.split("…") for phrase in self.phrases if "…" in phrase]
        return [
            re.compile(f"[{GAP}]*+{self._source(before.strip())}(.+?){self._source(after.strip())}[{GAP}]*+")
            for before, after in sides
        ]

    def _source(self, phrase: str) -> str:
        core = phrase.strip("-")
        if not core:
            return ""
        source = "".join(map(self._character, core.removesuffix("'")))
        if core.endswith("'"):
            source += "['ʼ ]"
        if self._spaced and not phrase.startswith("-"):
            source = f"(?<!{LETTER}){source}"
        if self._spaced and not phrase.endswith(("-", "'")):
            source += f"(?!{LETTER})"
        return source

    def _character(self, char: str) -> str:
        if char == " ":
            return f"[{GAP}\u200c]{'+' if self._spaced else '*'}+"
        if char == "*":
            return f"{LETTER}*"
        if char in "'-":
            return "['ʼ -]?"
        other = _ALSO_TYPED.get(char, "")
        ways = {char, char.translate(_UNACCENTED), *([other] if other.isascii() else other)} - {""}
        if len(ways) == 1:
            return re.escape(char)
        return "(?:" + "|".join(sorted(ways, key=lambda way: (-len(way), way))) + ")"
