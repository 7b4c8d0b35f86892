"""The changes of facts that the worker model may bring about. None destroys anything: `restore` undoes each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers.errors import FactRefused
from prompt_layers.facts import precedence
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Ledger, Saved
from prompt_layers.language import privacy
from prompt_layers.operations.facts.revising import UserFacts
from prompt_layers.operations.facts.saving import draft_fact, save_fact
from prompt_layers.records import Fact


@dataclass(frozen=True, slots=True)
class Addition:
    new: NewFact
    same: tuple[Fact, ...] = ()
    """They say the same in other words."""
    ends: tuple[Fact, ...] = ()


@dataclass(frozen=True, slots=True)
class Merger:
    """Of facts that say the same, with no new wording."""

    facts: tuple[Fact, ...]


@dataclass(frozen=True, slots=True)
class Retirement:
    fact: Fact
    said_at: float


@dataclass(frozen=True, slots=True)
class Succession:
    older: Fact
    newer: Fact


Revision = Addition | Merger | Retirement | Succession


def apply_revisions(facts: UserFacts, revisions: Sequence[Revision], scope: str, *, keep_stated: bool) -> None:
    """Leaves out those that are refused, and the facts that have changed since the model saw them."""
    ledger = facts.ledger
    for revision in revisions:
        match revision:
            case Addition():
                _add(facts, revision, scope, keep_stated)
            case Merger():
                _merge(ledger, _touchable(ledger, revision.facts, scope))
            case Retirement():
                for fact in _touchable(ledger, [revision.fact], scope):
                    precedence.settle_ending(ledger, fact, revision.said_at, keep_stated=keep_stated)
            case Succession():
                pair = _touchable(ledger, [revision.older, revision.newer], scope)
                if len(pair) == 2:
                    precedence.settle_contradiction(ledger, pair[0], pair[1], keep_stated=keep_stated)


def _touchable(ledger: Ledger, seen: Sequence[Fact], scope: str) -> list[Fact]:
    found = {}
    for each in seen:
        fact = ledger.facts.get(each.id)
        if fact is None or fact.text != each.text or fact.status(ledger.now) != "active":
            continue
        if fact.scope == scope and fact.source != "system":
            found[fact.id] = fact
    return list(found.values())


def _add(facts: UserFacts, addition: Addition, scope: str, keep_stated: bool) -> None:
    ledger = facts.ledger
    same = _touchable(ledger, addition.same, scope)
    saved = _save(facts, addition.new, keep_stated)
    if saved is None:
        # News that is too private to be kept, such as a parting, still ends what it ends.
        for rival in _touchable(ledger, addition.ends, scope):
            precedence.settle_ending(ledger, rival, addition.new.said_at or ledger.now, keep_stated=keep_stated)
        return
    drafted = draft_fact(facts, addition.new).fact
    if saved.source == "inferred" and saved.text != drafted.text and any(each.id == saved.id for each in same):
        # The ledger took it for a repeat, and kept the wording that it was meant to improve.
        saved = ledger.put(replace(drafted, key=saved.key))
    for each in same:
        # The rules may have superseded it just now, which would mark its words as outdated.
        if each.id != saved.id and each.id in ledger.facts:
            saved = _take_place(ledger, ledger.facts[each.id], saved)
    for rival in _touchable(ledger, addition.ends, scope):
        if rival.id != saved.id and _touchable(ledger, [saved], scope):
            older, newer = sorted((rival, saved), key=lambda each: each.confirmed_at)
            precedence.settle_contradiction(ledger, older, newer, keep_stated=keep_stated)


def _save(facts: UserFacts, new: NewFact, keep_stated: bool) -> Fact | None:
    """None unless it now holds. An interest in a sensitive topic is saved, but stands for no other fact."""
    try:
        result = save_fact(facts, new, replace=not keep_stated)
    except FactRefused:
        return None
    if not isinstance(result, Saved) or privacy.is_interest(result.fact.text):
        return None
    return result.fact if result.fact.status(facts.ledger.now) == "active" else None


def _take_place(ledger: Ledger, known: Fact, saved: Fact) -> Fact:
    """Returns the one that stands. What the user asked to have remembered keeps their words."""
    if known.source == "inferred":
        return ledger.merge(known, saved)
    if saved.source == "inferred" and known.status(ledger.now) == "active":
        return ledger.merge(saved, known)
    return saved


def _merge(ledger: Ledger, same: Sequence[Fact]) -> None:
    if not same:
        return
    kept = same[0]
    for other in same[1:]:
        better, repeat = precedence.keeps_wording(kept, other)
        kept = ledger.merge(repeat, better)
