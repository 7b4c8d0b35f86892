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


def keeps_wording(first: Fact, second: Fact) -> tuple[Fact, Fact]:
    """Of two that say the same: the one that stays, and the one that is merged into it."""

    def worth(fact: Fact) -> tuple[int, int, float]:
        return RANK[fact.source], len(content_terms(fact.text)), -fact.created_at

    return (first, second) if worth(first) >= worth(second) else (second, first)
