"""The language files of this folder, read once. en.toml explains every entry."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files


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


def _read(source: str) -> Language:
    tables = tomllib.loads(source)
    return Language({f"{table}.{key}": value for table, entries in tables.items() for key, value in entries.items()})


LANGUAGES = tuple(
    _read(file.read_text(encoding="utf-8"))
    for file in sorted(files(__package__).iterdir(), key=lambda file: file.name)
    if file.name.endswith(".toml")
)


def phrases(name: str) -> list[str]:
    """Of all languages together, as people mix them."""
    return [phrase for language in LANGUAGES for phrase in language.phrases(name)]


def language_of(text: str) -> Language:
    """The one whose letters are most of the text; the first file's where none is."""
    return max(LANGUAGES, key=lambda language: len(re.findall(language.text("language.word"), text)))
