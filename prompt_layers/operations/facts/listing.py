"""Reading a user's facts."""

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, NotFound
from prompt_layers.facts.ledger import Ledger
from prompt_layers.operations.pages import Page, page_of
from prompt_layers.records import Fact


def find_fact(ledger: Ledger, caller: Caller, fact_id: str) -> Fact:
    """One that the caller may change."""
    fact = ledger.facts.get(fact_id)
    if fact is None or fact.scope not in caller.scopes:
        raise NotFound("There is no such fact.")
    caller.require_change(fact.scope)
    if fact.source == "system" and not caller.trusted:
        raise Forbidden("A system fact can be changed only with the admin's or an app's key.")
    if not caller.has_say_over(fact):
        raise Forbidden("A member may change only their own facts of a team.")
    return fact


async def read_ledger(context: MemoryContext, caller: Caller) -> Ledger:
    return Ledger(await context.store.user(caller.owner).facts(), context.clock())


async def list_facts(
    context: MemoryContext, caller: Caller, *, everything: bool = False, limit: int = 100, after: str | None = None
) -> Page[Fact]:
    return page_of(await visible_facts(context, caller, everything=everything), limit, after)


async def visible_facts(context: MemoryContext, caller: Caller, *, everything: bool = False) -> list[Fact]:
    """The scope's own first, and then the oldest. `everything` adds superseded, retired and expired ones."""
    ledger = await read_ledger(context, caller)
    facts = ledger.facts.values() if everything else ledger.active()
    return [fact for scope in caller.scopes for fact in facts if fact.scope == scope]


async def get_fact(context: MemoryContext, caller: Caller, fact_id: str) -> Fact:
    fact = (await read_ledger(context, caller)).facts.get(fact_id)
    if fact is None or fact.scope not in caller.scopes:
        raise NotFound("There is no such fact.")
    return fact
