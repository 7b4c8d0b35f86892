"""A fact's text as a claim that can be compared with another."""

import re
from dataclasses import dataclass

from prompt_layers.language.rules import KeyRule, Language, Languages, language_of, plain
from prompt_layers.language.words import terms
from prompt_layers.limits import FACT_CHARS

Terms = tuple[str, ...]

_EDGE = " .!。！\"'“”«»"
_IDENTIFIER = re.compile(r"[\d@]|\w[./_]\w")
_SIGN = re.compile(r"(?<=\w)[+#]+|(?<![\w-])-(?=\d)|[$€£¥₽%]")
_WORD = re.compile(r"\w+")
_KEY_CHARS = 64


@dataclass(frozen=True, slots=True)
class Claim:
    negated: bool
    core: Terms
    """Its words in order, without the negation, fillers and reasons."""
    head: Terms
    """The core without a closing "every day" or the like."""
    key: str | None = None
    """The one-value thing that it speaks of, even if it only denies a value."""
    value: Terms = ()
    detail: Terms = ()
    """What it adds to the value: "with my wife" in "I live in Lyon with my wife"."""
    thing: Terms = ()
    dropped: Terms = ()
    """What it says no longer holds: "Windows" in "I use Linux instead of Windows"."""


def parse(text: str, languages: Languages | None = None) -> Claim:
    text = text[:FACT_CHARS]
    language = language_of(plain(text), languages)
    view = normalised(text, language)
    instead = language["claims.instead"].search(view, 1)
    dropped = _significant(instead["old"], language) if instead else ()
    if (aside := language["claims.aside"].search(view, 1)) is not None:
        view = view[: aside.start()]
    negated, view = polarity(view, language)
    habit = language["claims.detail"].search(view, 1)
    core = _significant(view, language)
    head = _significant(view[: habit.start()], language) if habit and habit.lastgroup == "habit" else core
    for rule in language.keys:
        for match in rule.patterns.matches(view) if rule.cue.search(view) else ():
            if key := _key(rule, match, text, language):
                value, detail = _value(match, language)
                thing = _significant(_group(match, "thing"), language)
                return Claim(negated, core, head, key, value, detail, thing, dropped)
    return Claim(negated, core, head, dropped=dropped)


def normalised(text: str, language: Language) -> str:
    """In the first person, with one wording for what has several."""
    return language.rewrites.apply(" ".join(plain(text).split()).strip(_EDGE))


def polarity(view: str, language: Language) -> tuple[bool, str]:
    """Whether the main clause is negated, and the text without that negation."""
    found = language["claims.negation"].search(view)
    if found is None or any(joint.start() < found.start() for joint in language["clauses.joint"].finditer(view)):
        return False, view
    return True, view[: found.start()] + view[found.end() :]


def _significant(view: str, language: Language) -> Terms:
    # Signs are not terms, yet C is not C++, and $5 is not €5.
    return (*(term for term in terms(view) if term not in language.filler_terms), *_SIGN.findall(view))


def _group(match: re.Match[str], name: str) -> str:
    return match.groupdict().get(name) or ""


def _value(match: re.Match[str], language: Language) -> tuple[Terms, Terms]:
    words, rest = match["value"], match.string[match.end() :]
    if detail := language["claims.detail"].search(words, 1):
        words, rest = words[: detail.start()], words[detail.start() :] + rest
    return _significant(_canonical(words, language) or words, language), _significant(
        f"{_group(match, 'extra')} {rest}", language
    )


def _key(rule: KeyRule, match: re.Match[str], text: str, language: Language) -> str | None:
    thing, value = _group(match, "thing").strip(), match["value"]
    if thing and language["claims.many"].search(f"{thing}\n{rule.key}"):
        return None
    if rule.named and not _identifies(value, text, language):
        return None
    if rival := _group(match, "rival"):
        thing = " ".join(sorted(" ".join(_significant(each, language)) for each in (value, rival)))
    name = _canonical(thing, language) or "_".join(_canonical(word, language) or word for word in _WORD.findall(thing))
    return rule.key.replace("{thing}", name)[:_KEY_CHARS]


def _canonical(words: str, language: Language) -> str | None:
    """The name that a thing or a value has in every language."""
    return next((name for name, rule in language.things.items() if rule.fullmatch(words)), None) if words else None


def _identifies(value: str, text: str, language: Language) -> bool:
    """The value says which one it is, as in "my supplier is Halvorsen", and does not just describe it as "slow"."""
    if language["claims.description"].match(value):
        return False
    first = next((word for word in _WORD.findall(value) if word not in language.stop_words), "")
    capitalised = {plain(word) for word in _WORD.findall(text)[1:] if not word.islower()}
    return first in capitalised or bool(_IDENTIFIER.search(value.partition(" ")[0]))
