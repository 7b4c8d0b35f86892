"""Editing, confirming, retiring and restoring a fact."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactChanged, FactRefused
from prompt_layers.facts import conflicts
from prompt_layers.facts.drafting import NewFact, new_fact_id
from prompt_layers.facts.ledger import with_origin
from prompt_layers.language import privacy
from prompt_layers.language.written_dates import WRITTEN_DATE
from prompt_layers.operations.facts.listing import find_fact
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import draft_fact, require_no_rival, saved_or_conflict
from prompt_layers.records import Fact, FactKind, Origin, Source


class Unset(Enum):
    UNSET = "unset"


UNSET = Unset.UNSET


async def edit_fact(
    context: MemoryContext,
    caller: Caller,
    fact_id: str,
    *,
    text: str | None = None,
    expires_at: float | Unset | None = UNSET,
    timezone: str | None = None,
    kind: FactKind | None = None,
    seen_text: str | None = None,
    may_replace: bool = True,
    consented: bool = False,
) -> Fact:
    """The fact keeps its id. Its old wording stays in the history, which takes it out of the other layers.

    It is refused if the fact no longer has `seen_text`, or without `may_replace` if it would retire another.
    """

    def edit(facts: UserFacts) -> Fact:
        ledger = facts.ledger
        old = find_fact(ledger, caller, fact_id)
        if old.superseded_by is not None:
            raise FactChanged("This fact has been superseded. Edit the one that replaced it, or add it again.")
        if old.retired_at is not None:
            raise FactChanged("This fact has been retired. Restore it first.")
        if seen_text is not None and not _is_among(old.text, seen_text, text or ""):
            raise FactChanged("This fact has been changed meanwhile.")
        source: Source = "user" if old.source == "inferred" else old.source
        # With an origin of its own, it outlasts the conversation that it came from.
        new = with_origin(replace(old, source=source, confirmed_at=ledger.now), Origin(key=caller.key_id))
        if kind not in (None, old.kind):
            new = replace(new, kind=kind or old.kind, subject="answers" if kind == "instruction" else None)
        if text is not None and not _is_among(old.text, text):
            new = replace(new, consented=old.consented or consented)
            drafted = draft_fact(facts, _reworded(new, text, caller, timezone)).fact
            if drafted.source != source:
                raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
            end = drafted.expires_at or _end_after_rewording(old, drafted.text, ledger.now)
            new = replace(drafted, id=old.id, created_at=old.created_at, expires_at=end)
            ledger.supersede(replace(old, id=new_fact_id()), new)
        if expires_at is not UNSET:
            new = replace(new, expires_at=expires_at)
        if new.status(ledger.now) == "expired":
            return ledger.put(new)
        if not may_replace:
            require_no_rival(ledger, new)
        saved = saved_or_conflict(ledger.propose(new, replace=True))
        if saved.id != old.id:
            # It now says what another fact says already.
            ledger.supersede(old, saved)
        return saved

    return await revise(context, caller, edit)


def _is_among(text: str, *others: str) -> bool:
    """A browser rewrites the line breaks in a form."""
    return any(text.splitlines() == other.strip().splitlines() for other in others)


async def confirm_fact(context: MemoryContext, caller: Caller, fact_id: str, *, may_replace: bool = True) -> Fact:
    """Makes a guess the user's own word."""
    return await edit_fact(context, caller, fact_id, may_replace=may_replace)


async def retire_fact(context: MemoryContext, caller: Caller, fact_id: str) -> Fact:
    """It leaves the prompt, with the sentences that state it, and stays in the history."""

    def edit(facts: UserFacts) -> Fact:
        ledger = facts.ledger
        fact = find_fact(ledger, caller, fact_id)
        return ledger.retire(fact) if fact.status(ledger.now) == "active" else fact

    return await revise(context, caller, edit, anew=False)


async def restore_fact(context: MemoryContext, caller: Caller, fact_id: str, *, may_replace: bool = True) -> Fact:
    """Makes a retired, superseded or expired fact hold again. One that contradicts it is superseded in its turn."""

    def edit(facts: UserFacts) -> Fact:
        ledger = facts.ledger
        fact = find_fact(ledger, caller, fact_id)
        if fact.status(ledger.now) == "active":
            return fact
        if not may_replace:
            require_no_rival(ledger, replace(fact, confirmed_at=ledger.now))
        return saved_or_conflict(ledger.restore(fact))

    return await revise(context, caller, edit)


async def supersede_facts(context: MemoryContext, caller: Caller, outdated: Sequence[Fact], by_id: str) -> None:
    """Passes over those that have ended or been reworded since they were read."""

    def edit(facts: UserFacts) -> None:
        ledger = facts.ledger
        seen = {(fact.id, fact.text) for fact in outdated if fact.id != by_id}
        for fact in ledger.active():
            if (fact.id, fact.text) in seen and by_id in ledger.facts:
                ledger.supersede(find_fact(ledger, caller, fact.id), ledger.facts[by_id])

    await revise(context, caller, edit, anew=False)


def _end_after_rewording(old: Fact, text: str, now: float) -> float | None:
    """An end that came from the old wording goes with it. One that was set by itself stays, unless it is past."""
    dates = WRITTEN_DATE.findall(old.text)
    if dates and dates != WRITTEN_DATE.findall(text):
        return None
    return old.expires_at if dates or old.status(now) == "active" else None


def _reworded(old: Fact, text: str, caller: Caller, timezone: str | None) -> NewFact:
    has_given_key = old.source == "system" or old.key != conflicts.derive_key(old.text)
    return NewFact(
        text,
        old.source,
        old.scope,
        Origin(key=caller.key_id),
        kind=old.kind,
        key=old.key if has_given_key else None,
        timezone=timezone,
        consented=old.consented,
        author=old.author,
    )
