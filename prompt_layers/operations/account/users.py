"""Who is known."""

from dataclasses import dataclass

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden
from prompt_layers.operations.pages import Page, check_limit
from prompt_layers.records import Account
from prompt_layers.store.directory import read_directory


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


async def find_users(
    context: MemoryContext, caller: Caller, query: str, *, limit: int = 100, after: str | None = None
) -> tuple[Page[KnownUser], int]:
    """A page of those whose id, name or e-mail holds `query`, in the order of `list_users`, and their total."""
    if not caller.trusted:
        raise Forbidden("Only the admin's or an app's key may list users.")
    caller.require_whole_user("list users")
    check_limit(limit)
    wanted = query.strip().casefold()
    of_all_apps = caller.authority == "admin"
    uids = await context.store.uids()
    if wanted or not of_all_apps:
        found = []
        async for entry in read_directory(context.store, uids):
            is_visible = of_all_apps or entry.app == caller.owner.app
            if is_visible and any(wanted in text.casefold() for text in (entry.user, entry.name, entry.email)):
                found.append(entry.uid)
        uids = found
    rest = [uid for uid in uids if after is None or uid > after]
    return Page(await _known(context, rest[:limit]), len(rest) > limit), len(uids)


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
