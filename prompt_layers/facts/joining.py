"""Joining the facts of an export, or of another user, to those that are stored.

The incoming facts already agree with each other, so they are compared only with the stored facts that they do not
include. Where there are none, they come in exactly as they are.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers import limits
from prompt_layers.errors import FactRefused
from prompt_layers.facts.ledger import Ledger, Saved
from prompt_layers.records import RANK, Fact

NO_ROOM = f"past the limit of {limits.ACTIVE_FACTS:,} active facts"
_PRECISION = 1e-5
"""An export rounds times to the microsecond."""

Refusal = Callable[[Fact], str | None]
"""Why a fact may not come in, if it may not."""


@dataclass(slots=True)
class JoinedFacts:
    writes: list[list[Fact]] = field(default_factory=list)
    """In order. Each inner list is one incoming fact with the stored facts that it changes, to be written together."""
    new_ids: set[str] = field(default_factory=set)
    skipped: Counter[str] = field(default_factory=Counter)
    """By reason."""


def join_facts(stored: Sequence[Fact], incoming: Sequence[Fact], now: float, refusal: Refusal) -> JoinedFacts:
    """Joining again, after any number of the writes, gives the rest of them."""
    held = {fact.id: fact for fact in stored}
    given = {fact.id: fact for fact in incoming}
    own = {fact.id: fact for fact in stored if fact.id not in given or _is_later(fact, given[fact.id])}
    joined = JoinedFacts()
    # For an incoming fact that is not stored under its id: the stored fact that says the same, if any.
    successors: dict[str, str | None] = {}
    wanted = []
    for fact in given.values():
        if fact.id in held and not _is_update(held[fact.id], fact):
            continue
        if reason := refusal(fact):
            joined.skipped[reason] += 1
            if fact.id not in held:
                successors[fact.id] = None
        else:
            wanted.append(fact)

    replaced = {fact.id for fact in wanted}
    active = {fact.id for fact in stored if fact.status(now) == "active" and fact.id not in replaced}
    current = [fact for fact in wanted if fact.status(now) == "active"]
    for fact in sorted(current, key=lambda each: (-RANK[each.source], -each.confirmed_at, each.id)):
        trial = Ledger(own.values(), now)
        try:
            result = trial.propose(fact, replace=True, keep_refused=True)
        except FactRefused:
            result = None
        gained = {each.id for each in trial.changed if each.status(now) == "active"}
        ended = {each.id for each in trial.changed} - gained
        grows = len(gained - active) > len(ended & active)
        if result is None or (grows and len(active) >= limits.ACTIVE_FACTS):
            joined.skipped[NO_ROOM] += 1
            successors[fact.id] = None
            continue
        active = (active | gained) - ended
        if changed := [each for each in trial.changed if each != own.get(each.id)]:
            joined.writes.append(changed)
        own.update((each.id, each) for each in changed if each.id in own)
        if fact.id in trial.facts:
            joined.new_ids.add(fact.id)
        elif isinstance(result, Saved):
            successors[fact.id] = result.fact.id
        else:
            successors[fact.id] = None
            joined.skipped["retired or corrected here since"] += 1

    for fact in wanted:
        if fact.status(now) != "active":
            joined.writes.append([_with_stored_successor(fact, successors, now)])
            joined.new_ids.add(fact.id)
    joined.new_ids -= held.keys()
    return joined


def _is_update(held: Fact, given: Fact) -> bool:
    """A copy never lowers a `system` fact to the user's word."""
    return _is_later(given, held) and (held.source != "system" or given.source == "system")


def _is_later(fact: Fact, other: Fact) -> bool:
    return _changed_at(fact) > _changed_at(other) + _PRECISION


def _changed_at(fact: Fact) -> float:
    return max(fact.confirmed_at, fact.superseded_at or 0, fact.retired_at or 0)


def _with_stored_successor(fact: Fact, successors: Mapping[str, str | None], now: float) -> Fact:
    if fact.superseded_by is None or fact.superseded_by not in successors:
        return fact
    if successor := successors[fact.superseded_by]:
        return replace(fact, superseded_by=successor)
    return replace(fact, superseded_by=None, superseded_at=None, retired_at=fact.superseded_at or now)
