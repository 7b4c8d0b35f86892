"""Keeps `serve` from using a Redis that may evict keys, since the store holds the only copy of memory."""

import asyncio
import contextlib
import logging
from typing import NoReturn

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig, StoreUnavailable
from prompt_layers.store.connection import Connection
from prompt_layers.store.server_info import StoreHealth, read_vitals

CHECK_SECONDS = 60
REMEDY = "Set `maxmemory-policy noeviction`."

log = logging.getLogger(__name__)


def describe(vitals: StoreHealth) -> str:
    return f"{vitals.name} may evict Memstrata's keys: it has `maxmemory` and `maxmemory-policy {vitals.eviction}`."


async def refuse_eviction(config: Config) -> None:
    """Passes a Redis that is down, or that does not tell its settings."""
    context = MemoryContext.create(config)
    try:
        with contextlib.suppress(StoreUnavailable):
            await context.store.ready(chat=True)
            if problem := await _find_problem(context.store):
                raise BadConfig(problem)
    finally:
        await context.close()


async def watch_eviction(store: Connection) -> NoReturn:
    """Logs a Redis that was down at the start, or was changed since. Stopping now would end chat too."""
    reported = None
    while True:
        with contextlib.suppress(StoreUnavailable):
            problem = await _find_problem(store)
            if problem and problem != reported:
                log.error("%s", problem)
            reported = problem
        await asyncio.sleep(CHECK_SECONDS)


async def _find_problem(store: Connection) -> str | None:
    for vitals in await read_vitals(store):
        if vitals.may_evict:
            return f"{describe(vitals)} {REMEDY}"
    return None
