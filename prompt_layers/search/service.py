"""Search as one process holds it: an embedder, an index, and the upkeep of both.

What needs numpy is imported where it is used, so that serving chat does not wait for it.
"""

import asyncio
import contextlib
import importlib
import logging
import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig, EmbedderUnavailable, StoreUnavailable
from prompt_layers.language.search_rules import language
from prompt_layers.records import Account, Fact, Owner
from prompt_layers.search.embedder import Embedder, make_embedder
from prompt_layers.search.milvus_client import IndexUnavailable, MilvusServer
from prompt_layers.search.query import Filter, Match, Meaning, Query
from prompt_layers.search.turn_range import INDEX_FORMAT

if TYPE_CHECKING:
    from prompt_layers.search.fact_vectors import FactVectors
    from prompt_layers.search.local import LocalIndex
    from prompt_layers.search.milvus import MilvusIndex
    from prompt_layers.search.segment import Part

log = logging.getLogger(__name__)

RETRY_SECONDS = (2, 5, 15, 30, 60)
SWEEP_SECONDS = 15
_FIRST_LOAD_SECONDS = 3
"""How long a search waits for a model that may only need reading from disk."""
_QUERY_SECONDS = 5
_MOST_THREADS = 8


class SearchService:
    def __init__(self, context: MemoryContext) -> None:
        """Loads nothing. Raises `BadConfig`."""
        self.context, config = context, context.config
        self.embedder = make_embedder(config)
        if config.milvus_uri and self.embedder is None:
            raise BadConfig("MEMSTRATA_MILVUS_URI needs an embedder, but MEMSTRATA_EMBEDDER is none.")
        self._server = MilvusServer(config) if config.milvus_uri else None
        self.index_name: str | None = None
        """What `Conversation.embedder` is when its index entries are usable."""
        if self.embedder:
            self.index_name = f"{'milvus:' if self._server else ''}{self.embedder.name}/{INDEX_FORMAT}"
        self._facts: FactVectors | None = None
        self._local: LocalIndex | None = None
        self._milvus: MilvusIndex | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._tried = asyncio.Event()
        # An embeddings server that hangs must not use up the threads that chat counts tokens in.
        # A local model must leave a core to the event loop, or a burst of openings would slow every turn.
        spare_cores = max((os.cpu_count() or 1) - 1, 1)
        threads = _MOST_THREADS if config.embedder_url else min(spare_cores, _MOST_THREADS)
        self._query_threads = ThreadPoolExecutor(threads, "queries")
        self._fact_threads = ThreadPoolExecutor(threads, "facts")
        self._embedder_down = self._milvus_down = False

    async def start(self) -> None:
        if self._tasks:
            return
        self._tasks.append(asyncio.create_task(self._keep_loading()))
        if self._server:
            self.context.on_deletion.append(self._purge_or_leave)
            self._tasks.append(asyncio.create_task(self._keep_sweeping()))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for threads in (self._query_threads, self._fact_threads):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._server:
            with contextlib.suppress(ValueError):
                self.context.on_deletion.remove(self._purge_or_leave)
            await self._server.close()

    def state(self) -> str:
        """For /health, which anyone may read: the log has the cause."""
        if self.embedder is None:
            return "keyword only: no embedder is set"
        if self._embedder_down or self._milvus_down:
            return f"keyword only: {'the embedder' if self._embedder_down else 'Milvus'} is unavailable"
        return "ok" if self.embedder.ready else "keyword only: the embedder is loading"

    async def find(
        self, account: Account, query: Query, meaning: Meaning | None, only: Filter, limit: int
    ) -> list[Match]:
        """By keyword alone without a `meaning`, or while Milvus cannot be used."""
        parts = await self.parts(account, query, meaning, only, limit)
        return await self.rank(parts, query, meaning, only, limit)

    @property
    def uses_milvus(self) -> bool:
        return self._server is not None

    async def parts(
        self, account: Account, query: Query, meaning: Meaning | None, only: Filter, limit: int
    ) -> "Sequence[Part]":
        """The messages to rank: those that Milvus proposes, or else all of the user's."""
        await self._prepare()
        parts = None
        if self._milvus:
            try:
                parts = await self._milvus.parts(self.context.store.user(account.owner), query, meaning, only, limit)
                self._milvus_down = False
            except IndexUnavailable:
                self._milvus_down = True
        return await self.local_parts(account) if parts is None else parts

    async def local_parts(self, account: Account, as_of: float = math.inf) -> "Sequence[Part]":
        """All of the user's messages. Those that were stored after the time `as_of` may be missing."""
        await self._prepare()
        assert self._local
        return await self._local.parts(self.context.store.user(account.owner), account, as_of)

    async def rank(
        self, parts: "Sequence[Part]", query: Query, meaning: Meaning | None, only: Filter, limit: int
    ) -> list[Match]:
        from prompt_layers.search.ranking import rank

        return await asyncio.to_thread(rank, parts, query, meaning, only, limit)

    async def index(self, owner: Owner, ref: str, *, rebuild: bool = False) -> bool:
        """Embeds some of a conversation's turns; True if more may be left. Raises `Stale` or `EmbedderUnavailable`."""
        if self.embedder is None or self.index_name is None:
            return False
        await self._prepare()
        from prompt_layers.search.indexing import embedded, next_range

        user = self.context.store.user(owner)
        change, conversation = user.change(await user.account()), await user.conversation(ref)
        if conversation is None:
            return False
        afresh = rebuild or conversation.embedder != self.index_name
        turn_range = await next_range(user, conversation, afresh=afresh)
        if turn_range is None or not turn_range.turns:
            return False
        turn_range = await embedded(self.embedder, turn_range)
        async with (
            self._milvus.writing(user, turn_range) if self._milvus else contextlib.nullcontext(turn_range) as kept
        ):
            change.put_vectors(conversation, kept.start, kept.entries, self.index_name, afresh=afresh)
            await change.commit()
        return turn_range.start + len(turn_range.turns) < conversation.turns or bool(
            conversation.archived and turn_range.start
        )

    async def purge(self, owner: Owner) -> None:
        """Takes what the user has deleted out of Milvus."""
        if self._server:
            await self._prepare()
            assert self._milvus
            await self._milvus.purge(self.context.store.user(owner).keys.uid)

    async def fact_closeness(self, owner: Owner, facts: Sequence[Fact], meaning: Meaning) -> dict[str, float]:
        """By id; empty while the embedder is down."""
        await self._prepare()
        assert self._facts
        try:
            return await asyncio.wrap_future(self._fact_threads.submit(self._facts.closeness, owner, facts, meaning))
        except EmbedderUnavailable:
            return {}

    async def _prepare(self) -> None:
        if self._local:
            return
        for name in ("local", "ranking", "indexing", "milvus", "fact_vectors"):
            await asyncio.to_thread(importlib.import_module, f"prompt_layers.search.{name}")
        from prompt_layers.search.fact_vectors import FactVectors
        from prompt_layers.search.local import LocalIndex
        from prompt_layers.search.milvus import MilvusIndex

        await asyncio.to_thread(language)
        if not self._local:
            self._local = LocalIndex(self.index_name, self.context.config.search_cache_mb << 20, self.context.clock)
            self._facts = FactVectors(self.embedder) if self.embedder else None
            if self._server and self.index_name:
                self._milvus = MilvusIndex(self._server, self.context, self.index_name)

    async def meaning(self, query: Query) -> Meaning | None:
        """None while the embedder cannot be used."""
        embedder = self.embedder
        if embedder is None or not query.text:
            return None
        if not embedder.ready and not self._tried.is_set():
            await self.start()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._tried.wait(), _FIRST_LOAD_SECONDS)
            self._tried.set()
        if not embedder.ready or not embedder.understands(query.text):
            return None
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                rows = await asyncio.wrap_future(self._query_threads.submit(embedder.embed, [query.text]))
        except (EmbedderUnavailable, TimeoutError):
            self._embedder_down = True
            return None
        self._embedder_down = False
        return Meaning(rows[0], embedder.floor)

    async def _keep_loading(self) -> None:
        await self._prepare()
        failures = 0
        while self.embedder and not self.embedder.ready:
            fault = await _load(self.embedder)
            if fault and not failures:
                log.warning("Search uses keywords only until the embedder loads: %s", fault)
            self._embedder_down = bool(fault)
            self._tried.set()
            if fault:
                await asyncio.sleep(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])
                failures += 1
        self._embedder_down = False

    async def _keep_sweeping(self) -> None:
        """Finishes the deletions that met a Milvus that was down, or came from a process that does not know it."""
        await self._prepare()
        assert self._milvus and self._server
        while True:
            try:
                await self._server.collections("")
                await self._milvus.purge()
                self._milvus_down = False
            except IndexUnavailable:
                self._milvus_down = True
            except StoreUnavailable:
                pass
            await asyncio.sleep(SWEEP_SECONDS)

    async def _purge_or_leave(self, owner: Owner) -> None:
        # The deletion itself stands: no hit is shown that Redis lacks, and the sweep comes back to this one.
        with contextlib.suppress(IndexUnavailable, StoreUnavailable):
            await self.purge(owner)


async def _load(embedder: Embedder) -> str:
    """Why it failed, or "". The thread is a daemon's, so that a download does not hold up the process's exit."""
    faults: list[str] = ["The embedder failed to load"]

    def load() -> None:
        try:
            embedder.load()
            faults.append("")
        except EmbedderUnavailable as error:
            faults.append(str(error))

    thread = threading.Thread(target=load, name="embedder", daemon=True)
    thread.start()
    while thread.is_alive():
        await asyncio.sleep(0.05)
    return faults[-1]
