"""Who is known."""

from dataclasses import dataclass

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.operations.pages import Page, check_limit
from prompt_layers.records import Account


@dataclass(frozen=True, slots=True)
class KnownUser:
    id: str
    """The user's name in the store, which `after` takes."""
    account: Account
    conversations: int
    facts: int


async def list_users(
    context: MemoryContext, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[KnownUser]:
    """Of all apps, in an order that is fixed but means nothing."""
    caller.require_admin("list users")
    check_limit(limit)
    uids = [uid for uid in await context.store.uids() if after is None or uid > after]
    return Page(await _known(context, uids[:limit]), len(uids) > limit)


async def all_users(context: MemoryContext, caller: Caller) -> list[KnownUser]:
    """Each page reads the whole list of names, so paging through everyone would cost its square."""
    caller.require_admin("list users")
    return await _known(context, await context.store.uids())


async def _known(context: MemoryContext, uids: list[str]) -> list[KnownUser]:
    found = await context.store.accounts(uids)
    return [KnownUser(context.store.user(account.owner).keys.uid, account, *counts) for account, *counts in found]


async def list_scopes(context: MemoryContext, caller: Caller) -> list[str]:
    """The scopes in which anything is held on the caller's user."""
    caller.require_whole_user("list scopes")
    user = context.store.user(caller.owner)
    scopes = {fact.scope for fact in await user.facts()} | {each.scope for each in await user.all_conversations()}
    return sorted(scopes - {""})
