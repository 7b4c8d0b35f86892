"""The store, upstreams, search and metrics that the routes need, made once for each proxy process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import NewerFormat, StoreUnavailable
from prompt_layers.language.warmup import warm
from prompt_layers.search.service import SearchService
from proxy.auth.identity import Gate
from proxy.auth.rate_limit import RateLimit
from proxy.metrics import Metrics
from proxy.owned_ids import OwnedIds
from proxy.response_chains import Chains
from proxy.upstream.router import Upstreams
from proxy.wire.markers import Markers, load_markers


@dataclass(frozen=True, slots=True)
class Services:
    context: MemoryContext
    gate: Gate
    upstreams: Upstreams
    recall: SearchService
    metrics: Metrics
    markers: Markers
    chains: Chains
    owned_ids: OwnedIds
    rate_limit: RateLimit


@contextlib.asynccontextmanager
async def running(config: Config) -> AsyncIterator[Services]:
    """Redis may be down: chat is served meanwhile."""
    async with contextlib.AsyncExitStack() as stack:
        context = MemoryContext.create(config)
        stack.push_async_callback(context.close)
        markers = load_markers(config.markers_file)
        services = Services(
            context,
            Gate(context),
            Upstreams(config),
            SearchService(context),
            Metrics(),
            markers,
            Chains(context),
            OwnedIds(context),
            RateLimit(context.store, config.requests_per_minute),
        )
        stack.push_async_callback(services.rate_limit.close)
        try:
            await context.store.ready(chat=True)
        except NewerFormat:
            raise
        except StoreUnavailable:
            pass
        await asyncio.to_thread(context.tokens.load)
        await asyncio.to_thread(warm)
        for part in (services.upstreams, services.recall):
            await part.start()
            stack.push_async_callback(part.close)
        yield services
