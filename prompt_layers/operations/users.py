"""Who is known, and joining two users into one."""

from dataclasses import dataclass, replace

import msgspec

from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.memory import tombstones
from prompt_layers.operations import forgetting, transfer
from prompt_layers.operations.core import Core, Page, check_limit, retrying
from prompt_layers.records import Account, Owner


@dataclass(frozen=True, slots=True)
class KnownUser:
    id: str
    """The user's name in the store, which `after` takes."""
    account: Account
    conversations: int
    facts: int


async def list_users(core: Core, caller: Caller, *, limit: int = 100, after: str | None = None) -> Page[KnownUser]:
    """Of all apps, in an order that is fixed but means nothing."""
    caller.require_admin("list users")
    check_limit(limit)
    uids = [uid for uid in await core.store.uids() if after is None or uid > after]
    return Page(await _known(core, uids[:limit]), len(uids) > limit)


async def all_users(core: Core, caller: Caller) -> list[KnownUser]:
    """Each page reads the whole list of names, so paging through everyone would cost its square."""
    caller.require_admin("list users")
    return await _known(core, await core.store.uids())


async def _known(core: Core, uids: list[str]) -> list[KnownUser]:
    found = await core.store.accounts(uids)
    return [KnownUser(core.store.user(account.owner).keys.uid, account, *counts) for account, *counts in found]


async def list_scopes(core: Core, caller: Caller) -> list[str]:
    """The scopes in which anything is held on the caller's user."""
    caller.require_whole_user("list scopes")
    user = core.store.user(caller.owner)
    scopes = {fact.scope for fact in await user.facts()} | {each.scope for each in await user.all_conversations()}
    return sorted(scopes - {""})


async def merge_users(core: Core, caller: Caller, source: Owner) -> tuple[int, int]:
    """Moves all of `source` to the caller's user, whose settings stay. Returns the conversations and facts moved.

    The source is erased last, so a merge that is interrupted can be run again.
    """
    caller.require_admin("merge users")
    if source == caller.owner:
        raise Invalid("A user cannot be merged into themselves.")
    giver, taker = core.store.user(source), core.store.user(caller.owner)
    given = await giver.account()
    if given.created_at is None:
        raise NotFound(f"Nothing is stored for user {source.user!r} of app {source.app!r}.")
    began = {each.ref: each.created_at for each in await taker.all_conversations()}
    for each in await giver.all_conversations():
        if abs(began.get(each.ref, each.created_at) - each.created_at) > 0.001:
            raise Invalid(f"Both users have a conversation with the id {each.id!r}. Delete one of the two first.")
    pieces = transfer.export_user(core, Caller(source))
    profile = msgspec.json.decode(await anext(pieces) + b"]}")
    facts, conversations = await transfer.restore_profile(core, caller, profile, settings=False), 0
    async for piece in pieces:
        if not piece.startswith(b"\n]"):
            document = msgspec.json.decode(piece.lstrip(b","))
            conversations += (await transfer.restore_conversation(core, caller, document)).status != "deleted"

    async def carry_deletions() -> None:
        account = await taker.account()
        change = taker.change(account)
        change.deletes()
        change.set_tombstones(tombstones.joined(given.tombstones, account.tombstones))
        change.bury(await giver.all_buried())
        for tag, as_of in (await giver.synced() | await taker.synced()).items():
            change.set_synced(tag, as_of)
        await change.commit()

    await retrying(carry_deletions)
    await forgetting.erase(core, replace(caller, owner=source))
    return conversations, facts
