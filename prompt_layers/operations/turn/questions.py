"""A user's message as a query of their history."""

from dataclasses import dataclass

from prompt_layers import limits
from prompt_layers.language import speech
from prompt_layers.language.rules import spoken_in
from prompt_layers.language.search_rules import language
from prompt_layers.language.words import fold
from prompt_layers.search.query import Query, parse_query


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    query: Query
    looks_back: bool
    """It refers to the past, and so needs less of a match than one that merely resembles it."""
    is_personal: bool
    """It says "I" or "my", so the user's past is likelier to matter."""

    @property
    def has_topic(self) -> bool:
        return self.query.topic_words > 0


def question_in(message: str, now: float, timezone: str | None) -> Question:
    """Of a long message, what the user wrote around the pasted part."""
    text = message
    if len(text) > limits.QUERY_CHARS // 2:
        text = speech.own_words(text).strip() or text
    if len(text) > limits.QUERY_CHARS:
        half = limits.QUERY_CHARS // 2 - 1
        text = f"{text[:half]} {text[-half:]}"
    text = text.strip()
    folded = fold(text)
    looks_back = language().looks_back.search(folded) is not None
    is_personal = any(each["clauses.personal"].search(folded) for each in spoken_in(folded))
    return Question(text, parse_query(text, now, timezone), looks_back, is_personal)
