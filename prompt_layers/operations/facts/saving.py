"""Saving a fact."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactConflict, FactRefused, Forbidden, Invalid
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.ledger import Ledger, Saved, draft
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import intent, privacy
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Fact, FactKind, Origin, Source

T = TypeVar("T")


async def revise(
    context: MemoryContext,
    caller: Caller,
    edit: Callable[[Ledger, Account], T],
    *,
    anew: bool = True,
    chat: bool = False,
    dry_run: bool = False,
) -> T:
    """Applies an explicit edit to the user's facts, which running conversations see at their next turn.

    What is stated `anew` is no longer treated as forgotten. `edit` runs again if another change came between.
    """
    user = context.store.user(caller.owner)

    async def attempt() -> T:
        account = await user.account(chat=chat)
        ledger = Ledger(await user.facts(chat=chat), context.clock())
        before = {fact.id: replace(fact, origins=(), confirmed_at=0) for fact in ledger.facts.values()}
        result = edit(ledger, account)
        if dry_run:
            return result
        change = user.change(account)
        change.put_facts(ledger.changed, ledger.removed)
        # A mere repeat must not cost every running conversation its cached prefix.
        if ledger.removed or any(before.get(f.id) != replace(f, origins=(), confirmed_at=0) for f in ledger.changed):
            change.invalidate_layers()
        if anew and account.tombstones:
            tombstones = Tombstones.in_scope(Fingerprinter(context.store.secret), account.tombstones, caller.scope)
            stated = [fact.text for fact in ledger.changed if fact.status(ledger.now) == "active"]
            if lifted := {t for text in stated for t in tombstones.found_in(text) if caller.may_change(t.scope)}:
                change.set_tombstones([each for each in account.tombstones if each not in lifted])
        await change.commit(chat=chat)
        return result

    return await retrying(attempt)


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
    origin: Origin | None = None,
    timezone: str | None = None,
    said_at: float | None = None,
) -> Fact:
    """Raises `FactConflict` or `FactRefused`. A given `key` replaces, like `replace`.

    With `said_at` it is an old statement: it yields to newer ones, and to deletions made since.
    """
    if source == "system" and not caller.trusted:
        raise Forbidden("A system fact can be written only with the admin's or an app's key.")
    if key is not None:
        check_id("key", key)
    if expires_at is not None and expires_at <= context.clock():
        raise Invalid("expires_at lies in the past.")

    def edit(ledger: Ledger, account: Account) -> Saved | Refuse:
        _require_saved_memory(account, source)
        tombstones = Tombstones.in_scope(Fingerprinter(context.store.secret), account.tombstones, caller.scope)
        if said_at is not None and tombstones.after(said_at).covers_fact(text):
            raise FactRefused("It was forgotten after it was said.")
        new = draft(
            text,
            source=source,
            scope=caller.scope,
            origin=origin or Origin(key=caller.key_id),
            said_at=ledger.now if said_at is None else said_at,
            allow_sensitive=account.switches.allow_sensitive,
            kind=kind or _kind_of(text),
            key=key,
            expires_at=expires_at,
            timezone=timezone,
        )
        if new.fact.source != source and not account.switches.infer:
            raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
        return ledger.propose(new.fact, replace=replace or key is not None, keep_refused=said_at is not None)

    return _saved(await revise(context, caller, edit, anew=said_at is None))


def _kind_of(text: str) -> FactKind:
    found = intent.detect(text[: limits.FACT_CHARS])
    return "instruction" if any(isinstance(e, intent.Remember) and e.kind == "instruction" for e in found) else "fact"


def _require_saved_memory(account: Account, source: Source) -> None:
    if not account.switches.saved_memory:
        raise FactRefused("Saved memory is switched off for this user.")
    if source == "inferred" and not account.switches.infer:
        raise FactRefused("Inference is switched off for this user.")


def _saved(result: Saved | Refuse) -> Fact:
    if isinstance(result, Saved):
        return result.fact
    why = {
        "rank": f"which has the higher rank of source {result.by.source!r}",
        "older": "which is newer",
        "retired": "which was retired, and can be restored",
        "conflict": "which only `replace: true` or the same `key` replaces",
    }[result.reason]
    replaceable = result.by.text if result.reason == "conflict" else None
    raise FactConflict(f'It contradicts {result.by.id} ("{result.by.text}"), {why}.', replaceable=replaceable)
