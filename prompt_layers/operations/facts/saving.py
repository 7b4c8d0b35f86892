"""Saving a fact. Chat, tools, routes, imports and workers all go through `save_fact`."""

import dataclasses

from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Contradiction, FactRefused, Forbidden, Invalid
from prompt_layers.facts import conflicts
from prompt_layers.facts.conflicts import Refuse, Supersede
from prompt_layers.facts.drafting import Draft, NewFact, draft
from prompt_layers.facts.ledger import Ledger, Saved
from prompt_layers.language import privacy
from prompt_layers.operations.facts.revising import UserFacts, read_facts, revise, write_facts
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Fact, FactKind, Origin, Source
from prompt_layers.store.keys import conversation_ref

_REFUSALS = {
    "rank": "which has the higher rank of source {source!r}",
    "older": "which is newer",
    "retired": "which was retired, and can be restored",
    "conflict": "which only `replace: true` or the same `key` replaces",
}


def save_fact(facts: UserFacts, new: NewFact, *, replace: bool) -> Saved | Refuse:
    """Checks the user's switches, privacy and deletions, then settles conflicts. Raises `FactRefused`.

    Without `replace`, a stated fact that it contradicts stays: a passing remark stands beside it, and all else is
    refused.
    """
    switches = facts.account.switches
    if not switches.saved_memory:
        raise FactRefused("Saved memory is switched off for this user.")
    if new.source == "inferred" and not switches.infer:
        raise FactRefused("Inference is switched off for this user.")
    drafted = draft_fact(facts, new)
    if drafted.fact.source == "inferred" and not switches.infer:
        raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
    is_past = new.said_at is not None and new.source != "system"
    if is_past and _was_forgotten(facts, new, drafted.fact):
        raise FactRefused("It was forgotten after it was said.")
    is_passing_remark = new.source == "inferred" and new.origin.message_id is not None
    if is_passing_remark and not replace and facts.ledger.contradicts_stated(drafted.fact):
        return Saved(facts.ledger.put_beside(drafted.fact))
    result = facts.ledger.propose(drafted.fact, replace=replace or is_passing_remark, keep_refused=is_past)
    return dataclasses.replace(result, note=drafted.note) if isinstance(result, Saved) else result


def draft_fact(facts: UserFacts, new: NewFact) -> Draft:
    """The form in which it would be saved. Raises `FactRefused`."""
    return draft(new, facts.ledger.now, allow_sensitive=facts.account.switches.allow_sensitive)


def _was_forgotten(facts: UserFacts, new: NewFact, drafted: Fact) -> bool:
    tombstones = facts.tombstones(new.scope).after(drafted.confirmed_at)
    if new.origin.conversation_id:
        tombstones = tombstones.where(lambda each: not each.with_conversation)
    if new.source == "inferred" and tombstones.resembles(new.text):
        return True
    return any(tombstones.covers_fact(text) for text in {new.text, drafted.text})


def saved_or_conflict(result: Saved | Refuse) -> Fact:
    """Raises `FactConflict` for a refusal."""
    if isinstance(result, Saved):
        return result.fact
    why = _REFUSALS[result.reason].format(source=result.by.source)
    raise Contradiction(f'It contradicts {result.by.id} ("{result.by.text}"), {why}.', [result.by.text], result.reason)


def require_no_rival(ledger: Ledger, new: Fact) -> None:
    """Raises `Contradiction` if saving it would retire a fact that it contradicts, even a guess."""
    others = [fact for fact in ledger.active(new.scope) if fact.id != new.id]
    decision = conflicts.resolve(new, others, replace=True)
    if isinstance(decision, Supersede) and (rivals := conflicts.contradicted(new, decision.facts)):
        raise Contradiction(f'It contradicts "{rivals[0].text}".', [each.text for each in rivals], "conflict")


async def add_fact(
    context: MemoryContext,
    caller: Caller,
    text: str,
    *,
    source: Source = "user",
    kind: FactKind | None = None,
    key: str | None = None,
    expires_at: float | None = None,
    replace: bool = False,
    timezone: str | None = None,
    said_at: float | None = None,
    consented: bool = False,
) -> Fact:
    """For the API, the web page and the command line. Raises `FactConflict` or `FactRefused`.

    A given `key` replaces, like `replace`.
    """
    if source == "system" and not caller.trusted:
        raise Forbidden("A system fact can be written only with the admin's or an app's key.")
    if source == "inferred" and caller.owner.is_team:
        raise FactRefused("A team takes no guesses.")
    if key is not None:
        check_id("key", key)
    if expires_at is not None and expires_at <= context.clock():
        raise Invalid("expires_at lies in the past.")
    new = NewFact(text, source, caller.scope, Origin(key=caller.key_id), said_at, kind, key, expires_at, timezone)
    new = dataclasses.replace(new, author=caller.member, consented=consented)

    def edit(facts: UserFacts) -> Saved | Refuse:
        return save_fact(facts, new, replace=replace or key is not None)

    return saved_or_conflict(await revise(context, caller, edit, anew=said_at is None))


async def import_fact(context: MemoryContext, guard: ImportGuard, new: NewFact) -> Saved | Refuse:
    """For what another product had in its memory. Raises `FactRefused`."""

    async def attempt() -> Saved | Refuse:
        facts = await read_facts(context, await guard.account())
        if not new.origin.conversation_id:
            # Its time is that of a whole file, which says nothing of whether it was said again since a deletion.
            if facts.tombstones(new.scope).covers_fact(new.text):
                raise FactRefused("It was deleted here.")
        elif await guard.user.conversation(conversation_ref(new.scope, new.origin.conversation_id)) is None:
            raise FactRefused("Its conversation was deleted.")
        result = save_fact(facts, new, replace=True)
        change = guard.user.change(facts.account)
        write_facts(change, facts)
        await guard.commit(change)
        return result

    return await retrying(attempt)
