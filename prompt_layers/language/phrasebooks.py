"""The languages whose commands are lists of words: `commands.toml` in a folder of `data/`.

They serve commands and offers only. Terms, wordings and claims do not depend on them, as tombstones hash those.
docs/languages.md describes the format.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, get_args

import msgspec

from prompt_layers.language import files
from prompt_layers.language.files import LanguageError
from prompt_layers.language.phrase_search import Phrases
from prompt_layers.language.rules import builtin
from prompt_layers.language.word_lists import WordList, bare, expand, spellings

ListName = Literal[
    "remember", "note", "forget", "maybe_forget", "delete", "memory", "about", "from_now", "always", "call_me",
    "off_record", "please", "can_you", "that", "this", "and", "not", "i", "me", "my", "i_verbs", "verbs", "orders",
    "tasks", "asking", "no_fact", "idioms", "no_name", "not_own", "endings", "cases", "relatives", "stop",
    "known", "replies", "when", "yes", "deleting", "saving", "confirm", "doubt", "ordinary",
]  # fmt: skip

_COMMANDS: tuple[ListName, ...] = (
    "remember", "note", "forget", "maybe_forget", "delete", "from_now", "always", "call_me", "off_record",
)  # fmt: skip
_COMMON: tuple[ListName, ...] = (
    "please", "can_you", "that", "this", "and", "not", "i", "me", "my", "i_verbs", "verbs", "stop", "ordinary",
)  # fmt: skip
_CAN_YOU = "{can_you}"
_SAMPLE_CHARS = 600


class _File(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    words: dict[str, str]
    letters: str | None = None
    spaced: bool = True
    full_stop: str = "."
    verb_last: bool = False
    verb_last_after_that: bool = False
    that_leads_to_dos: bool = False
    restated: dict[str, str] = {}


class Phrasebook:
    def __init__(self, path: Path) -> None:
        self.name = path.parent.name
        file = files.read(path, _File)
        if unknown := sorted(file.words.keys() - set(get_args(ListName))):
            raise LanguageError(f"{self.name}/commands.toml: there is no list named {unknown[0]}")
        try:
            self.letters = re.compile(file.letters or "[a-z]")
        except re.error as error:
            raise LanguageError(f"{self.name}/commands.toml: {error}") from error
        self.is_latin = file.letters is None
        self.spaced = file.spaced
        self.full_stop = file.full_stop
        self.verb_last = file.verb_last
        self.verb_last_after_that = file.verb_last_after_that
        self.that_leads_to_dos = file.that_leads_to_dos
        self.restated = file.restated
        self._words = file.words
        self._lists: dict[ListName, WordList] = {}

    def __getitem__(self, name: ListName) -> WordList:
        if name not in self._lists:
            can_you = "[" + "|".join(expand(self._words.get("can_you", ""))) + "]"
            phrases = expand(self._words.get(name, "").replace(_CAN_YOU, can_you))
            self._lists[name] = WordList(phrases, spaced=self.spaced)
        return self._lists[name]

    def cues(self) -> set[str]:
        """The longest word of each phrase that makes a command. A Latin one stands between spaces."""
        listed = "\n".join(self._words.get(name, "") for name in _COMMANDS).replace(_CAN_YOU, "")
        words = {max(re.split("[ …]", phrase), key=len).strip("-") for phrase in expand(listed)}
        if not self.is_latin:
            return {spelling.strip() for word in words for spelling in spellings(word)}
        return {f" {spelling.strip()} " for word in words for spelling in spellings(word)}

    @cached_property
    def common_words(self) -> frozenset[str]:
        """As `bare` gives them."""
        phrases = expand("\n".join(self._words.get(name, "") for name in _COMMON))
        return frozenset(bare(" ".join(phrase for phrase in phrases if not phrase.startswith("-"))).split())

    @cached_property
    def _long_endings(self) -> tuple[str, ...]:
        return tuple(bare(phrase).strip() for phrase in self["endings"].phrases if len(phrase) > 4)

    def known(self, words: Iterable[str]) -> set[str]:
        return {word for word in words if word in self.common_words or word.endswith(self._long_endings)}


@cache
def phrasebooks() -> tuple[Phrasebook, ...]:
    return tuple(Phrasebook(path) for path in files.paths("commands"))


@cache
def _cues() -> tuple[Phrases, dict[str, list[Phrasebook]]]:
    books = defaultdict(list)
    for book in phrasebooks():
        for cue in book.cues():
            books[cue].append(book)
    return Phrases(books), books


def cued(view: str) -> list[Phrasebook]:
    """Those in which the text may hold a command, the likeliest first. One pass, as every message comes here."""
    search, books = _cues()
    cues = search.found_in(f" {bare(view)} ")
    found = list(dict.fromkeys(book for cue in cues for book in books[cue] if book.letters.search(view)))
    if len(found) > 1:
        words = bare(view[:_SAMPLE_CHARS]).split()
        found.sort(key=lambda book: (book.is_latin, -len(book.known(words)), book.name))
    return found


def written_in(view: str) -> list[Phrasebook]:
    """Those that fit the text best. Empty for English, Russian and Chinese."""
    view = view[:_SAMPLE_CHARS]
    books = [book for book in phrasebooks() if book.letters.search(view)]
    if own_script := [book for book in books if not book.is_latin]:
        return own_script
    words = set(bare(view).split())
    english = {word for word in words if any(word in language.stop_words for language in builtin())}
    known = {book: book.known(words) for book in books}
    scores = {book: len(found) for book, found in known.items() if len(found - english) > len(english - found)}
    best = max(scores.values(), default=0)
    return [book for book, score in scores.items() if score == best]


def is_off_record(view: str) -> bool:
    """After "I" or "me" the same words tell of a bad memory: "je ne retiens pas les noms"."""
    for book in cued(view):
        for found in book["off_record"].finditer(book["please"].blank(view)):
            before = view[: found.start()]
            if not book["i"].trailing(before) and not book["me"].trailing(before):
                return True
    return False
