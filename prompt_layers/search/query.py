"""What an index is asked, and what it answers."""

import math
from dataclasses import dataclass

from prompt_layers.language import words
from prompt_layers.language.index_terms import code, index_terms, is_compound, is_identifier, is_pair
from prompt_layers.language.periods import NamedTime, find_time
from prompt_layers.language.search_rules import language
from prompt_layers.search.embedder import Floats

MOST_TERMS = 48


@dataclass(frozen=True, slots=True)
class Term:
    code: int
    optional: bool = False
    """Counts where it is found, but is not missed: a pair of ideographs may be no word at all."""
    exact: bool = False
    """An identifier."""


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    """To embed; "" if meaning is no guide."""
    terms: tuple[Term, ...]
    time: NamedTime | None = None
    time_terms: tuple[int, ...] = ()
    """The words of a date, which a message of another day may hold."""
    asks_when: bool = False
    literal: bool = False
    """It is an identifier and nothing else, so what merely resembles it is no hit."""
    topic_words: int = 0
    """How many of its terms are words that not every question holds."""

    @property
    def browses(self) -> bool:
        """It names a time and no topic: "what did we discuss yesterday?"."""
        return self.time is not None and not self.terms


@dataclass(frozen=True, slots=True)
class Meaning:
    vector: Floats
    floor: float
    """The cosine of unrelated texts under this embedder."""

    def closeness(self, cosines: Floats) -> Floats:
        """About 0 for unrelated texts and 1 for the same, whichever the embedder."""
        found: Floats = (cosines - self.floor) / (1 - self.floor)
        return found


@dataclass(frozen=True, slots=True)
class Filter:
    """Which of a user's messages are ranked at all."""

    scopes: tuple[str, ...]
    since: float = -math.inf
    until: float = math.inf
    other_than: str = ""
    """The ref of a conversation to leave out."""
    but_first: int = 0
    """So many of that conversation's first turns are ranked all the same."""


@dataclass(frozen=True, slots=True)
class Match:
    """Where an index believes a hit to be. Its text is then read from the store, which may know better."""

    ref: str
    turn: int
    place: int
    passage: int
    next_passage: int
    """The best passage of the message that follows it."""
    fingerprint: int
    score: float
    closeness: float
    """In meaning: about 0 for unrelated texts, 1 for the same."""
    coverage: float
    """The share of the query's words, weighed by rarity, that its exchange holds."""
    identifier: bool
    """It holds an identifier of the query's."""

    @property
    def evidence(self) -> float:
        """How surely it is about the query's matter. Unlike `score`, it can be compared between queries."""
        return self.closeness + self.coverage / 2


def parse_query(text: str, now: float, timezone: str | None = None) -> Query:
    folded = " ".join(words.fold(words.storable(text)).split())
    time = find_time(folded, now, timezone)
    topic = time.rest if time else folded
    terms = topic_terms(topic)
    topic_words = sum(not term.optional for term in terms)
    if not terms and not time:
        terms = tuple(Term(code(term)) for term in dict.fromkeys(index_terms(topic)))[:MOST_TERMS]
    literal = any(term.exact for term in terms) and " " not in topic and topic.isascii()
    return Query(
        text="" if literal or (time and not terms) else topic if time else text,
        terms=terms,
        time=time,
        time_terms=tuple(map(code, index_terms(time.phrase))) if time and not time.relative else (),
        asks_when=language().asks_when.search(folded) is not None,
        literal=literal,
        topic_words=topic_words,
    )


def topic_terms(text: str) -> tuple[Term, ...]:
    """Without the words that any question holds."""
    common = language().common
    for pair in filter(is_pair, common.intersection(words.terms(text))):
        text = text.replace(pair, " ")
    kept = [
        term
        for term in dict.fromkeys(index_terms(text))
        if term not in common
        and not (is_pair(term) and common.issuperset(term))
        and (is_identifier(term) or not is_compound(term))
    ]
    # Of a very long query, the identifiers and the longer words say the most.
    kept = sorted(kept, key=lambda term: (not is_identifier(term), -len(term)))[:MOST_TERMS]
    return tuple(Term(code(term), optional=is_pair(term), exact=is_identifier(term)) for term in kept)
