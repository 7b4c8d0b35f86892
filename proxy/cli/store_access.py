"""A command's way to the store, whether it is the operator's own or embedded, and whether or not `serve` runs."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prompt_layers.config import Config
    from prompt_layers.context import MemoryContext
    from prompt_layers.records import Owner


@contextlib.contextmanager
def running_store(config: "Config") -> Iterator["Config"]:
    """The settings with `redis_url` set, to the embedded store if they named no other."""
    if config.redis_url:
        yield config
        return
    from proxy.server.embedded.lease import lease

    with lease(config.data_dir) as held:
        yield config.model_copy(update={"redis_url": held.url})


@contextlib.asynccontextmanager
async def open_context(config: "Config") -> AsyncIterator["MemoryContext"]:
    """Raises at the end if the command deleted something that the embedded store then cannot purge."""
    from prompt_layers.context import MemoryContext

    with running_store(config) as connected:
        context = await MemoryContext.connect(connected)
        changed: list[Owner] = []
        context.store.on_new_generation.append(changed.append)
        try:
            yield context
        finally:
            await context.close()
        if changed and not config.redis_url:
            _purge_embedded(connected)


def _purge_embedded(connected: "Config") -> None:
    from proxy.server.embedded.lease import NotPurged, folder_of
    from proxy.server.embedded.purge import purge

    try:
        purge(folder_of(connected.redis_url or ""))
    except OSError as error:
        raise NotPurged(
            f"The change was made, but deleted text is still in the store's files: {error}. "
            "`memstrata doctor store` tries again."
        ) from None
