"""Saving a list of memories that the user has pasted from another assistant."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused
from prompt_layers.facts import conflicts
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Ledger
from prompt_layers.language import privacy
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import save_fact, saved_or_conflict
from prompt_layers.records import Fact, Origin

_RIVAL_LINES = 3

Doubt = Literal["sensitive", "deleted", "contradicts"]
Refusal = Literal["known", "ended", "refused", "rank", "older", "retired", "conflict"]
RivalFinder = Callable[[Fact, Sequence[Fact]], list[Fact]]
"""Gives those of the facts that the first one contradicts, beyond what the rules see."""


@dataclass(frozen=True, slots=True)
class Paste:
    caller: Caller
    timezone: str | None
    find_rivals: RivalFinder


@dataclass(frozen=True, slots=True)
class Pasted:
    text: str
    said_at: float | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """What becomes of one memory."""

    pasted: Pasted
    fact: Fact | None = None
    """The form in which it is saved."""
    doubts: Sequence[Doubt] = ()
    """With any, it is saved only if the user insists."""
    refusal: Refusal | None = None
    rivals: Sequence[Fact] = ()
    """The facts that it repeats or contradicts."""
    note: str | None = None
    """What the privacy rules took out, or why it is "refused"."""
    rival_lines: Sequence[Fact] = ()
    """Other memories of the same text that it contradicts, and that are not among `rivals`."""


@dataclass(frozen=True, slots=True)
class PasteOutcome:
    left: list[Pasted]
    """Those that were refused or held back."""
    replaced: int
    """Those that a later one of the same text superseded."""


async def preview_pasted(context: MemoryContext, paste: Paste, memories: Sequence[Pasted]) -> list[Verdict]:
    """Each is judged as if those before it that raise no doubt were saved."""

    def edit(facts: UserFacts) -> list[Verdict]:
        return _with_rival_lines(paste, [_take(facts, paste, each, insists=False) for each in memories])

    return await revise(context, paste.caller, edit, dry_run=True, bulky=True)


def _with_rival_lines(paste: Paste, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """A doubtful memory is not in the ledger, so those after it have not been compared with it."""
    doubtful: list[Fact] = []
    rivals = defaultdict[str, list[Fact]](list)
    for verdict in verdicts:
        if (fact := verdict.fact) is None:
            continue
        found = [*conflicts.contradicted(fact, doubtful), *paste.find_rivals(fact, doubtful)] if doubtful else []
        for earlier in {each.id: each for each in found}.values():
            rivals[fact.id].append(earlier)
            rivals[earlier.id].append(fact)
        if verdict.doubts:
            doubtful.append(fact)
    return [replace(each, rival_lines=rivals[each.fact.id][:_RIVAL_LINES]) if each.fact else each for each in verdicts]


async def save_pasted(
    context: MemoryContext, paste: Paste, memories: Sequence[Pasted], insisted: Collection[Pasted]
) -> PasteOutcome:
    # The preview found no rivals for the others. Looking again is slow, and any change meanwhile would restart it.
    unrivalled = replace(paste, find_rivals=lambda fact, others: [])

    def edit(facts: UserFacts) -> PasteOutcome:
        left = []
        saved = []
        for each in memories:
            insists = each in insisted
            verdict = _take(facts, paste if insists else unrivalled, each, insists=insists)
            is_held_back = verdict.doubts and not insists
            if verdict.refusal != "known" and (verdict.refusal or is_held_back):
                left.append(each)
            elif verdict.fact:
                saved.append(verdict.fact.id)
        active = {fact.id for fact in facts.ledger.active()}
        return PasteOutcome(left, sum(fact_id not in active for fact_id in saved))

    return await revise(context, paste.caller, edit, bulky=True)


def _take(facts: UserFacts, paste: Paste, pasted: Pasted, *, insists: bool) -> Verdict:
    is_sensitive = not facts.account.switches.allow_sensitive and privacy.needs_consent(pasted.text)
    new = NewFact(
        pasted.text,
        "user",
        paste.caller.scope,
        Origin(key=paste.caller.key_id),
        pasted.said_at,
        timezone=paste.timezone,
        consented=is_sensitive,
    )
    try:
        verdict = _judge(facts, paste, pasted, new)
    except FactRefused as refusal:
        return Verdict(pasted, refusal="refused", note=str(refusal))
    if not verdict.refusal and (insists or not verdict.doubts):
        saved = saved_or_conflict(save_fact(_without_tombstones(facts), new, replace=True))
        for rival in verdict.rivals:
            facts.ledger.supersede(rival, saved)
        return replace(verdict, fact=saved)
    return verdict


def _judge(facts: UserFacts, paste: Paste, pasted: Pasted, new: NewFact) -> Verdict:
    """Changes nothing. Raises `FactRefused`."""
    ledger = facts.ledger
    trial = replace(_without_tombstones(facts), ledger=Ledger(ledger.facts.values(), ledger.now))
    result = save_fact(trial, new, replace=True)
    if isinstance(result, Refuse):
        return Verdict(pasted, refusal=result.reason, rivals=[result.by])
    fact = result.fact
    if fact.status(ledger.now) != "active":
        return Verdict(pasted, refusal="ended")
    if result.repeated and ledger.facts[fact.id].source != "inferred":
        return Verdict(pasted, refusal="known", rivals=[fact])
    others = [each for each in trial.ledger.active() if each.scope in paste.caller.scopes]
    rivals = [*conflicts.contradicted(fact, result.displaced), *paste.find_rivals(fact, others)]
    if records := [rival for rival in rivals if rival.source == "system"]:
        return Verdict(pasted, refusal="rank", rivals=records)
    if newer := [rival for rival in rivals if rival.confirmed_at > fact.confirmed_at]:
        return Verdict(pasted, refusal="older", rivals=newer)
    doubts: list[Doubt] = ["contradicts"] if rivals else []
    if new.consented:
        doubts.append("sensitive")
    if facts.tombstones(new.scope).covers_fact(new.text):
        doubts.append("deleted")
    return Verdict(pasted, fact, doubts, rivals=rivals, note=result.note)


def _without_tombstones(facts: UserFacts) -> UserFacts:
    """A deletion is a doubt here, which the user may overrule."""
    return replace(facts, account=replace(facts.account, tombstones=()))
