"""What search knows of languages: the `search.toml` files, which all apply to every query."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from prompt_layers.language import words
from prompt_layers.language.files import read_all

Unit = Literal["day", "week", "month", "year"]
UNITS: tuple[Unit, ...] = ("day", "week", "month", "year")
NEVER = "(?!)"


@dataclass(frozen=True, slots=True)
class TimePhrase:
    """`match` may hold `{year}`, `{day}` and the lists of `TimeWords`. The rest is what its words imply."""

    match: str
    unit: Unit | None = None
    count: int | None = None
    weekday: int | None = None
    """Monday is 1."""
    days: int = 1
    """How many days from that weekday on."""
    back: int | None = None
    """Units before the present one. For a named month, season or weekday, 1 means that it is over."""
    years_back: int | None = None
    weeks_back: int | None = None
    rolling: bool = False
    """The units end now, not at the calendar's boundary."""


@dataclass(frozen=True, slots=True)
class TimeWords:
    """Each list holds patterns in order: January, Monday, spring, day and one come first."""

    month: tuple[str, ...]
    weekday: tuple[str, ...]
    season: tuple[str, ...]
    unit: tuple[str, ...]
    count: tuple[str, ...]
    phrases: tuple[TimePhrase, ...]
    """The first that matches is taken."""
    digits: tuple[str, ...] = ()
    """Lists besides `count` whose items may be written as numbers."""
    before: str = NEVER
    since: str = NEVER
    lead: str = NEVER
    """These three match the text that precedes a phrase; `lead` is a preposition that goes with it."""

    def pattern(self, phrase: TimePhrase) -> re.Pattern[str]:
        source = phrase.match.replace("{year}", r"(?P<year>(?:19|20)\d\d)").replace("{day}", r"(?P<day>[0-3]?\d)")
        for name in ("month", "weekday", "season", "unit", "count"):
            number = r"\d{1,3}|" if name in ("count", *self.digits) else ""
            # From the end, since "十二" must be tried before "十".
            source = source.replace(f"{{{name}}}", f"(?P<{name}>{number}{'|'.join(reversed(getattr(self, name)))})")
        return re.compile(source)

    def number(self, name: str, text: str) -> int:
        """The place of `text` in the list `name`, from 1."""
        if text.isdecimal():
            return int(text)
        return next(at for at, each in enumerate(getattr(self, name), 1) if re.fullmatch(each, text))


@dataclass(frozen=True, slots=True)
class _File:
    common: str = ""
    """Words that say nothing of a query's topic."""
    asks_when: str = NEVER
    """Matches a query that asks for a time."""
    tells_when: str = ""
    """Words by which a message dates an event."""
    looks_back: str = NEVER
    """Matches a message that refers to an earlier conversation."""
    retracts: str = NEVER
    """Matches a sentence that takes a fact back."""
    time: TimeWords = TimeWords((), (), (), (), (), ())
    forms: str = ""
    """Groups of irregular forms, which the stemmer does not join."""


@dataclass(frozen=True, slots=True)
class Language:
    common: frozenset[str]
    forms: Mapping[str, str]
    asks_when: re.Pattern[str]
    tells_when: frozenset[str]
    looks_back: re.Pattern[str]
    retracts: re.Pattern[str]
    times: tuple[tuple[re.Pattern[str], TimePhrase, TimeWords], ...]


@functools.cache
def language() -> Language:
    files = read_all("search", _File)
    groups = [words.terms(group) for file in files for group in file.forms.split(",")]
    return Language(
        common=frozenset(term for file in files for term in words.terms(file.common)),
        forms={form: group[0] for group in groups for form in group[1:]},
        asks_when=re.compile("|".join(file.asks_when for file in files)),
        tells_when=frozenset(term for file in files for term in words.terms(file.tells_when)),
        looks_back=re.compile("|".join(file.looks_back for file in files)),
        retracts=re.compile("|".join(file.retracts for file in files)),
        times=tuple((file.time.pattern(each), each, file.time) for file in files for each in file.time.phrases),
    )
