"""The `sensitive.toml` files, read once. The English one explains every entry."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from prompt_layers.language import files


@dataclass(frozen=True, slots=True)
class Language:
    entries: Mapping[str, str]
    """By dotted name, such as `numbers.card`."""

    def text(self, name: str) -> str:
        return self.entries.get(name, "")

    def phrases(self, name: str) -> list[str]:
        return [phrase for each in self.text(name).split(",") if (phrase := " ".join(each.split()))]

    def pattern(self, name: str) -> re.Pattern[str]:
        """An entry that the file lacks matches nothing."""
        return re.compile(self.text(name) or "(?!)", re.VERBOSE)


def _flatten(tables: Mapping[str, Mapping[str, str]]) -> Language:
    return Language({f"{table}.{key}": value for table, entries in tables.items() for key, value in entries.items()})


LANGUAGES = tuple(map(_flatten, files.read_all("sensitive", dict[str, dict[str, str]])))


def phrases(name: str) -> list[str]:
    """Of all languages together, as people mix them."""
    return [phrase for language in LANGUAGES for phrase in language.phrases(name)]


def language_of(text: str) -> Language:
    """The one whose letters are most of the text; the first file's where none is."""
    return max(LANGUAGES, key=lambda language: len(re.findall(language.text("language.word"), text)))
