"""Which of the worker model's proposals about a conversation's facts are taken up. Everything here blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from prompt_layers.facts import provenance
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.provenance import Quote
from prompt_layers.language import likeness
from prompt_layers.language.analysis import Clause
from prompt_layers.language.keywords import content_terms
from prompt_layers.language.words import fold
from prompt_layers.limits import FACT_CHARS
from prompt_layers.operations.facts.revisions import Addition, Retirement, Revision
from prompt_layers.records import Fact, Message, Origin
from workers.model.excerpt import Excerpt, exchanges
from workers.model.parsing import items

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer

_PROPOSALS = 20
_NO_FACTS = ("request", "moment", "frame", "role")
_SURE = 0.9
_CERTAIN = 0.99
_COPY = 0.95
_UNLIKELY = 0.2
_SAME_LENGTH = 0.75
_ALIKE = 0.5


class _Proposed(msgspec.Struct):
    text: str
    quote: str
    rewords: list[str] | str = []
    replaces: list[str] | str = []


class _Ended(msgspec.Struct):
    id: str
    quote: str


@dataclass(frozen=True, slots=True)
class Reading:
    """What a call was shown, and the means to judge its answer."""

    excerpt: Excerpt
    shown: Sequence[Fact]
    stored: Sequence[Fact]
    """All of the user's facts, of every status."""
    now: float
    analyzer: "Analyzer"


def revisions(answer: Mapping[str, object], reading: Reading) -> list[Revision]:
    if not reading.excerpt.wants_facts:
        return []
    additions = [_addition(each, reading) for each in items(answer.get("facts"), _Proposed, _PROPOSALS)]
    retirements = [_retirement(each, reading) for each in items(answer.get("retire"), _Ended, _PROPOSALS)]
    in_order = sorted(filter(None, additions), key=lambda each: each.new.said_at or 0)
    # Retirements go first: an addition may merge the fact that one names.
    return [*filter(None, retirements), *in_order]


def _addition(proposed: _Proposed, reading: Reading) -> Addition | None:
    analyzer = reading.analyzer
    text = " ".join(proposed.text.split())
    quote = _quote(proposed.quote, reading)
    # The rules have carried out a command, and their verdict stands.
    if quote is None or quote.commands or provenance.is_request(quote) or not 0 < len(text) <= FACT_CHARS:
        return None
    own = analyzer.read(text)
    if not _reads_as_a_fact(own, quote, analyzer):
        return None
    same_words = _from_same_words(quote, reading)
    named = _named(proposed.rewords, reading)
    reworded = [fact for fact in named if fact in same_words or _includes(text, fact) or _is_alike(own, fact, analyzer)]
    ended = [fact for fact in _named(proposed.replaces, reading) if _may_replace(text, fact, quote, analyzer)]
    shown = [fact.text for fact in reading.shown]
    replaced = [fact.text for fact in (*reworded, *ended)]
    if provenance.check_text(text, quote, exchanges(reading.excerpt), analyzer, shown=shown, replaced=replaced):
        return None

    message = _message(quote, reading)
    guesses = [fact for fact in same_words if _fills(fact, quote) or _is_alike(own, fact, analyzer)]
    if guesses and all(_has_ended(fact, reading) for fact in guesses):
        return None  # Those words have been corrected, retired or outdated since.
    conversation = reading.excerpt.conversation
    new = NewFact(
        text,
        "inferred",
        conversation.scope,
        Origin(conversation.id, message.id, quote.text),
        message.created_at,
        "instruction" if own.kind == "wish" else "fact",
        timezone=reading.excerpt.turns[quote.position - 1].timezone,
        subject=own.subject,
        sensitive=provenance.is_sensitive(text, quote, analyzer),
        by_model=True,
    )
    same = [fact for fact in (*guesses, *reworded) if fact not in ended]
    return Addition(new, tuple(same), tuple(ended))


def _retirement(ended: _Ended, reading: Reading) -> Retirement | None:
    analyzer = reading.analyzer
    facts = _named(ended.id, reading)
    quote = _quote(ended.quote, reading)
    if not facts or quote is None or quote.commands:
        return None
    [fact] = facts
    if fact in _from_same_words(quote, reading):
        # The model takes the analyzer's guess for a misreading.
        is_justified = not fact.by_model and analyzer.read(fact.text).lasting < _CERTAIN
    else:
        is_traced = provenance.check_ending(fact.text, quote, analyzer) is None
        is_justified = is_traced and provenance.takes_back(fact.text, quote, analyzer)
    return Retirement(fact, _message(quote, reading).created_at) if is_justified else None


def _quote(words: str, reading: Reading) -> Quote | None:
    """The turn before the excerpt has had its reading."""
    found = provenance.find_quote(words, exchanges(reading.excerpt), reading.analyzer)
    return found if found and found.position else None


def _message(quote: Quote, reading: Reading) -> Message:
    turn = reading.excerpt.turns[quote.position - 1]
    return next(message for message in turn.messages if message.role == "user")


def _named(ids: list[str] | str, reading: Reading) -> list[Fact]:
    wanted = [ids] if isinstance(ids, str) else ids
    return [fact for fact in reading.shown if fact.id in wanted]


def _reads_as_a_fact(own: Clause, quote: Quote, analyzer: "Analyzer") -> bool:
    """A weak model hands back any message as a fact, and drops negations."""
    if provenance.denies(own.text, quote.text):
        return False
    if own.text.endswith(("?", "？")) or sum(own.kinds[kind] for kind in _NO_FACTS) > _SURE:
        return False
    copied = [part for part in map(analyzer.read, quote.parts) if likeness.similarity(own, part) > _COPY]
    return not copied or any(each.lasting > _UNLIKELY for each in (own, *copied))


def _is_alike(own: Clause, fact: Fact, analyzer: "Analyzer") -> bool:
    other = analyzer.read(fact.text)
    similarity = likeness.similarity(own, other)
    is_same_subject = likeness.shared_subject(own, other) >= _ALIKE
    return similarity >= _SURE or (is_same_subject and likeness.bears_on(own.text, [fact.text], analyzer))


def _includes(text: str, fact: Fact) -> bool:
    """It repeats several of the fact's words, and at least half. A fuller wording may well have another subject."""
    terms = content_terms(fact.text)
    shared = terms & content_terms(text)
    return len(shared) > 1 and 2 * len(shared) >= len(terms)


def _fills(guess: Fact, quote: Quote) -> bool:
    """The analyzer cut it from all of the quote, and from no more."""
    lengths = (len(guess.text), len(quote.text))
    return not guess.by_model and min(lengths) >= _SAME_LENGTH * max(lengths)


def _may_replace(text: str, fact: Fact, quote: Quote, analyzer: "Analyzer") -> bool:
    if provenance.may_end(fact.text, [text], analyzer):
        return True
    return provenance.concerns(fact.text, quote, analyzer, text) and provenance.takes_back(fact.text, quote, analyzer)


def _from_same_words(quote: Quote, reading: Reading) -> list[Fact]:
    conversation = reading.excerpt.conversation
    place = (conversation.id, _message(quote, reading).id)
    quoted = _plain(quote.text)
    found = []
    for fact in reading.stored:
        if fact.source != "inferred" or fact.scope != conversation.scope:
            continue
        cited = [_plain(o.quote) for o in fact.origins if o.quote and (o.conversation_id, o.message_id) == place]
        if any(each in quoted or quoted in each for each in cited):
            found.append(fact)
    return found


def _has_ended(fact: Fact, reading: Reading) -> bool:
    """One that was merged lives on in the fact that took it."""
    by_id = {each.id: each for each in reading.stored}
    for _ in by_id:  # An imported history may hold a cycle.
        if not fact.merged or fact.superseded_by is None or fact.superseded_by not in by_id:
            break
        fact = by_id[fact.superseded_by]
    return fact.status(reading.now) != "active"


def _plain(text: str) -> str:
    return " ".join(fold(text).split()).strip(" .,!?")
