"""What every operation works with."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

from prompt_layers import limits
from prompt_layers.config import Config
from prompt_layers.errors import Invalid, Stale
from prompt_layers.records import Owner
from prompt_layers.store.foresight import Foresight
from prompt_layers.store.store import Store
from prompt_layers.templating import Templates
from prompt_layers.tokens import Tokens

_ATTEMPTS = 40

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Core:
    config: Config
    store: Store
    templates: Templates
    clock: Callable[[], float] = time.time
    tokens: Tokens = field(default_factory=Tokens)
    foresight: Foresight = field(default_factory=Foresight)
    on_deletion: list[Callable[[Owner], Awaitable[None]]] = field(default_factory=list)
    """Called after each deletion, for copies that live outside Redis."""

    def __post_init__(self) -> None:
        self.store.on_new_generation.append(self.foresight.forget)

    @classmethod
    def create(cls, config: Config, clock: Callable[[], float] = time.time) -> Self:
        """Connects on first use, so Redis may be down."""
        return cls(config, Store(config, clock), Templates(config.template_dir), clock)

    @classmethod
    async def connect(cls, config: Config, clock: Callable[[], float] = time.time) -> Self:
        """Raises `StoreUnavailable` unless the store can be used."""
        core = cls.create(config, clock)
        try:
            await core.store.ready()
        except BaseException:
            await core.close()
            raise
        return core

    async def close(self) -> None:
        self.foresight.close()
        await self.store.close()


async def retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    """Runs a read followed by a guarded write until nothing comes between the two."""
    for number in range(_ATTEMPTS):
        try:
            return await attempt()
        except Stale:
            await asyncio.sleep(random.uniform(0, 0.003 * number))
    return await attempt()


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    has_more: bool


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Listed = TypeVar("Listed", bound=_HasId)


def check_limit(limit: int) -> None:
    if not 1 <= limit <= limits.PAGE_ITEMS:
        raise Invalid(f"limit must be between 1 and {limits.PAGE_ITEMS}.")


def page_of(items: Sequence[Listed], limit: int, after: str | None) -> Page[Listed]:
    check_limit(limit)
    start = 0
    if after is not None:
        start = next((at + 1 for at, item in enumerate(items) if item.id == after), 0)
        if not start:
            raise Invalid("after names nothing in this list.")
    return Page(items[start : start + limit], start + limit < len(items))
