"""Reading, adding and correcting facts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeVar

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.errors import FactConflict, FactRefused, Forbidden, Invalid, NotFound, TooLarge
from prompt_layers.history import Marker
from prompt_layers.memory import conflicts, intent, privacy
from prompt_layers.memory.conflicts import Refuse
from prompt_layers.memory.ledger import Draft, Ledger, Saved, draft, new_fact_id
from prompt_layers.memory.targets import target_for
from prompt_layers.memory.tombstones import Tombstones
from prompt_layers.memory.written_dates import WRITTEN_DATE
from prompt_layers.operations.core import Core, Page, page_of, retrying
from prompt_layers.operations.deletion import delete, sync_tag
from prompt_layers.operations.forgetting import find_fact, read_ledger
from prompt_layers.records import Account, Fact, FactKind, Origin, Owner, Source

T = TypeVar("T")


class Unset(Enum):
    UNSET = "unset"


UNSET = Unset.UNSET


async def list_facts(
    core: Core, caller: Caller, *, everything: bool = False, limit: int = 100, after: str | None = None
) -> Page[Fact]:
    """The scope's own first, and then the oldest. `everything` adds superseded, retired and expired ones."""
    ledger = await read_ledger(core, caller)
    facts = ledger.facts.values() if everything else ledger.active()
    return page_of([fact for scope in caller.scopes for fact in facts if fact.scope == scope], limit, after)


async def get_fact(core: Core, caller: Caller, fact_id: str) -> Fact:
    fact = (await read_ledger(core, caller)).facts.get(fact_id)
    if fact is None or fact.scope not in caller.scopes:
        raise NotFound("There is no such fact.")
    return fact


async def revise(
    core: Core,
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
    user = core.store.user(caller.owner)

    async def attempt() -> T:
        account = await user.account(chat=chat)
        ledger = Ledger(await user.facts(chat=chat), core.clock())
        before = {fact.id: replace(fact, origins=(), confirmed_at=0) for fact in ledger.facts.values()}
        result = edit(ledger, account)
        if dry_run:
            return result
        change = user.change(account)
        change.put_facts(ledger.changed, ledger.removed)
        # A mere repeat must not cost every running conversation its cached prefix.
        if ledger.removed or any(before.get(f.id) != replace(f, origins=(), confirmed_at=0) for f in ledger.changed):
            change.thaw()
        if anew and account.tombstones:
            tombstones = Tombstones.in_scope(Marker(core.store.secret), account.tombstones, caller.scope)
            stated = [fact.text for fact in ledger.changed if fact.status(ledger.now) == "active"]
            if lifted := {t for text in stated for t in tombstones.found_in(text) if caller.may_change(t.scope)}:
                change.set_tombstones([each for each in account.tombstones if each not in lifted])
        await change.commit(chat=chat)
        return result

    return await retrying(attempt)


async def add_fact(
    core: Core,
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
    if expires_at is not None and expires_at <= core.clock():
        raise Invalid("expires_at lies in the past.")

    def edit(ledger: Ledger, account: Account) -> Saved | Refuse:
        _require_saved_memory(account, source)
        tombstones = Tombstones.in_scope(Marker(core.store.secret), account.tombstones, caller.scope)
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

    return _saved(await revise(core, caller, edit, anew=said_at is None))


async def edit_fact(
    core: Core,
    caller: Caller,
    fact_id: str,
    *,
    text: str | None = None,
    expires_at: float | Unset | None = UNSET,
    timezone: str | None = None,
) -> Fact:
    """The fact keeps its id. Its old wording stays in the history, which takes it out of the other layers."""

    def edit(ledger: Ledger, account: Account) -> Fact:
        old = find_fact(ledger, caller, fact_id)
        if old.superseded_by is not None:
            raise FactConflict("This fact has been superseded. Edit the one that replaced it, or add it again.")
        if old.retired_at is not None:
            raise FactConflict("This fact has been retired. Restore it first.")
        source: Source = "user" if old.source == "inferred" else old.source
        new = replace(old, source=source, confirmed_at=ledger.now)
        if text is not None and text.strip() != old.text:
            drafted = _redraft(new, text, caller, account, timezone).fact
            if drafted.source != source:
                raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
            end = drafted.expires_at or _end_after_rewording(old, drafted.text, ledger.now)
            new = replace(drafted, id=old.id, created_at=old.created_at, expires_at=end)
            ledger.supersede(replace(old, id=new_fact_id()), new)
        if expires_at is not UNSET:
            new = replace(new, expires_at=expires_at)
        if new.status(ledger.now) == "expired":
            return ledger.put(new)
        saved = _saved(ledger.propose(new, replace=True))
        if saved.id != old.id:
            # It now says what another fact says already.
            ledger.supersede(old, saved)
        return saved

    return await revise(core, caller, edit)


async def confirm_fact(core: Core, caller: Caller, fact_id: str) -> Fact:
    """Makes a guess the user's own word."""
    return await edit_fact(core, caller, fact_id)


async def retire_fact(core: Core, caller: Caller, fact_id: str) -> Fact:
    """It leaves the prompt, with the sentences that state it, and stays in the history."""

    def edit(ledger: Ledger, account: Account) -> Fact:
        fact = find_fact(ledger, caller, fact_id)
        return ledger.retire(fact) if fact.status(ledger.now) == "active" else fact

    return await revise(core, caller, edit, anew=False)


async def restore_fact(core: Core, caller: Caller, fact_id: str) -> Fact:
    """Makes a retired, superseded or expired fact hold again. One that contradicts it is superseded in its turn."""

    def edit(ledger: Ledger, account: Account) -> Fact:
        fact = find_fact(ledger, caller, fact_id)
        return fact if fact.status(ledger.now) == "active" else _saved(ledger.restore(fact))

    return await revise(core, caller, edit)


def _end_after_rewording(old: Fact, text: str, now: float) -> float | None:
    """An end that came from the old wording goes with it. One that was set by itself stays, unless it is past."""
    dates = WRITTEN_DATE.findall(old.text)
    if dates and dates != WRITTEN_DATE.findall(text):
        return None
    return old.expires_at if dates or old.status(now) == "active" else None


def _redraft(old: Fact, text: str, caller: Caller, account: Account, timezone: str | None) -> Draft:
    given_key = old.key if old.source == "system" or old.key != conflicts.derive_key(old.text) else None
    return draft(
        text,
        source=old.source,
        scope=old.scope,
        origin=Origin(key=caller.key_id),
        said_at=old.confirmed_at,
        allow_sensitive=account.switches.allow_sensitive,
        kind=old.kind,
        key=given_key,
        timezone=timezone,
        consented=old.consented,
    )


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


@dataclass(frozen=True, slots=True)
class SyncRecord:
    user: str
    key: str
    text: str | None
    """None deletes."""
    as_of: float


@dataclass(frozen=True, slots=True)
class Synced:
    written: int
    deleted: int
    ignored: int


async def sync_facts(core: Core, caller: Caller, records: Sequence[SyncRecord]) -> Synced:
    """System facts for users of the caller's app. A bad record refuses the whole batch before anything is written."""
    if not caller.trusted:
        raise Forbidden("Only the admin's or an app's key may sync.")
    if len(records) > limits.SYNC_RECORDS:
        raise TooLarge(f"A sync may hold {limits.SYNC_RECORDS} records at most; this one has {len(records)}.")
    for number, record in enumerate(records):
        check_id("user", record.user)
        check_id("key", record.key)
        if record.text is not None and not 0 < len(record.text.strip()) <= limits.FACT_CHARS:
            raise FactRefused(f"Record {number}: a text must have 1 to {limits.FACT_CHARS} characters.")
    written = deleted = 0
    for record in sorted(records, key=lambda record: record.as_of):
        if await _sync(core, replace(caller, owner=Owner(caller.owner.app, record.user)), record):
            written, deleted = written + (record.text is not None), deleted + (record.text is None)
    return Synced(written, deleted, len(records) - written - deleted)


async def _sync(core: Core, caller: Caller, record: SyncRecord) -> bool:
    user, tag = core.store.user(caller.owner), sync_tag(caller.scope, record.key)

    async def attempt() -> bool:
        account = await user.account()
        ledger, last = await read_ledger(core, caller), (await user.synced()).get(tag)
        held = [fact for fact in ledger.active(caller.scope) if fact.source == "system" and fact.key == record.key]
        # At the very time of the last record, only a fact that is still there may change: a deleted one stays so.
        if last is not None and (record.as_of < last or (record.as_of == last and not held)):
            return False
        if any(fact.confirmed_at > record.as_of for fact in held):
            return False
        change = user.change(account)
        if record.text is None and held:
            await delete(core, caller, lambda _: target_for(ledger, held), dry_run=False, synced_at=record.as_of)
            return True
        if record.text is not None:
            if not account.switches.saved_memory:
                # The new value is not gathered, and the old one must not be trusted once memory is on again.
                change.put_facts(replace(f, expires_at=ledger.now) for f in held if f.text != record.text.strip())
                await change.commit()
                return False
            new = draft(
                record.text,
                source="system",
                scope=caller.scope,
                origin=Origin(key=caller.key_id),
                said_at=record.as_of,
                allow_sensitive=True,
                key=record.key,
            )
            try:
                result = ledger.propose(new.fact, replace=True)
            except FactRefused:
                return False
            if isinstance(result, Refuse):
                return False
            change.put_facts(ledger.changed, ledger.removed)
            if [fact.text for fact in held] != [result.fact.text]:
                change.thaw()
        change.set_synced(tag, record.as_of)
        await change.commit()
        return record.text is not None

    return await retrying(attempt)
