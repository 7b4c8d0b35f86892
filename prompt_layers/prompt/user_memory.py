"""Lasting facts, each with its source and date."""

import math
from collections import Counter
from collections.abc import Sequence

from prompt_layers.chat import LeftOut
from prompt_layers.facts import conflicts
from prompt_layers.language.keywords import content_terms
from prompt_layers.language.subjects import ESSENTIAL
from prompt_layers.prompt.layer import Content, Layer, LayerInput, SharedFact, too_sensitive
from prompt_layers.records import RANK, Account, Fact

_STALE_SECONDS = 90 * 86_400
OPENING_CHARS = 2_000
_RELATED = 0.2
"""Below this closeness, a fact has nothing to do with the opening."""
_WORDS_A_MEANING = 50
_COMPARED = 30
"""So many of a scope's newest facts are compared with the unscoped ones by wording; the rest by key alone."""


def content(context: LayerInput) -> Content:
    visible = [fact for fact in context.material.facts if fact.scope in context.scopes]
    active = [fact for fact in visible if fact.status(context.now) == "active"]
    overridden = overridden_in_scope(active)
    reasons = {fact.id: _reason(fact, overridden.get(fact.id), context) for fact in visible}
    reasons |= dict.fromkeys(_outranked_by_teams(active, context.shared), "outranked by a team's record")
    ranked = _ranked([fact for fact in active if not reasons[fact.id]], context)
    stale = {fact.id for fact in ranked if _is_stale(fact, context.now)}

    def render(count: int) -> str:
        chosen = sorted(ranked[:count], key=lambda fact: (not fact.scope, fact.confirmed_at, fact.id))
        stated = [fact for fact in chosen if fact.source == "user"]
        return context.render(
            "layers/user_memory",
            records=[fact for fact in chosen if fact.source == "system"],
            instructions=[fact for fact in stated if fact.kind == "instruction"],
            stated=[fact for fact in stated if fact.kind == "fact"],
            guesses=[fact for fact in chosen if fact.source == "inferred"],
        )

    def why_last(fact_id: str) -> str:
        why = "a guess that is long unconfirmed" if fact_id in stale else "others bear more on this conversation"
        return f"over the memory budget: {why}"

    left_out = [LeftOut(fact_id, reason) for fact_id, reason in reasons.items() if reason]
    return Content([fact.id for fact in ranked], render, left_out, why_last)


def overridden_in_scope(active: Sequence[Fact]) -> dict[str, Fact]:
    """Of facts about one thing in the request's scope and outside it, the higher rank stands, and then the scope's own.

    Gives the one that stands, by the id of the other.
    """
    own, unscoped = [fact for fact in active if fact.scope], [fact for fact in active if not fact.scope]
    by_subject = {_subject(fact): fact for fact in unscoped}
    pairs = [(fact, by_subject[_subject(fact)]) for fact in own if _subject(fact) in by_subject]
    pairs += [(fact, other) for fact in own[-_COMPARED:] for other in conflicts.contradicted(fact, unscoped)]
    ordered = (pair if RANK[pair[0].source] >= RANK[pair[1].source] else pair[::-1] for pair in pairs)
    return {loser.id: winner for winner, loser in ordered}


def _outranked_by_teams(active: Sequence[Fact], shared: Sequence[SharedFact]) -> list[str]:
    """The ids of the user's own words that a team's system fact contradicts."""
    records = [each for each in shared if each.fact.source == "system"]
    own = [fact for fact in active if fact.source != "system"] if records else []
    keys = {each.fact.key for each in records if each.fact.key}
    found = []
    for at, fact in enumerate(reversed(own)):
        if at < _COMPARED or fact.key in keys:
            terms = content_terms(fact.text)
            near = [each.fact for each in records if terms & each.terms or (fact.key and each.fact.key == fact.key)]
            if conflicts.contradicted(fact, near):
                found.append(fact.id)
    return found


def _subject(fact: Fact) -> str:
    return fact.key or fact.text.casefold()


def _reason(fact: Fact, standing: Fact | None, context: LayerInput) -> str | None:
    if (status := fact.status(context.now)) != "active":
        return status
    if standing:
        return f"overridden in this scope by {standing.id}"
    if fact.source == "inferred" and "@" in fact.text and context.outdated.covers(fact.text, fact.confirmed_at):
        return "names an address that has been superseded"
    return switched_off(fact, context.account)


def switched_off(fact: Fact, account: Account) -> str | None:
    """Why the user's switches keep it from a model, if they do."""
    if not account.switches.saved_memory:
        return "saved memory is switched off"
    if fact.source == "inferred" and not account.switches.infer:
        return "inference is switched off"
    is_sensitive = (fact.sensitive and not account.switches.allow_sensitive) or too_sensitive(fact.text, account)
    if fact.source != "system" and not fact.consented and is_sensitive:
        return "sensitive, which is no longer allowed"
    return None


def _is_stale(fact: Fact, now: float) -> bool:
    return fact.source == "inferred" and fact.subject != "name" and now - fact.confirmed_at > _STALE_SECONDS


def relevance_of(closeness: float, by_words: float) -> float:
    return max(closeness - _RELATED, 0) + by_words / _WORDS_A_MEANING


def _ranked(facts: Sequence[Fact], context: LayerInput) -> list[Fact]:
    """Standing instructions, then what bears on the opening, then by rank, subject and age; stale guesses last."""
    opening = content_terms(context.opening[:OPENING_CHARS])
    shared = {fact.id: content_terms(fact.text) & opening for fact in facts} if opening else {}
    frequency = Counter(term for terms in shared.values() for term in terms)

    def order(fact: Fact) -> tuple[bool, bool, float, bool, int, bool, float, str]:
        by_words = math.fsum(math.log(1 + len(facts) / frequency[term]) for term in shared.get(fact.id, ()))
        relevance = relevance_of(context.relevance.fact_closeness.get(fact.id, 0), by_words)
        instruction = fact.kind == "instruction" and fact.source != "inferred"
        stale = _is_stale(fact, context.now)
        weight = (-RANK[fact.source], fact.subject not in ESSENTIAL, -fact.confirmed_at)
        return not instruction, stale, -relevance, not fact.scope, *weight, fact.id

    return sorted(facts, key=order)


LAYER = Layer("user_memory", content, reserve=0)
