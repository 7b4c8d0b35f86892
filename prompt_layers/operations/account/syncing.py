"""System facts that an app keeps in step with its own records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused, Forbidden, TooLarge
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.ledger import draft
from prompt_layers.facts.targets import target_for
from prompt_layers.operations.facts.listing import read_ledger
from prompt_layers.operations.forgetting.deletion import delete, sync_tag
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Origin, Owner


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


async def sync_facts(context: MemoryContext, caller: Caller, records: Sequence[SyncRecord]) -> Synced:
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
        if await _sync(context, replace(caller, owner=Owner(caller.owner.app, record.user)), record):
            written, deleted = written + (record.text is not None), deleted + (record.text is None)
    return Synced(written, deleted, len(records) - written - deleted)


async def _sync(context: MemoryContext, caller: Caller, record: SyncRecord) -> bool:
    user, tag = context.store.user(caller.owner), sync_tag(caller.scope, record.key)

    async def attempt() -> bool:
        account = await user.account()
        ledger, last = await read_ledger(context, caller), (await user.synced()).get(tag)
        held = [fact for fact in ledger.active(caller.scope) if fact.source == "system" and fact.key == record.key]
        # At the very time of the last record, only a fact that is still there may change: a deleted one stays so.
        if last is not None and (record.as_of < last or (record.as_of == last and not held)):
            return False
        if any(fact.confirmed_at > record.as_of for fact in held):
            return False
        change = user.change(account)
        if record.text is None and held:
            await delete(context, caller, lambda _: target_for(ledger, held), dry_run=False, synced_at=record.as_of)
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
                change.invalidate_layers()
        change.set_synced(tag, record.as_of)
        await change.commit()
        return record.text is not None

    return await retrying(attempt)
