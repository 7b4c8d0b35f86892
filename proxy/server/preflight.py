"""What must hold before a proxy starts to serve. A Redis that is down need not stop it: chat outlives memory."""

import logging

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig, NewerFormat, StoreUnavailable
from proxy.loopback import is_loopback

log = logging.getLogger(__name__)


async def check_start(config: Config) -> None:
    needs_stored_key = not (config.api_key or is_loopback(config.host))
    remedy = "set MEMSTRATA_API_KEY, or make one with `memstrata keys create`"
    context = MemoryContext.create(config)
    try:
        await context.store.ready(chat=not needs_stored_key)
        if needs_stored_key and not await context.store.all_keys():
            raise BadConfig(f"Listening on {config.host} needs a key: {remedy}.")
    except NewerFormat:
        raise
    except StoreUnavailable as error:
        if needs_stored_key:
            raise BadConfig(f"Listening on {config.host} needs a key, and none can be read: {error}") from None
        log.warning("Chat goes on without memory until the store can be used. %s", error)
    finally:
        await context.close()
