"""Who is known."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden
from prompt_layers.language.words import fold
from prompt_layers.operations.pages import Page, check_limit
from prompt_layers.records import Account, Owner
from prompt_layers.store.directory import Entry, read_directory

_BASE_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
"""Those that Unicode does not split into a letter and an accent."""


@dataclass(frozen=True, slots=True)
class KnownUser:
    id: str
    """The user's name in the store, which `after` takes."""
    account: Account
    conversations: int
    facts: int


@dataclass(frozen=True, slots=True)
class FoundUsers:
    """One numbered page."""

    items: Sequence[KnownUser]
    total: int
    page: int
    first: int
    """The place of its first user among all, from 1."""

    @property
    def last(self) -> int:
        return self.first + len(self.items) - 1


async def find_users(
    context: MemoryContext, caller: Caller, query: str, *, limit: int = 100, after: str | None = None
) -> tuple[Page[KnownUser], int]:
    """A page of those whose id, name or e-mail hold the words of `query`, and their total. The order is fixed."""
    _require_listing(caller)
    check_limit(limit)
    if query.strip() or caller.authority != "admin":
        uids = [entry.uid for entry in await _matching(context, caller, query)]
    else:
        uids = await context.store.uids()
    rest = [uid for uid in uids if after is None or uid > after]
    return Page(await _known(context, rest[:limit]), len(rest) > limit), len(uids)


async def search_users(context: MemoryContext, caller: Caller, query: str, *, page: int, size: int) -> FoundUsers:
    """Like `find_users`, in the order of their names, or ids where they have none. A page past the end is the last."""
    _require_listing(caller)
    entries = await _matching(context, caller, query)
    entries.sort(key=lambda entry: (fold(entry.name or entry.user), entry.user, entry.app))
    page = max(min(page, math.ceil(len(entries) / size)), 1)
    start = (page - 1) * size
    shown = await _known(context, [entry.uid for entry in entries[start : start + size]])
    return FoundUsers(shown, len(entries), page, start + 1)


async def user_meant(context: MemoryContext, caller: Caller, text: str) -> Owner | None:
    """The user of the caller's app with this very id, or else its only one whose id, name or e-mail it is."""
    _require_listing(caller)
    if len(text) <= limits.ID_CHARS:
        owner = Owner(caller.owner.app, text)
        if (await context.store.user(owner).account()).created_at is not None:
            return owner
    wanted = fold(text.strip())
    entries = await _matching(context, caller, text) if wanted else []
    entries = [entry for entry in entries if entry.app == caller.owner.app]
    named = [entry for entry in entries if wanted in map(fold, (entry.user, entry.name, entry.email))]
    return Owner(named[0].app, named[0].user) if len(named) == 1 else None


def _require_listing(caller: Caller) -> None:
    if not caller.trusted:
        raise Forbidden("Only the admin's or an app's key may list users.")
    caller.require_whole_user("list users")


async def _matching(context: MemoryContext, caller: Caller, query: str) -> list[Entry]:
    """Of all apps for the admin, and else of the caller's."""
    wanted = _unaccented(query).split()
    found = []
    async for entry in read_directory(context.store, await context.store.uids()):
        is_visible = caller.authority == "admin" or entry.app == caller.owner.app
        details = _unaccented(f"{entry.user} {entry.name} {entry.email}")
        if is_visible and all(word in details for word in wanted):
            found.append(entry)
    return found


def _unaccented(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFD", fold(text)).translate(_BASE_LETTERS)
    return "".join(each for each in letters if not unicodedata.combining(each))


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
