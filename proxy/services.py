"""What the routes work with, made once for each proxy process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from prompt_layers.config import Config
from prompt_layers.errors import NewerFormat, StoreUnavailable
from prompt_layers.memory.warmup import warm
from prompt_layers.operations.core import Core
from prompt_layers.recall.service import Recall
from proxy.chains import Chains
from proxy.identity import Gate
from proxy.metrics import Metrics
from proxy.upstream.pool import Upstreams
from proxy.wire.markers import Markers, load_markers


@dataclass(frozen=True, slots=True)
class Services:
    core: Core
    gate: Gate
    upstreams: Upstreams
    recall: Recall
    metrics: Metrics
    markers: Markers
    chains: Chains


@contextlib.asynccontextmanager
async def running(config: Config) -> AsyncIterator[Services]:
    """Redis may be down: chat is served meanwhile."""
    async with contextlib.AsyncExitStack() as stack:
        core = Core.create(config)
        stack.push_async_callback(core.close)
        markers = load_markers(config.markers_file)
        services = Services(core, Gate(core), Upstreams(config), Recall(core), Metrics(), markers, Chains(core))
        try:
            await core.store.ready(chat=True)
        except NewerFormat:
            raise
        except StoreUnavailable:
            pass
        await asyncio.to_thread(core.tokens.load)
        await asyncio.to_thread(warm)
        for part in (services.upstreams, services.recall):
            await part.start()
            stack.push_async_callback(part.close)
        yield services
