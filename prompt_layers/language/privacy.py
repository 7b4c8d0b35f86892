"""What may stand in a fact, a title, a snippet or an insight. Screening the result again changes nothing."""

import re
from dataclasses import dataclass

from prompt_layers.language.masking import mask
from prompt_layers.language.sensitive import clauses
from prompt_layers.language.sensitive.addresses import NO_CITY, keep_only_cities
from prompt_layers.language.sensitive.languages import DEFAULT, LANGUAGES, default_language_of
from prompt_layers.language.sensitive.spans import PLACEHOLDER
from prompt_layers.language.sensitive.topics import Mention, find_topics
from prompt_layers.language.words import sentences

# None of these names the topic: they reach the model, API errors and debug records.
_SECRET = "card, bank, identity and phone numbers, passwords and keys are never saved"
_ADDRESS = "a street address is not saved, only its city"
_SENSITIVE = "sensitive personal details are not saved unless allow_sensitive is on"
_INTEREST = f"{_SENSITIVE}, so only an interest in the topic was kept"
NO_CONSENT = "street addresses and sensitive personal details are not saved unless allow_sensitive is on"

_REMOVED = re.compile(f"{PLACEHOLDER.pattern}|{re.escape(NO_CITY)}")
_ASIDE = re.compile(r" ?[(（][^()（）]{1,200}[)）]")
_PASSES = 3
_INTERESTS = frozenset(
    wording for language in LANGUAGES for name, wording in language.entries.items() if name.endswith(".interest")
)


@dataclass(frozen=True, slots=True)
class Kept:
    text: str
    note: str | None = None
    """Why `text` is not what was given."""


@dataclass(frozen=True, slots=True)
class Refused:
    reason: str


def screen_fact(text: str, *, allow_sensitive: bool) -> Kept | Refused:
    """Keeps the clauses that are safe. A placeholder is of no use in a fact, so its clause goes too."""
    masked = mask(text)
    reasons = [_SECRET] if PLACEHOLDER.search(masked) else []
    kept = masked if allow_sensitive else keep_only_cities(masked)
    if kept != masked or NO_CITY in kept:
        reasons.append(_ADDRESS)
    kept, topics = _strip(kept, placeholders=True, topics=not allow_sensitive)
    if topics:
        reasons.append(_SENSITIVE)
    if kept or not reasons:
        return Kept(kept, "; ".join(reasons) or None)
    if _SECRET not in reasons and (interest := _interest(text, topics)):
        return Kept(interest, _INTEREST)
    return Refused("; ".join(reasons))


def needs_consent(text: str) -> bool:
    """It holds a sensitive matter or a street address, which the user's yes would let through. No yes does a secret."""
    whole = screen_fact(text, allow_sensitive=True)
    harmless = screen_fact(text, allow_sensitive=False)
    return isinstance(whole, Kept) and not (isinstance(harmless, Kept) and harmless.text == whole.text)


def screen_passage(text: str, *, allow_sensitive: bool) -> str | None:
    """For titles, snippets and insights. None: nothing of it may be shown."""
    masked = mask(text)
    if allow_sensitive:
        return masked
    kept, topics = _strip(keep_only_cities(masked), placeholders=False, topics=True)
    return kept if kept or not topics else _interest(text, topics)


def is_interest(text: str) -> bool:
    """It is what a sensitive statement was reduced to."""
    return text in _INTERESTS


def interest_in(topic: str, text: str) -> str | None:
    """What may be kept of a text on that topic, in the text's language."""
    return _interest(text, [topic])


def _strip(text: str, *, placeholders: bool, topics: bool) -> tuple[str, list[Mention]]:
    """The text without what may not be kept, and the topics that went."""
    found: list[Mention] = []

    def offending(part: str) -> list[int]:
        mentions = find_topics(part) if topics and not is_interest(part) else []
        found.extend(mentions)
        positions = [match.start() for match in _REMOVED.finditer(part)] if placeholders else []
        return positions + [mention.start for mention in mentions]

    # Dropping a clause can take away what made another harmless, such as the dog that is ill.
    for _ in range(_PASSES):
        parts = [(sentence, offending(sentence)) for sentence in sentences(text)]
        if not any(positions for _, positions in parts):
            return text, found
        kept = [_strip_sentence(sentence, positions) for sentence, positions in parts]
        text = keep_only_cities(mask(" ".join(filter(None, kept)))) if topics else mask(" ".join(filter(None, kept)))
    return "", found


def _strip_sentence(sentence: str, positions: list[int]) -> str:
    if not positions:
        return sentence
    for aside in _ASIDE.finditer(sentence):
        if aside.start() > 0 and all(aside.start() < position < aside.end() for position in positions):
            return sentence[: aside.start()] + sentence[aside.end() :]
    return clauses.without(sentence, positions)


def _interest(text: str, topics: list[Mention]) -> str | None:
    """None for the topics in which even an interest would give somebody away."""
    if not topics:
        return None
    first = topics[0]
    language = default_language_of(text) if first.language is DEFAULT else first.language
    return language.text(f"{first.topic}.interest") or None
