"""Saving a list of memories that the user has pasted from another assistant."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Contradiction, FactRefused
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Ledger
from prompt_layers.language import privacy
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import draft_fact, require_no_rival, save_fact
from prompt_layers.records import Fact, Origin

Doubt = Literal["sensitive", "deleted", "contradicts"]
Refusal = Literal["known", "ended", "refused", "rank", "older", "retired", "conflict"]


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
    rivals: Sequence[str] = ()
    """The texts of the facts that it repeats or contradicts."""
    note: str | None = None
    """What the privacy rules took out, or why it is "refused"."""


async def preview_pasted(
    context: MemoryContext, caller: Caller, memories: Sequence[Pasted], timezone: str | None
) -> list[Verdict]:
    """Each is judged as if those before it that raise no doubt were saved."""

    def edit(facts: UserFacts) -> list[Verdict]:
        return [_take(facts, caller, each, timezone, insists=False) for each in memories]

    return await revise(context, caller, edit, dry_run=True, bulky=True)


async def save_pasted(
    context: MemoryContext,
    caller: Caller,
    memories: Sequence[Pasted],
    insisted: Collection[Pasted],
    timezone: str | None,
) -> list[Pasted]:
    """Returns those that memory does not hold afterwards."""

    def edit(facts: UserFacts) -> list[Pasted]:
        left = []
        for each in memories:
            verdict = _take(facts, caller, each, timezone, insists=each in insisted)
            is_held_back = verdict.doubts and each not in insisted
            if verdict.refusal != "known" and (verdict.refusal or is_held_back):
                left.append(each)
        return left

    return await revise(context, caller, edit, bulky=True)


def _take(facts: UserFacts, caller: Caller, pasted: Pasted, timezone: str | None, *, insists: bool) -> Verdict:
    is_sensitive = not facts.account.switches.allow_sensitive and privacy.needs_consent(pasted.text)
    origin = Origin(key=caller.key_id)
    new = NewFact(pasted.text, "user", caller.scope, origin, pasted.said_at, timezone=timezone, consented=is_sensitive)
    try:
        verdict = _judge(facts, pasted, new)
    except FactRefused as refusal:
        return Verdict(pasted, refusal="refused", note=str(refusal))
    if not verdict.refusal and (insists or not verdict.doubts):
        save_fact(_without_tombstones(facts), new, replace=True)
    return verdict


def _judge(facts: UserFacts, pasted: Pasted, new: NewFact) -> Verdict:
    """Changes nothing. Raises `FactRefused`."""
    ledger = facts.ledger
    trial = replace(_without_tombstones(facts), ledger=Ledger(ledger.facts.values(), ledger.now))
    result = save_fact(trial, new, replace=True)
    if isinstance(result, Refuse):
        return Verdict(pasted, refusal=result.reason, rivals=[result.by.text])
    if result.fact.status(ledger.now) != "active":
        return Verdict(pasted, refusal="ended")
    if result.repeated and ledger.facts[result.fact.id].source != "inferred":
        return Verdict(pasted, refusal="known", rivals=[result.fact.text])
    doubts: list[Doubt] = ["sensitive"] if new.consented else []
    if facts.tombstones(new.scope).covers_fact(new.text):
        doubts.append("deleted")
    rivals: Sequence[str] = ()
    try:
        require_no_rival(ledger, draft_fact(facts, new).fact)
    except Contradiction as contradiction:
        doubts.append("contradicts")
        rivals = contradiction.rivals
    return Verdict(pasted, result.fact, doubts, rivals=rivals, note=result.note)


def _without_tombstones(facts: UserFacts) -> UserFacts:
    """A deletion is a doubt here, which the user may overrule."""
    return replace(facts, account=replace(facts.account, tombstones=()))
