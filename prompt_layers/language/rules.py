"""The languages that the rules know: `rules.toml` in each folder of `data/`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, get_args

import msgspec

from prompt_layers.language import files
from prompt_layers.language.files import LanguageError
from prompt_layers.language.phrase_search import Phrases
from prompt_layers.language.words import terms

RuleName = Literal[
    "speech.handover", "speech.looks_back", "speech.fiction", "speech.secret", "speech.reported", "speech.condition",
    "clauses.opener", "clauses.joint", "clauses.tail", "clauses.request", "clauses.question", "clauses.split",
    "clauses.same_subject", "clauses.subject", "clauses.dependent", "clauses.follows", "clauses.personal",
    "clauses.capital", "clauses.task", "clauses.leans", "clauses.name",
    "intent.remember", "intent.pointer", "intent.standing", "intent.rule", "intent.order", "intent.lead",
    "intent.not_a_fact", "intent.this_once", "intent.forget", "intent.forget_all", "intent.idiom",
    "intent.next_target", "intent.remark", "intent.run_on", "intent.explicit", "intent.broad", "intent.pointed",
    "intent.computer", "intent.of_the_world", "intent.may_be_one_off", "intent.profile_line",
    "answers.yes", "answers.courtesy", "answers.deleting", "answers.saving", "answers.confirm", "answers.doubt",
    "answers.no", "answers.proposal", "answers.bare", "answers.ordinary", "answers.wrong",
    "claims.negation", "claims.aside", "claims.instead", "claims.detail", "claims.many", "claims.description",
    "claims.change", "claims.addition",
    "statements.joint", "statements.pause", "statements.subject", "statements.unasserted", "statements.goes_on",
    "statements.past", "statements.before_date", "statements.unfinished",
    "traces.naming", "traces.frame", "traces.given", "traces.apposition", "traces.refers_back", "traces.person",
    "dates.until", "dates.until_after", "dates.since", "dates.since_after", "dates.governed", "dates.recurring",
    "dates.past", "dates.one_off", "dates.change",
]  # fmt: skip

QUOTED = "\ua66e"
"""Stands for each character of a quotation. It is a letter of no living language, so patterns see one long word."""

_REFERENCE = re.compile(r"\{([a-z_]+)\}")
_SEPARATOR = re.compile(r",\s+|,?\s*\n\s*")
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[.@/-][^\W\u3040-\u9fff]+)*")


class _Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class _KeyEntry(_Entry, frozen=True):
    key: str
    cue: str
    patterns: list[str]
    about: list[str] = []
    named: bool = False


class DateEntry(_Entry, frozen=True):
    """A way to name a time. `sign` counts units from today; a group `n` multiplies it."""

    pattern: str
    unit: str = "day"
    sign: int = 0
    kind: Literal["period", "point", "duration", "rest", "weekday", "weekday_of_week", "date"] = "period"
    if_one_off: bool = False


class Calendar(_Entry, frozen=True):
    cue: str = "(?!)"
    weekdays: list[str] = []
    months: list[str] = []
    numbers: list[str] = []
    units: dict[str, str] = {}
    formats: dict[str, str] = {}
    bare_formats: dict[str, str] = {}
    times: list[DateEntry] = []


class _File(_Entry, frozen=True):
    letters: str
    cues: str = ""
    full_stop: str = "."
    space: str = " "
    frequencies: str | None = None
    stop_words: str = ""
    filler_words: str = ""
    generic_words: str = ""
    name_endings: list[str] = []
    name_bases: list[tuple[str, str]] = []
    rewrites: list[tuple[str, str]] = []
    statement_rewrites: list[tuple[str, str]] = []
    appositions: list[tuple[str, str]] = []
    second_person: list[tuple[str, str]] = []
    restatements: list[tuple[str, str]] = []
    words: dict[str, str] = {}
    things: dict[str, str] = {}
    speech: dict[str, list[str]] = {}
    clauses: dict[str, list[str]] = {}
    intent: dict[str, list[str]] = {}
    answers: dict[str, list[str]] = {}
    claims: dict[str, list[str]] = {}
    statements: dict[str, list[str]] = {}
    traces: dict[str, list[str]] = {}
    dates: dict[str, list[str]] = {}
    keys: list[_KeyEntry] = []
    calendar: Calendar = Calendar()


class Rule:
    """Patterns that are tried in order. They are compiled on first use, as all together take half a second."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._sources = sources

    @cached_property
    def patterns(self) -> tuple[re.Pattern[str], ...]:
        return tuple(re.compile(source) for source in self._sources)

    def matches(self, view: str, at: int = 0) -> Iterator[re.Match[str]]:
        return (found for pattern in self.patterns if (found := pattern.match(view, at)))

    def match(self, view: str, at: int = 0) -> re.Match[str] | None:
        return next(self.matches(view, at), None)

    def fullmatch(self, view: str) -> re.Match[str] | None:
        return next((found for pattern in self.patterns if (found := pattern.fullmatch(view))), None)

    def search(self, view: str, at: int = 0) -> re.Match[str] | None:
        """The leftmost match of any pattern."""
        found = [each for pattern in self.patterns if (each := pattern.search(view, at))]
        return min(found, key=re.Match.start, default=None)

    def finditer(self, view: str) -> list[re.Match[str]]:
        return sorted((each for pattern in self.patterns for each in pattern.finditer(view)), key=re.Match.start)


@dataclass(frozen=True, slots=True)
class Rewrites:
    """Replacements that are made in order."""

    rule: Rule
    replacements: tuple[str, ...]

    def apply(self, view: str) -> str:
        for pattern, replacement in zip(self.rule.patterns, self.replacements, strict=True):
            view = pattern.sub(replacement, view)
        return view


@dataclass(frozen=True, slots=True)
class KeyRule:
    """The wordings of a thing that has one value at a time."""

    key: str
    cue: Rule
    patterns: Rule
    about: Rule
    named: bool


class Language:
    def __init__(self, path: Path) -> None:
        self.name = path.parent.name
        file = files.read(path, _File)
        try:
            self.letters = re.compile(file.letters)
            self.name_bases = tuple((re.compile(pattern), to) for pattern, to in file.name_bases)
        except re.error as error:
            raise LanguageError(f"{self.name}/rules.toml: {error}") from error
        self._words = {"quoted": f"{QUOTED}+", **file.words}
        self._expanded: dict[str, str | None] = {}
        self._all: list[Rule] = []
        self.cues = Phrases(_listed(file.cues))
        self.is_latin = bool(self.letters.match("a"))
        self.full_stop, self.space, self.frequencies = file.full_stop, file.space, file.frequencies
        self.name_endings, self.calendar = file.name_endings, file.calendar
        self.stop_words = frozenset(file.stop_words.split())
        self.stop_terms = frozenset(terms(file.stop_words))
        self.filler_terms = frozenset(terms(file.filler_words))
        self.generic_terms = frozenset(terms(file.generic_words))
        self.rewrites = self._rewrites(file.rewrites)
        self.statement_rewrites = self._rewrites(file.statement_rewrites)
        self.appositions = self._rewrites(file.appositions)
        self.second_person = self._rewrites(file.second_person)
        self.restatements = [(self.rule(pattern), beginning) for pattern, beginning in file.restatements]
        self.things = {name: self.rule(self._either(wordings)) for name, wordings in file.things.items()}
        self.keys = tuple(
            KeyRule(each.key, self.rule(each.cue), self.rule(*each.patterns), self.rule(*each.about), each.named)
            for each in file.keys
        )
        self.date_cue = self.rule(file.calendar.cue)
        self.times = self.rule(*(each.pattern for each in file.calendar.times))
        self._rules = self._named_rules(file)

    def __getitem__(self, name: RuleName) -> Rule:
        return self._rules[name]

    def rule(self, *sources: str) -> Rule:
        self._all.append(Rule([self._expand(source) for source in sources]))
        return self._all[-1]

    def compile(self) -> None:
        """Does now what first use would do, and so finds every faulty pattern."""
        try:
            for rule in self._all:
                _ = rule.patterns
        except re.error as error:
            raise LanguageError(f"{self.name}/rules.toml: {error.msg} in {str(error.pattern)[:80]!r}") from error

    def _rewrites(self, pairs: Sequence[tuple[str, str]]) -> Rewrites:
        return Rewrites(self.rule(*(pattern for pattern, _ in pairs)), tuple(replacement for _, replacement in pairs))

    def _named_rules(self, file: _File) -> dict[str, Rule]:
        known: tuple[str, ...] = get_args(RuleName)
        given = {
            f"{section}.{name}": sources
            for section in {name.partition(".")[0] for name in known}
            for name, sources in getattr(file, section).items()
        }
        if unknown := sorted(given.keys() - known):
            raise LanguageError(f"{self.name}/rules.toml: there is no rule named {unknown[0]}")
        return {name: self.rule(*given.get(name, ())) for name in known}

    def _expand(self, source: str) -> str:
        return _REFERENCE.sub(lambda reference: self._list(reference[1]), source)

    def _list(self, name: str) -> str:
        if name not in self._words:
            raise LanguageError(f"{self.name}/rules.toml: there is no word list named {name}")
        if name not in self._expanded:
            self._expanded[name] = None
            self._expanded[name] = self._expand(self._either(self._words[name]))
        if (expanded := self._expanded[name]) is None:
            raise LanguageError(f"{self.name}/rules.toml: the word list {name} refers to itself")
        return expanded

    @staticmethod
    def _either(words: str) -> str:
        # Longest first, or "in" would be taken where "in the" stands.
        return "(?:" + "|".join(sorted(_listed(words), key=len, reverse=True)) + ")"


Languages = Sequence[Language]


def _listed(words: str) -> list[str]:
    return [word for word in _SEPARATOR.split(words.strip()) if word]


@cache
def builtin() -> tuple[Language, ...]:
    """Other scripts come before Latin, since their texts often hold Latin words too."""
    found = [Language(path) for path in files.paths("rules")]
    return tuple(sorted(found, key=lambda language: language.is_latin))


def plain(text: str) -> str:
    """What patterns are matched against: lower case, and of the same length, so that positions carry over."""
    if text.isascii():
        return text.lower()
    return text.replace("İ", "i").lower().replace("’", "'").replace("ё", "е").replace("‑", "-")


def spoken_in(view: str, languages: Languages | None = None) -> list[Language]:
    """Every language whose letters stand in the text."""
    return [language for language in languages or builtin() if language.letters.search(view)]


def cued(view: str, languages: Languages | None = None) -> list[Language]:
    """The languages in which the text may hold an instruction. Quick, as every message passes here."""
    other = not view.isascii()
    return [each for each in languages or builtin() if (other or each.is_latin) and each.cues.found_in(view)]


def language_of(view: str, languages: Languages | None = None) -> Language:
    """The one that carries the text's grammar."""
    found = spoken_in(view, languages)
    if len(found) < 2:
        return (found or languages or builtin())[-1]
    tokens = _TOKEN.findall(view[:500])
    return max(found, key=lambda language: sum(token in language.stop_words for token in tokens))
