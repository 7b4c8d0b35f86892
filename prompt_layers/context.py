"""The store, settings, templates and clock that an operation needs."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Self, TypeVar

from prompt_layers.config import Config
from prompt_layers.prompt.templating import Templates
from prompt_layers.prompt.tokens import Tokens
from prompt_layers.records import Owner
from prompt_layers.store.store import Store
from prompt_layers.team_cache import TeamCache

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class MemoryContext:
    config: Config
    store: Store
    templates: Templates
    clock: Callable[[], float] = time.time
    tokens: Tokens = field(default_factory=Tokens)
    on_deletion: list[Callable[[Owner], Awaitable[None]]] = field(default_factory=list)
    """Called after each deletion, for copies that live outside Redis."""
    team_cache: TeamCache = field(default_factory=TeamCache)

    @classmethod
    def create(cls, config: Config, clock: Callable[[], float] = time.time) -> Self:
        """Connects on first use, so Redis may be down."""
        return cls(config, Store(config, clock), Templates(config.template_dir), clock)

    @classmethod
    async def connect(cls, config: Config, clock: Callable[[], float] = time.time) -> Self:
        """Raises `StoreUnavailable` unless the store can be used."""
        context = cls.create(config, clock)
        try:
            await context.store.ready()
        except BaseException:
            await context.close()
            raise
        return context

    async def close(self) -> None:
        await self.store.close()
