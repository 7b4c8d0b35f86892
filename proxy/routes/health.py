"""How the proxy is doing: /health for anyone, /metrics for the admin."""

import asyncio
from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, NewerFormat, StoreUnavailable
from prompt_layers.language.encoder import loading as encoder
from prompt_layers.store import purge, server_info
from prompt_layers.store.connection import DiskFull
from prompt_layers.store.worker_state import WorkerState
from proxy.auth.identity import authenticate
from proxy.routes.dependencies import errors
from proxy.services import Services
from workers import control

router = APIRouter(tags=["Operation"])

VERSION = version("memstrata")
HEALTH_SECONDS = 0.5
SCRAPE_SECONDS = 2


class Parts(BaseModel):
    proxy: Literal["ok"] = "ok"
    store: str
    """One of "ok", "down", "newer format", "disk full", or "purge failed: " and the cause."""
    worker: Literal["ok", "none", "unknown"]
    search: str
    learning: str = "ok"
    """Or, until this machine has the encoder, that summaries and guesses wait for it."""


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    """Chat is served either way."""
    version: str
    parts: Parts


@router.head("/health", include_in_schema=False)
@router.get("/health")
async def health(request: Request) -> Health:
    """200 whenever chat can be served. It needs no key, so it names no address or folder."""
    services: Services = request.app.state.services
    context, search = services.context, services.recall.state()
    if "/" in search:
        # The cause names a folder or an address.
        search = "keyword only: the embedder cannot be loaded"
    try:
        async with asyncio.timeout(HEALTH_SECONDS):
            parts = await _read_parts(context, search)
    except NewerFormat:
        parts = Parts(store="newer format", worker="unknown", search=search)
    except DiskFull:
        parts = Parts(store="disk full", worker="unknown", search=search)
    except (StoreUnavailable, TimeoutError):
        parts = Parts(store="down", worker="unknown", search=search)
    if not await asyncio.to_thread(encoder.is_downloaded):
        parts.learning = "waiting for the encoder"
    return Health(status="ok" if parts.store == parts.worker == "ok" else "degraded", version=VERSION, parts=parts)


async def _read_parts(context: MemoryContext, search: str) -> Parts:
    if await server_info.is_disk_full(context.store):
        # Workers show that they are alive by writing.
        return Parts(store="disk full", worker="unknown", search=search)
    failure = await purge.last_failure(context.store)
    workers = await WorkerState(context.store, context.clock).workers()
    return Parts(
        store=f"purge failed: {failure}" if failure else "ok", worker="ok" if workers else "none", search=search
    )


@router.get(
    "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}, **errors(401, 403, 503)}
)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    if (await authenticate(request)).authority != "admin":
        raise Forbidden("Only the admin key may read the metrics.")
    services: Services = request.app.state.services
    text = await asyncio.to_thread(services.metrics.render, await _readings(services.context))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _readings(context: MemoryContext) -> list[tuple[str, str, float]]:
    store_up = ("store_up", "1 if Redis answered this scrape.")
    try:
        async with asyncio.timeout(SCRAPE_SECONDS):
            status = await control.status(context)
            disk_full = await server_info.is_disk_full(context.store)
            purge_failure = await purge.last_failure(context.store)
    except (StoreUnavailable, TimeoutError):
        return [(*store_up, 0)]
    return [
        (*store_up, 1),
        ("store_disk_full", "1 while the store refuses writes because of its disk.", disk_full),
        ("purge_failed", "1 while deleted text cannot be purged from the store's files.", bool(purge_failure)),
        ("workers", "Workers that are alive.", status.workers),
        ("backlog_tasks", "Tasks that wait for a worker.", status.backlog),
        ("backlog_age_seconds", "How long the oldest of them has waited.", status.oldest_due_seconds),
        ("last_nightly_timestamp_seconds", "When the last nightly run began; 0 if never.", status.last_nightly or 0),
        ("worker_tokens_today", "Tokens spent on the worker model since midnight UTC.", status.tokens_today),
        ("worker_tokens_cap", "The daily cap on those tokens.", context.config.worker_daily_tokens),
    ]
