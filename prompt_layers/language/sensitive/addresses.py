"""Street addresses, reduced to their city."""

import re
from dataclasses import dataclass

from prompt_layers.language.sensitive.languages import LANGUAGES, Language

NO_CITY = "[address]"


@dataclass(frozen=True, slots=True)
class _Rules:
    hint: re.Pattern[str]
    street: re.Pattern[str]
    lead: re.Pattern[str]
    city_before: re.Pattern[str]
    city_after: re.Pattern[str]
    within: str

    @classmethod
    def of(cls, language: Language) -> "_Rules":
        names = ("hint", "street", "lead", "city_before", "city_after")
        hint, street, lead, before, after = (language.pattern(f"address.{name}") for name in names)
        return cls(hint, street, lead, before, after, language.text("address.within"))


_RULES = tuple(_Rules.of(language) for language in LANGUAGES)
_NEARBY = 60
_MOST_ADDRESSES = 50


def keep_only_cities(text: str) -> str:
    """An address that names no city becomes NO_CITY."""
    for rules in _RULES:
        if not rules.hint.search(text):
            continue
        for _ in range(_MOST_ADDRESSES):
            if not (street := rules.street.search(text)):
                break
            text = _without(street, rules)
        else:
            text = rules.street.sub(NO_CITY, text)
    return text


def _without(street: re.Match[str], rules: _Rules) -> str:
    before, after = street.string[: street.start()], street.string[street.end() :]
    if city := street.groupdict().get("city"):
        return before + city + after
    lead = rules.lead.search(before, max(len(before) - _NEARBY, 0))
    head = before[: lead.start()] if lead else before
    if following := rules.city_after.match(after):
        return head + (rules.within if lead else "") + following["city"] + after[following.end() :]
    if rules.city_before.search(head, max(len(head) - _NEARBY, 0)):
        return head.rstrip(" ,") + after
    return before + NO_CITY + after
