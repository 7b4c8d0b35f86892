"""Saving what another product had in its memory."""

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.ledger import Ledger, Saved, draft
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import intent, privacy
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Origin
from prompt_layers.store.keys import conversation_ref


async def add_past_fact(
    context: MemoryContext, caller: Caller, guard: ImportGuard, text: str, origin: Origin, said_at: float
) -> Saved | Refuse:
    """It yields to newer facts, and to deletions made since. Raises `FactRefused`."""
    user = guard.user
    is_instruction = any(
        isinstance(each, intent.Remember) and each.kind == "instruction" for each in intent.detect(text)
    )

    async def attempt() -> Saved | Refuse:
        account = await guard.account()
        if not account.switches.saved_memory:
            raise FactRefused("Saved memory is switched off for this user.")
        if await user.conversation(conversation_ref(caller.scope, origin.conversation_id or "")) is None:
            raise FactRefused("Its conversation was deleted.")
        tombstones = Tombstones.in_scope(Fingerprinter(context.store.secret), account.tombstones, caller.scope)
        if tombstones.after(said_at).covers_fact(text):
            raise FactRefused("It was forgotten after it was said.")
        fact = draft(
            text,
            source="user",
            scope=caller.scope,
            origin=origin,
            said_at=said_at,
            allow_sensitive=account.switches.allow_sensitive,
            kind="instruction" if is_instruction else "fact",
        ).fact
        if fact.source == "inferred" and not account.switches.infer:
            raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
        stored = await user.facts()
        ledger = Ledger(stored, context.clock())
        result = ledger.propose(fact, replace=True, keep_refused=True)
        change = user.change(account)
        changed = [each for each in ledger.changed if each not in stored]
        change.put_facts(changed, ledger.removed)
        if changed:
            change.invalidate_layers()
        await change.commit()
        return result

    return await retrying(attempt)
