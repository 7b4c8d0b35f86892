"""Which of two facts stands, once a classifier or a model has found that they disagree or repeat each other."""

from prompt_layers.facts.ledger import Ledger
from prompt_layers.language.keywords import content_terms
from prompt_layers.records import RANK, Fact


def comparable(fact: Fact, other: Fact) -> bool:
    """An unscoped system fact binds every scope. Between two of a system's own facts, the system decides."""
    if fact.id == other.id or fact.source == other.source == "system":
        return False
    return fact.scope == other.scope or any(each.source == "system" and not each.scope for each in (fact, other))


def settle_contradiction(ledger: Ledger, older: Fact, newer: Fact, *, keep_stated: bool) -> None:
    """A system fact outranks all. Among the user's own words the newer wins, unless stated facts are to be kept."""
    if older.source == "system":
        ledger.supersede(newer, older)
    elif newer.source == "system" or not (keep_stated and older.source == "user"):
        ledger.supersede(older, newer)
    elif newer.source == "user":
        ledger.supersede(newer, older)


def settle_ending(ledger: Ledger, fact: Fact, said_at: float, *, keep_stated: bool) -> None:
    """For a remark that ends a fact and puts nothing in its place. It cannot end what was said after it."""
    is_protected = fact.source == "system" or (keep_stated and fact.source == "user")
    if not is_protected and fact.confirmed_at <= said_at:
        ledger.retire(fact)


def keeps_wording(first: Fact, second: Fact) -> tuple[Fact, Fact]:
    """Of two that say the same: the one that stays, and the one that is merged into it."""
    return (first, second) if worth(first) >= worth(second) else (second, first)


def worth(fact: Fact) -> tuple[int, bool, int, float]:
    """Of its wording. Among guesses the worker model's is best, and then the fuller one."""
    is_worded_by_model = fact.source == "inferred" and fact.by_model
    return RANK[fact.source], is_worded_by_model, len(content_terms(fact.text)), -fact.created_at
