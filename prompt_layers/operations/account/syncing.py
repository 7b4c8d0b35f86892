"""System facts that an app keeps in step with its own records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactRefused, Forbidden, TooLarge
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.targets import target_for
from prompt_layers.operations.facts.revising import UserFacts, read_facts, write_facts
from prompt_layers.operations.facts.saving import save_fact
from prompt_layers.operations.forgetting.deletion import delete, sync_tag
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.teams.access import for_team
from prompt_layers.records import Fact, Origin, Owner


@dataclass(frozen=True, slots=True)
class SyncRecord:
    user: str
    """The user's id, or the team's name."""
    key: str
    text: str | None
    """None deletes."""
    as_of: float
    is_team: bool = False


@dataclass(frozen=True, slots=True)
class Synced:
    written: int
    deleted: int
    ignored: int


async def sync_facts(context: MemoryContext, caller: Caller, records: Sequence[SyncRecord]) -> Synced:
    """System facts for the app's users and teams. A bad record refuses the whole batch before anything is written."""
    if not caller.trusted:
        raise Forbidden("Only the admin's or an app's key may sync.")
    if len(records) > limits.SYNC_RECORDS:
        raise TooLarge(f"A sync may hold {limits.SYNC_RECORDS} records at most; this one has {len(records)}.")
    for number, record in enumerate(records):
        check_id("team" if record.is_team else "user", record.user)
        check_id("key", record.key)
        if record.text is not None and not 0 < len(record.text.strip()) <= limits.FACT_CHARS:
            raise FactRefused(f"Record {number}: a text must have 1 to {limits.FACT_CHARS} characters.")
    for team in {record.user for record in records if record.is_team}:
        await for_team(context, caller, team, writes=True)
    applied = []
    for record in sorted(records, key=lambda record: record.as_of):
        owner = Owner(caller.owner.app, record.user, record.is_team)
        if await _sync(context, replace(caller, owner=owner), record):
            applied.append(record)
    deleted = sum(record.text is None for record in applied)
    return Synced(len(applied) - deleted, deleted, len(records) - len(applied))


async def _sync(context: MemoryContext, caller: Caller, record: SyncRecord) -> bool:
    """False if the record was ignored."""
    user = context.store.user(caller.owner)
    tag = sync_tag(caller.scope, record.key)

    async def attempt() -> bool:
        facts = await read_facts(context, await user.account())
        ledger = facts.ledger
        held = [fact for fact in ledger.active(caller.scope) if fact.source == "system" and fact.key == record.key]
        if _is_outdated(record, held, (await user.synced()).get(tag)):
            return False
        if record.text is None and held:
            await delete(context, caller, lambda _: target_for(ledger, held), dry_run=False, synced_at=record.as_of)
            return True

        change = user.change(facts.account)
        written = record.text is not None and _put(facts, caller, record, record.text, held)
        write_facts(change, facts)
        if written or record.text is None:
            change.set_synced(tag, record.as_of)
        await change.commit()
        return written

    return await retrying(attempt)


def _is_outdated(record: SyncRecord, held: Sequence[Fact], last: float | None) -> bool:
    # At the very time of the last record, only a fact that is still there may change: a deleted one stays deleted.
    if last is not None and (record.as_of < last or (record.as_of == last and not held)):
        return True
    return any(fact.confirmed_at > record.as_of for fact in held)


def _put(facts: UserFacts, caller: Caller, record: SyncRecord, text: str, held: Sequence[Fact]) -> bool:
    if not facts.account.switches.saved_memory:
        # The new value is not saved, and the old one must not be trusted once memory is on again.
        for fact in held:
            if fact.text != text.strip():
                facts.ledger.put(replace(fact, expires_at=facts.ledger.now))
        return False
    new = NewFact(text, "system", caller.scope, Origin(key=caller.key_id), record.as_of, "fact", record.key)
    try:
        return not isinstance(save_fact(facts, new, replace=True), Refuse)
    except FactRefused:
        return False
