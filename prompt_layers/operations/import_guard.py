"""Keeping a post, an import or a merge from writing after an erasure."""

from dataclasses import dataclass
from typing import Self

from prompt_layers.context import MemoryContext
from prompt_layers.errors import UserErased
from prompt_layers.records import Account, Owner
from prompt_layers.store.change import Change
from prompt_layers.store.user import UserStore


@dataclass(frozen=True, slots=True)
class ImportGuard:
    user: UserStore
    erasure: str
    started_at: float
    source: "ImportGuard | None" = None
    """For a merge: that of the user who is being copied."""

    @classmethod
    async def start(cls, context: MemoryContext, owner: Owner, source: "ImportGuard | None" = None) -> Self:
        await context.store.ready()
        user = context.store.user(owner)
        return cls(user, (await user.account()).erasure, context.clock(), source)

    async def account(self) -> Account:
        """Raises `UserErased`. A change that is based on the result fails if an erasure follows."""
        account = await self.user.account()
        if account.erasure != self.erasure:
            raise UserErased(f"The user {account.owner.user!r} was erased meanwhile, so nothing more was stored.")
        return account

    async def commit(self, change: Change) -> None:
        """Two users cannot be guarded in one write, so the source of a merge is looked at just before it."""
        if self.source:
            await self.source.account()
        await change.commit()
