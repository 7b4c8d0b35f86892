"""Reading a user's facts, changing them and writing them back. The one rule for rebuilding layers is here."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.facts.authorship import settle_authors
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Account, Fact
from prompt_layers.store.change import Change
from prompt_layers.store.team_change import TeamChange

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class UserFacts:
    """A user's facts as they were read, and the ledger in which they are changed."""

    account: Account
    stored: Mapping[str, Fact]
    ledger: Ledger
    fingerprinter: Fingerprinter

    def tombstones(self, scope: str) -> Tombstones:
        return Tombstones.in_scope(self.fingerprinter, self.account.tombstones, scope)


async def read_facts(context: MemoryContext, account: Account) -> UserFacts:
    facts = await context.store.user(account.owner).facts()
    stored = {fact.id: fact for fact in facts}
    return UserFacts(account, stored, Ledger(facts, context.clock()), Fingerprinter(context.store.secret))


def write_facts(change: Change, facts: UserFacts) -> None:
    """Adds what has changed in the ledger to `change`."""
    changed = [fact for fact in facts.ledger.changed if fact != facts.stored.get(fact.id)]
    removed = facts.ledger.removed & facts.stored.keys()
    change.put_facts(changed, removed)
    if removed or any(_alters_layers(facts.stored.get(fact.id), fact) for fact in changed):
        change.invalidate_layers()


def _alters_layers(before: Fact | None, after: Fact) -> bool:
    """Rebuilding costs each running conversation its cached prefix. A repeat, a label or a new guess can wait."""
    if before is None:
        return after.source != "inferred" or after.origins[0].message_id is None
    return before != replace(after, origins=before.origins, confirmed_at=before.confirmed_at, subject=before.subject)


async def revise(
    context: MemoryContext,
    caller: Caller,
    edit: Callable[[UserFacts], T],
    *,
    anew: bool = True,
    chat: bool = False,
    dry_run: bool = False,
    bulky: bool = False,
) -> T:
    """Applies `edit` in one write, and runs it again if another change came between.

    What is stated `anew` is no longer treated as forgotten. A `bulky` edit runs in a thread.
    """
    user = context.store.user(caller.owner)

    async def attempt() -> T:
        facts = await read_facts(context, await user.account())
        result = await asyncio.to_thread(edit, facts) if bulky else edit(facts)
        if caller.owner.is_team:
            settle_authors(facts.ledger, facts.stored, caller)
        if dry_run:
            return result
        change = user.change(facts.account)
        if isinstance(change, TeamChange) and caller.member and not caller.trusted:
            change.expect_member(caller.member)
        write_facts(change, facts)
        if anew and facts.account.tombstones:
            _lift_tombstones(change, facts, caller)
        await change.commit(chat=chat)
        return result

    return await retrying(attempt)


def _lift_tombstones(change: Change, facts: UserFacts, caller: Caller) -> None:
    tombstones = facts.tombstones(caller.scope)
    lifted = set()
    for fact in facts.ledger.changed:
        if fact.status(facts.ledger.now) == "active":
            lifted |= {each for each in tombstones.found_in(fact.text) if caller.may_change(each.scope)}
    if lifted:
        change.set_tombstones([each for each in facts.account.tombstones if each not in lifted])
