"""The calls to a Milvus server. Its errors are translated here and nowhere else."""

import asyncio
import importlib.util
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import urlsplit

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig, EmbedderUnavailable

T = TypeVar("T")
Row = dict[str, Any]

_SECONDS = 10
_CONNECT_SECONDS = 3
_REST_SECONDS = 5
"""After a failure, searches go without Milvus for this long rather than wait for it."""
_PAGE = 2_000


class IndexUnavailable(EmbedderUnavailable):
    """Milvus cannot be used. As with a missing embedder, the work is to be tried again later."""

    code = "index_unavailable"


class MilvusServer:
    def __init__(self, config: Config) -> None:
        """Connects on first use."""
        self._uri = config.milvus_uri or ""
        self._token = config.milvus_token.get_secret_value() if config.milvus_token else ""
        if urlsplit(self._uri).scheme not in ("http", "https", "tcp"):
            raise BadConfig(
                "MEMSTRATA_MILVUS_URI must be a server's URL, such as http://127.0.0.1:19530. A Milvus Lite file "
                "opens in one process only: serve it with `milvus-lite server --host 127.0.0.1 --data-dir FILE`."
            )
        if importlib.util.find_spec("pymilvus") is None:
            raise BadConfig("MEMSTRATA_MILVUS_URI is set: install Memstrata with its `milvus` extra.")
        self._client: Any = None
        self._lock = threading.Lock()
        # Calls that hang must not use up the threads that chat counts tokens in.
        self._threads = ThreadPoolExecutor(16, "milvus")
        self._failed_at = -float("inf")
        self._loaded: set[str] = set()

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._client is not None:
            await asyncio.to_thread(self._client.close)

    async def collections(self, prefix: str) -> list[str]:
        names = await self._call(lambda client: client.list_collections(timeout=_SECONDS))
        return [name for name in names if name.startswith(prefix)]

    async def upsert(self, collection: str, rows: Sequence[Row]) -> None:
        """Makes the collection if need be."""

        def write(client: Any) -> None:
            if not self._has(client, collection):
                _create(client, collection, len(rows[0]["vector"]))
            for at in range(0, len(rows), _PAGE):
                client.upsert(collection, list(rows[at : at + _PAGE]), timeout=_SECONDS)

        await self._call(write)

    async def delete(self, collection: str, where: str) -> None:
        await self._in(collection, lambda client: client.delete(collection, filter=where, timeout=_SECONDS))

    async def rows(self, collection: str, where: str, fields: list[str]) -> list[Row]:
        def read(client: Any) -> list[Row]:
            found = list(client.query(collection, where, fields, limit=_PAGE, timeout=_SECONDS))
            if len(found) < _PAGE:
                return found
            pages = client.query_iterator(collection, _PAGE, filter=where, output_fields=fields, timeout=_SECONDS)
            found = []
            while page := pages.next():
                found += page
            pages.close()
            return found

        return await self._in(collection, read) or []

    async def search(
        self, collection: str, where: str, vector: list[float] | None, terms: str, limit: int, fields: list[str]
    ) -> list[Row]:
        """By meaning and by Milvus's own BM25, fused by reciprocal rank."""

        def find(client: Any) -> list[Row]:
            from pymilvus import AnnSearchRequest, RRFRanker

            wanted = (("vector", vector, "COSINE"), ("sparse", terms, "BM25"))
            requests = [
                AnnSearchRequest([data], field, {"metric_type": metric}, limit, expr=where)
                for field, data, metric in wanted
                if data
            ]
            hits = client.hybrid_search(collection, requests, RRFRanker(), limit, fields, timeout=_SECONDS)
            return [{name: hit["entity"][name] for name in fields} for hit in hits[0]]

        return (await self._in(collection, find) or []) if vector or terms else []

    async def _in(self, collection: str, work: Callable[[Any], T]) -> T | None:
        """None if nothing was ever written to the collection."""
        return await self._call(lambda client: work(client) if self._has(client, collection) else None)

    def _has(self, client: Any, collection: str) -> bool:
        if collection not in self._loaded and client.has_collection(collection, timeout=_SECONDS):
            client.load_collection(collection, timeout=_SECONDS)
            self._loaded.add(collection)
        return collection in self._loaded

    async def _call(self, work: Callable[[Any], T]) -> T:
        if time.monotonic() - self._failed_at < _REST_SECONDS:
            raise IndexUnavailable("Milvus cannot be used")
        return await asyncio.wrap_future(self._threads.submit(self._run, work))

    def _run(self, work: Callable[[Any], T]) -> T:
        from grpc import RpcError
        from pymilvus import MilvusClient, MilvusException

        try:
            with self._lock:
                if self._client is None:
                    # It would log a traceback for every retry.
                    logging.getLogger("pymilvus").setLevel(logging.CRITICAL)
                    self._client = MilvusClient(self._uri, token=self._token, timeout=_CONNECT_SECONDS)
            return work(self._client)
        except (MilvusException, RpcError) as error:
            self._failed_at = time.monotonic()
            self._loaded.clear()
            raise IndexUnavailable("Milvus cannot be used") from error


def _create(client: Any, collection: str, width: int) -> None:
    from pymilvus import DataType, Function, FunctionType

    schema = client.create_schema()
    schema.add_field("id", DataType.VARCHAR, is_primary=True, max_length=96)
    schema.add_field("owner", DataType.VARCHAR, is_partition_key=True, max_length=32)
    for name in ("scope", "ref"):
        schema.add_field(name, DataType.VARCHAR, max_length=32)
    for name in ("turn", "passage", "mark", "at"):
        schema.add_field(name, DataType.INT64)
    analyzer = {"tokenizer": "standard"}
    schema.add_field("terms", DataType.VARCHAR, max_length=65_535, enable_analyzer=True, analyzer_params=analyzer)
    schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=width)
    schema.add_function(Function("bm25", FunctionType.BM25, ["terms"], ["sparse"]))
    indexes = client.prepare_index_params()
    indexes.add_index("vector", index_type="AUTOINDEX", metric_type="COSINE")
    indexes.add_index("sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    client.create_collection(collection, schema=schema, index_params=indexes, consistency_level="Strong", timeout=60)
