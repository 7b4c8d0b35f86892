"""With `PURGE_JOURNAL`, the worker purges deleted text from an outside Redis's journal."""

import asyncio
import contextlib
import logging
from typing import NoReturn

from prompt_layers.config import Config
from prompt_layers.errors import StoreUnavailable
from prompt_layers.store.connection import Connection
from prompt_layers.store.embedded_url import is_embedded
from prompt_layers.store.purge import is_due, purge

PAUSE_SECONDS = 10
"""A rewrite reads the whole store, so deletions that come close together share one."""
LONGEST_PAUSE_SECONDS = 300
"""A rewrite that does not fit fills the disk for a moment, so the pause doubles after each failure."""

log = logging.getLogger(__name__)


def is_wanted(config: Config) -> bool:
    """The embedded store purges itself."""
    return config.purge_journal and not is_embedded(config.redis_url or "")


async def keep_purging(store: Connection) -> NoReturn:
    pause = PAUSE_SECONDS
    while True:
        # The dispatcher reports a Redis that does not answer.
        with contextlib.suppress(StoreUnavailable):
            failed = await is_due(store) and not await try_purge(store)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if failed else PAUSE_SECONDS
        await asyncio.sleep(pause)


async def try_purge(store: Connection) -> bool:
    """Logs a failure, and returns False for it."""
    try:
        cause = await purge(store)
    except StoreUnavailable as error:
        log.error("Deleted text may still be in Redis's files. %s", error)
        return False
    if cause:
        log.error("Deleted text is still in Redis's files: %s.", cause)
    return cause is None
