"""Which models there are and how large their windows: as each server tells, else as LiteLLM's price table has it."""

import asyncio
import importlib.util
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from cachetools import TTLCache

from prompt_layers.errors import MemstrataError
from prompt_layers.routing import Route, is_hosted
from proxy.upstream.direct import Direct
from proxy.upstream.headers import request_headers
from proxy.upstream.reply import UpstreamError, stalled
from proxy.wire.codec import Json, as_count, as_object, as_objects, as_text, dumps, object_in

_FIRST_WAIT = 0.5
_ASK_SECONDS = 5
_FRESH_SECONDS = 60
_MODELFILE_SECONDS = 600
_MOST_MODELFILES = 1_000
_WINDOW_FIELDS = ("max_model_len", "loaded_context_length", "context_length", "context_window")


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """What a server says of its windows."""

    by_model: dict[str, int] = field(default_factory=dict)
    for_all: int | None = None
    """Only llama.cpp tells this."""
    is_ollama: bool = False

    def window(self, model: str) -> int | None:
        return self.by_model.get(model) or self.by_model.get(f"{model}:latest") or self.for_all


class _Price(msgspec.Struct):
    max_input_tokens: Any = None


class Catalogue:
    def __init__(self, direct: Direct, clock: Callable[[], float] = time.monotonic) -> None:
        self._direct = direct
        self._clock = clock
        self._table = asyncio.create_task(asyncio.to_thread(_read_price_table))
        self._infos: dict[str, ServerInfo] = {}
        self._asking: dict[str, tuple[float, asyncio.Task[None]]] = {}
        self._system_prompts: TTLCache[tuple[str, str], asyncio.Task[bool]]
        self._system_prompts = TTLCache(_MOST_MODELFILES, _MODELFILE_SECONDS, clock)

    async def close(self) -> None:
        tasks: list[asyncio.Task[Any]] = [self._table, *(task for _, task in self._asking.values())]
        tasks += self._system_prompts.values()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def window(self, route: Route) -> int | None:
        if route.provider == "ollama_chat":
            route = _direct_to_ollama(route)
            return (await self._info_of(route.url, route)).window(route.model) if route.url else None
        if route.url and not (route.anthropic or is_hosted(route.url)):
            info = await self._info_of(route.url, route)
            # Ollama's window is its own setting, whatever the model could take.
            if (window := info.window(route.model)) or info.is_ollama:
                return window
        table = self._table.result() if self._table.done() else await asyncio.shield(self._table)
        return table.get(route.model) or (table.get(route.model.partition("/")[2]) if route.provider else None)

    async def has_partial_responses(self, route: Route) -> bool:
        """llama.cpp answers to /v1/responses, but keeps none, and its events trip OpenAI's SDK."""
        if not route.url or is_hosted(route.url):
            return False
        info = await self._info_of(route.url, route)
        return info.for_all is not None

    async def has_own_system_prompt(self, route: Route) -> bool:
        """Ollama uses a Modelfile's SYSTEM only for a request without a system message. While in doubt, True."""
        if route.provider == "ollama_chat":
            route = _direct_to_ollama(route)
        elif (
            not route.url
            or route.anthropic
            or is_hosted(route.url)
            or not (await self._info_of(route.url, route)).is_ollama
        ):
            return False
        if not route.url:
            return False
        key = (route.url, route.model)
        if (task := self._system_prompts.get(key)) is None:
            task = self._system_prompts[key] = asyncio.create_task(self._ask_for_system_prompt(route))
            await asyncio.wait([task], timeout=_FIRST_WAIT)
        return task.result() if task.done() else True

    async def get(
        self, route: Route, url: str, bearer: str | None = None, client_headers: Mapping[str, str] | None = None
    ) -> Json:
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                stream = await self._direct.open("GET", url, request_headers(route, bearer, client_headers or {}))
                reply = await stream.read_whole()
        except TimeoutError:
            raise stalled(_ASK_SECONDS) from None
        return object_in(reply.body) or {}

    async def ask(self, route: Route) -> ServerInfo | None:
        """llama.cpp tells in /props, vLLM in /v1/models, and Ollama in /api/ps. None if the server is not there."""
        root = _root(route)
        urls = (route.endpoint("/models"), f"{root}/props", f"{root}/api/ps")
        models, props, running = await asyncio.gather(*(self._get_if_there(route, url) for url in urls))
        if not (models or props or running):
            return None
        by_model = {
            as_text(model.get("id") or model.get("name")): window
            for model in as_objects(models.get("data")) + as_objects(running.get("models"))
            if (window := next(filter(None, (as_count(model.get(name)) for name in _WINDOW_FIELDS)), None))
        }
        for_all = as_count(as_object(props.get("default_generation_settings")).get("n_ctx"))
        return ServerInfo(by_model, for_all or None, is_ollama="models" in running)

    async def _ask_for_system_prompt(self, route: Route) -> bool:
        url = f"{_root(route)}/api/show"
        body = dumps({"model": route.model})
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                stream = await self._direct.open("POST", url, request_headers(route, None, {}), body)
                reply = await stream.read_whole()
        except (MemstrataError, TimeoutError):
            return False
        return bool(as_object(object_in(reply.body)).get("system"))

    async def _get_if_there(self, route: Route, url: str) -> Json:
        try:
            return await self.get(route, url)
        except UpstreamError:
            return {}

    async def _info_of(self, url: str, route: Route) -> ServerInfo:
        """Only a server's first requests wait, and briefly. Later ones use what is known while it is asked anew."""
        asked_at, task = self._asking.get(url, (-math.inf, None))
        if task is None or self._clock() - asked_at > _FRESH_SECONDS:
            task = asyncio.create_task(self._learn(url, route))
            self._asking[url] = self._clock(), task
        if url not in self._infos:
            await asyncio.wait([task], timeout=_FIRST_WAIT)
            self._infos.setdefault(url, ServerInfo())
        return self._infos[url]

    async def _learn(self, url: str, route: Route) -> None:
        if info := await self.ask(route):
            # Ollama lists only the models that are loaded now.
            known = self._infos[url].by_model if info.is_ollama and url in self._infos else {}
            self._infos[url] = ServerInfo(known | info.by_model, info.for_all, info.is_ollama)


def _root(route: Route) -> str:
    return route.endpoint("").partition("?")[0].removesuffix("/v1")


def _direct_to_ollama(route: Route) -> Route:
    """The server behind LiteLLM's provider. It has no URL unless OLLAMA_API_BASE is set."""
    base = os.environ.get("OLLAMA_API_BASE", "").rstrip("/")
    return Route(route.model.partition("/")[2], url=f"{base}/v1" if base else None)


def _read_price_table() -> dict[str, int]:
    """Read as a file, since importing LiteLLM takes seconds."""
    spec = importlib.util.find_spec("litellm")
    try:
        path = Path((spec and spec.origin) or "").with_name("model_prices_and_context_window_backup.json")
        prices = msgspec.json.decode(path.read_bytes(), type=dict[str, _Price])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}
    return {name: window for name, price in prices.items() if (window := as_count(price.max_input_tokens))}
