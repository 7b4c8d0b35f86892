"""Repeating a read and a guarded write until no other write comes between them."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from prompt_layers.context import T
from prompt_layers.errors import Stale

_ATTEMPTS = 40


async def retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    """Runs a read followed by a guarded write until nothing comes between the two."""
    for number in range(_ATTEMPTS):
        try:
            return await attempt()
        except Stale:
            await asyncio.sleep(random.uniform(0, 0.003 * number))
    return await attempt()
