"""Getting the analyzer from asynchronous code. Importing this loads neither numpy nor the encoder."""

import asyncio
import concurrent.futures
import functools
import threading
from typing import TYPE_CHECKING

from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.language.encoder import loading

if TYPE_CHECKING:
    from prompt_layers.language.analyzer import Analyzer
    from prompt_layers.language.encoder.model import Encoder


def load_analyzer() -> "Analyzer":
    """Blocks, and may download the encoder. Raises `EmbedderUnavailable`."""
    return analyzer_of(loading.load_encoder())


@functools.cache
def analyzer_of(encoder: "Encoder") -> "Analyzer":
    """One for the process, so that all jobs share its cache of clauses."""
    from prompt_layers.language.analyzer import Analyzer

    return Analyzer(encoder)


async def analyzer() -> "Analyzer":
    """For workers, which can wait for a download. Its thread is a daemon's, so it does not hold up their exit."""
    loaded: concurrent.futures.Future[Analyzer] = concurrent.futures.Future()

    def load() -> None:
        if loaded.set_running_or_notify_cancel():
            try:
                loaded.set_result(load_analyzer())
            except Exception as error:  # noqa: BLE001 - it is raised again in the caller
                loaded.set_exception(error)

    threading.Thread(target=load, name="encoder", daemon=True).start()
    return await asyncio.wrap_future(loaded)


async def analyzer_at_hand() -> "Analyzer | None":
    """For a chat turn: None unless the encoder is on this machine already."""
    try:
        return await analyzer() if await asyncio.to_thread(loading.is_downloaded) else None
    except EmbedderUnavailable:
        return None
