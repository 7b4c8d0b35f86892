"""Street addresses, reduced to their city."""

import re
from dataclasses import dataclass
from functools import cache

from prompt_layers.language.sensitive import streets
from prompt_layers.language.sensitive.languages import DEFAULT, DEFAULTS, ENGLISH, FURTHER, Language, languages_of

NO_CITY = "[address]"
_NEARBY = 60
_MOST_ADDRESSES = 50
_SHORTEST_CUE = 6
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, slots=True)
class _Wording:
    """How a language leads to an address, and where it puts the city."""

    lead: re.Pattern[str]
    city_before: re.Pattern[str]
    city_after: re.Pattern[str]
    within: str


def keep_only_cities(text: str) -> str:
    """An address that names no city becomes NO_CITY."""
    has_number = _DIGIT.search(text) is not None
    own = [language for language in languages_of(text) if language is not DEFAULT] if has_number else []
    if has_number and not own:
        own = [language for language in FURTHER if _tells_of_home(text, language)]
    for language in own:
        text = _reduce_in(text, language)
    for language in DEFAULTS:
        if _pattern(language, "hint").search(text):
            speaker = own[0] if own and language is ENGLISH else language
            text = _reduce(text, _pattern(language, "street"), speaker)
    for language in FURTHER if has_number else ():
        if language not in own and _holds(text, language, "abroad"):
            speaker = own[0] if own else ENGLISH
            text = _reduce(text, _pattern(language, "street"), speaker)
            text = _reduce(text, _street(language, "abroad"), speaker)
    return text


def _reduce_in(text: str, language: Language) -> str:
    if _pattern(language, "hint").search(text):
        text = _reduce(text, _pattern(language, "street"), language)
    if not any(_holds(text, language, name) for name in ("before", "after", "endings", "vague_endings")):
        return text
    text = _reduce(text, _street(language, "own"), language)
    if _holds(text, language, "home"):
        text = _reduce(text, _street(language, "home"), language)
    return text


def _tells_of_home(text: str, language: Language) -> bool:
    """Such words as "Anschrift" show the language where no common word does."""
    cues = _home_cues(language)
    return any(word.startswith(cues) for word in text.lower().split())


@cache
def _home_cues(language: Language) -> tuple[str, ...]:
    return tuple(cue for cue in _words(language, "home") if len(cue) >= _SHORTEST_CUE)


def _holds(text: str, language: Language, name: str) -> bool:
    """A quick test for a word of that list, which spares compiling the patterns of most languages."""
    lowered = text.replace("İ", "i").lower()
    return any(word in lowered for word in _words(language, name))


@cache
def _words(language: Language, name: str) -> list[str]:
    return language.phrases(f"address.{name}")


@cache
def _pattern(language: Language, name: str) -> re.Pattern[str]:
    return language.pattern(f"address.{name}")


@cache
def _street(language: Language, setting: streets.Setting) -> re.Pattern[str]:
    return re.compile(streets.street(language, setting))


@cache
def _wording(language: Language) -> _Wording:
    if language in DEFAULTS:
        lead, before, after = (_pattern(language, name) for name in ("lead", "city_before", "city_after"))
        return _Wording(lead, before, after, language.text("address.within"))
    lead = re.compile(streets.lead(language))
    before = re.compile(streets.city_before(language))
    after = re.compile(streets.city_after(language))
    prepositions = _words(language, "within")
    return _Wording(lead, before, after, f"{prepositions[0]} " if prepositions else "")


def _reduce(text: str, pattern: re.Pattern[str], speaker: Language) -> str:
    for _ in range(_MOST_ADDRESSES):
        if not (street := pattern.search(text)):
            return text
        text = _without(street, _wording(speaker))
    return pattern.sub(NO_CITY, text)


def _without(street: re.Match[str], wording: _Wording) -> str:
    before, after = street.string[: street.start()], street.string[street.end() :]
    if city := street.groupdict().get("city"):
        return before + city + after
    lead = wording.lead.search(before, max(len(before) - _NEARBY, 0))
    head = before[: lead.start()] if lead else before
    if following := wording.city_after.match(after):
        return head + (wording.within if lead else "") + following["city"] + after[following.end() :]
    if wording.city_before.search(head, max(len(head) - _NEARBY, 0)):
        return head.rstrip(" ,") + after
    return before + NO_CITY + after
