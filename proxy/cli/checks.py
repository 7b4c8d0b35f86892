"""What `memstrata doctor` looks at. Each check yields findings, and a finding that is not good says how to mend it."""

import asyncio
import difflib
import os
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Literal

from redis.asyncio import Redis
from redis.exceptions import RedisError

from prompt_layers.caller import DEFAULT_APP, DEFAULT_USER
from prompt_layers.config import PREFIX, Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import EmbedderUnavailable
from prompt_layers.language import loading
from prompt_layers.records import Owner
from prompt_layers.routing import route_for
from prompt_layers.search.embedder import make_embedder
from prompt_layers.search.milvus_client import IndexUnavailable, MilvusServer
from prompt_layers.store import purge, server_info
from prompt_layers.store.connection import DiskFull
from prompt_layers.store.keys import uid_of
from prompt_layers.store.step_downs import recent_step_downs
from proxy.cli.output import count, day
from proxy.server import eviction
from proxy.server.embedded import disk, lease
from proxy.server.embedded import purge as embedded_purge
from proxy.upstream.router import Upstreams
from proxy.upstream.survey import Probe
from workers import control

BACKLOG_SECONDS = 300
WORKER_START_SECONDS = 3
SMALL_WINDOW = 4096
_ACCOUNTS_READ = 1_000
_FREE_SPACE = "Free space on that disk. No restart is needed."


@dataclass(frozen=True, slots=True)
class Finding:
    state: Literal["ok", "warning", "failed"]
    text: str
    remedy: str | None = None


async def settings(config: Config) -> AsyncIterator[Finding]:
    known = [PREFIX + name.upper() for name in (*Config.model_fields, "config")]
    # Kubernetes adds MEMSTRATA_PORT_… and MEMSTRATA_SERVICE_… by itself.
    added = (f"{PREFIX}PORT_", f"{PREFIX}SERVICE_")
    unknown = sorted({name for name in os.environ if name.startswith(PREFIX) and not name.startswith(added)} - {*known})
    for name in unknown:
        near = difflib.get_close_matches(name, known, 1, 0.85)
        yield Finding("warning", f"{name} is not a setting.", f"Did you mean {near[0]}?" if near else "Remove it.")
    if not unknown:
        yield Finding("ok", "All are known and valid.")


async def store(context: MemoryContext, *, embedded: bool) -> AsyncIterator[Finding]:
    nodes = await server_info.read_vitals(context.store)
    kind = (
        f"embedded in {context.config.data_dir}"
        if embedded
        else "a cluster"
        if context.store.is_cluster
        else "a server"
    )
    if nodes:
        used = sum(node.used_bytes for node in nodes)
        yield Finding("ok", f"{nodes[0].server}, {kind}, holds {disk.megabytes(used)}.")
    else:
        remedy = "Allow INFO, or see to `appendonly yes` and `maxmemory-policy noeviction` yourself."
        yield Finding("warning", "Redis denies INFO, so its settings cannot be checked.", remedy)
    for node in nodes:
        for finding in _node_findings(node):
            yield finding
    for finding in await (asyncio.to_thread(_embedded_disk, context.config) if embedded else _outside_purge(context)):
        yield finding
    try:
        await server_info.check_writes(context.store)
    except DiskFull as error:
        if not embedded or not disk.is_full(context.config.data_dir / "store"):
            yield Finding("failed", str(error), _FREE_SPACE)
    if context.config.queue_redis_url and not await _answers(context.config.queue_redis_url):
        yield Finding("failed", "The queues' Redis does not answer.", "Start it, or correct MEMSTRATA_QUEUE_REDIS_URL.")
    if context.store.is_cluster and not context.config.queue_redis_url:
        yield Finding("failed", "RQ cannot run on a cluster.", "Set MEMSTRATA_QUEUE_REDIS_URL to a single Redis.")


def _node_findings(node: server_info.StoreHealth) -> Iterator[Finding]:
    if node.major_version < 7:
        yield Finding("failed", f"{node.name} is too old.", "Use Redis 7 or later, or Valkey.")
    if node.may_evict:
        yield Finding("failed", eviction.describe(node), eviction.REMEDY)
    if node.limit_bytes and node.used_bytes > 0.9 * node.limit_bytes:
        remedy = "Raise `maxmemory`, or set MEMSTRATA_RETENTION_DAYS."
        yield Finding("warning", f"{node.name} uses over 90% of its memory.", remedy)
    if not node.journalled:
        yield Finding("warning", f"{node.name} keeps no journal, so a crash loses memory.", "Set `appendonly yes`.")
    if not node.journal_writable:
        remedy = "Free space on that disk before Redis is stopped: its last writes are only in memory."
        yield Finding("failed", f"{node.name} cannot append to its journal. Its disk may be full.", remedy)


def _embedded_disk(config: Config) -> list[Finding]:
    """It also runs a purge that is due, since no `serve` may be running to try it."""
    shown, folder = config.data_dir / "store", lease.folder_of(config.redis_url or "")
    findings = []
    if disk.is_full(shown):
        findings.append(Finding("failed", disk.describe_full(shown), _FREE_SPACE))
    free, needed = disk.free_bytes(shown), 0
    try:
        needed = embedded_purge.bytes_needed(folder)
        embedded_purge.purge(folder)
    except OSError as error:
        remedy = (
            f"A purge needs about {disk.megabytes(needed)} free on the disk of {shown}. It is tried again by itself."
        )
        findings.append(Finding("failed", f"Deleted text is still in the store's files: {error}.", remedy))
    if not findings and free < needed:
        text = f"The disk of {shown} has {disk.megabytes(free)} free, and a purge needs about {disk.megabytes(needed)}."
        findings.append(Finding("warning", text, _FREE_SPACE))
    return findings


async def _outside_purge(context: MemoryContext) -> list[Finding]:
    if context.config.purge_journal and context.store.is_cluster:
        return [Finding("failed", "The worker cannot purge a cluster.", "Unset MEMSTRATA_PURGE_JOURNAL.")]
    if cause := await purge.last_failure(context.store):
        remedy = "Read Redis's log. The worker tries again within five minutes."
        return [Finding("failed", f"Deleted text is still in Redis's files: {cause}.", remedy)]
    return []


async def worker(context: MemoryContext, *, embedded: bool) -> AsyncIterator[Finding]:
    config, deadline = context.config, time.monotonic() + WORKER_START_SECONDS
    while not (status := await control.status(context)).workers and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    waiting = f"{count(status.backlog, 'task')} waiting"
    if not status.workers:
        # On the embedded store this may only mean that `serve` is not running now.
        yield Finding(
            "warning" if embedded else "failed",
            f"None is running; {waiting}.",
            "Start `memstrata serve` or `memstrata worker`. If one runs, its log says what stops it.",
        )
    elif status.oldest_due_seconds > BACKLOG_SECONDS:
        behind = f"{waiting}, the oldest for {status.oldest_due_seconds / 60:.0f} minutes."
        yield Finding("warning", behind, "Read the workers' log, and check the queues' Redis; or add workers.")
    else:
        night = day(status.last_nightly) or "not yet"
        yield Finding("ok", f"{status.workers} running; {waiting}; last nightly run: {night}.")
    if config.worker_model:
        route_for(config, config.worker_model)
        spent = (
            f"{config.worker_model} has used {status.tokens_today:,} of today's {config.worker_daily_tokens:,} tokens."
        )
        if status.tokens_today >= config.worker_daily_tokens:
            yield Finding("warning", spent, "Raise MEMSTRATA_WORKER_DAILY_TOKENS, or wait for midnight UTC.")
        else:
            yield Finding("ok", spent)
    else:
        yield Finding(
            "ok",
            "No worker model is set, so nothing is spent.",
            "MEMSTRATA_WORKER_MODEL adds facts that need context, real summaries and a weekly tidying of the profile.",
        )


async def users(context: MemoryContext) -> AsyncIterator[Finding]:
    uids = await context.store.uids()
    sample = await context.store.accounts(uids[:_ACCOUNTS_READ])
    apps = {DEFAULT_APP, *context.config.apps, *(account.owner.app for account, _, _ in sample)}
    shared = await context.store.accounts([uid_of(Owner(app, DEFAULT_USER)) for app in apps])
    unnamed = sum(conversations for _, conversations, _ in shared)
    if unnamed:
        yield Finding(
            "warning",
            f"{count(unnamed, 'conversation')} named no user; all such requests share the memory of `{DEFAULT_USER}`.",
            "That is right for one person. For several, send X-Memory-User or give each a key; "
            "in Open WebUI set ENABLE_FORWARD_USER_INFO_HEADERS=true.",
        )
    else:
        yield Finding("ok", f"{count(len(uids), 'user')}, told apart." if uids else "None yet.")
    if context.config.api_key or context.store.had_keys:
        yield Finding("ok", "Every request needs a key.")
    else:
        yield Finding("ok", "Open mode: no key is needed, and only this machine is served.")


async def models(context: MemoryContext) -> AsyncIterator[Finding]:
    step_downs = await recent_step_downs(context.store, context.clock())
    for step_down in step_downs:
        remedy = None
        if step_down.step == "own_request":
            remedy = "If its window is small, set `window` in memstrata.toml. The upstream's log tells the cause."
        elif step_down.step == "no_tools":
            remedy = "Inline recall stands in. A local server may need a flag for tools, such as --jinja."
        yield Finding("warning", step_down.reason, remedy)
    if not step_downs:
        yield Finding("ok", "None has refused what memory adds in the last day.")


async def embedder(config: Config) -> AsyncIterator[Finding]:
    try:
        await loading.analyzer()
    except EmbedderUnavailable as error:
        remedy = "Allow one download from huggingface.co, or copy that folder from a machine that has it."
        yield Finding("failed", f"{error} Summaries and guesses wait for it.", remedy)
    if (model := make_embedder(config)) is None:
        yield Finding("ok", "None is set: search goes by keywords alone.")
        return
    try:
        vectors = await asyncio.to_thread(model.embed, ["Is this working?"])
    except EmbedderUnavailable as error:
        yield Finding(
            "failed",
            f"{error} Search goes by keywords meanwhile.",
            "Check MEMSTRATA_EMBEDDER_URL and its key."
            if config.embedder_url
            else "Allow one download from huggingface.co, or set MEMSTRATA_EMBEDDER to a model's folder or to none.",
        )
    else:
        yield Finding("ok", f"{model.name} gives vectors of {vectors.shape[1]} numbers.")


async def milvus(config: Config) -> AsyncIterator[Finding]:
    if not config.milvus_uri:
        return
    server = MilvusServer(config)
    try:
        await server.collections("")
        yield Finding("ok", "Milvus answers.")
    except IndexUnavailable:
        remedy = "Start it, or correct MEMSTRATA_MILVUS_URI and MEMSTRATA_MILVUS_TOKEN."
        yield Finding("failed", "Milvus cannot be used. Search goes by keywords meanwhile.", remedy)
    finally:
        await server.close()


async def probe_upstreams(config: Config) -> list[Probe]:
    upstreams = Upstreams(config)
    await upstreams.start()
    try:
        return await upstreams.probe()
    finally:
        await upstreams.close()


def upstream(probe: Probe) -> Finding:
    if probe.problem:
        refused = any(f"answers {status}" in probe.problem for status in (401, 403))
        remedy = "Check its key." if probe.has_key else "Set MEMSTRATA_UPSTREAM_KEY, or the row's key_variable."
        remedy = remedy if refused else "Check that it runs, and that its URL is right: most end in /v1."
        return Finding("failed", f"{probe.name}: {probe.problem}", remedy)
    if probe.asked and not probe.windows:
        return Finding("warning", f"{probe.name} lists no model.", "Check its URL: most end in /v1. Load a model.")
    if probe.asked:
        return Finding("ok", f"{probe.name} serves {count(len(probe.windows), 'model')}.")
    if probe.has_key or not probe.name.startswith("default"):
        return Finding("ok", f"{probe.name} is configured. It was not called.")
    return Finding(
        "warning",
        f"{probe.name} has no key, so it works only in open mode, with each client's own.",
        "Set OPENAI_API_KEY, or MEMSTRATA_UPSTREAM_URL for another server.",
    )


def windows(probe: Probe) -> Iterator[Finding]:
    known = {model: window for model, window in probe.windows if window}
    unknown = [model for model, window in probe.windows if not window]
    if probe.is_ollama:
        # Even a window that is set here does not reach Ollama.
        yield Finding(
            "warning",
            f"{probe.name} is Ollama, which silently cuts a prompt at its own window, often {SMALL_WINDOW:,} tokens.",
            "Start Ollama with OLLAMA_CONTEXT_LENGTH=8192 or more, and set MEMSTRATA_CONTEXT_TOKENS to the same.",
        )
    elif unknown:
        yield Finding(
            "warning",
            f"Not known for {_some(unknown)}, so long conversations are not truncated.",
            "For a chat model, set `window` in memstrata.toml's table of models, or MEMSTRATA_CONTEXT_TOKENS.",
        )
    if known:
        yield Finding("ok", f"{_some([f'{model}: {window:,} tokens' for model, window in known.items()])}.")


async def _answers(url: str) -> bool:
    try:
        async with asyncio.timeout(5), Redis.from_url(url) as redis:
            return bool(await redis.ping())
    except (RedisError, OSError):
        return False


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
