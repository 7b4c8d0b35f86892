"""Anthropic, Gemini, Azure, Bedrock, Ollama and the rest, through LiteLLM, in the form of Chat Completions."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from prompt_layers.config import Config
from prompt_layers.routing import Route, load_litellm
from proxy.upstream.network import exempt_provider_hosts
from proxy.upstream.reply import JSON_TYPE, STREAM_TYPE, Stream, UpstreamError, Whole, stalled
from proxy.wire import sse
from proxy.wire.codec import Json, as_object, as_objects, dumps, loads
from proxy.wire.headers import RawHeaders

# LiteLLM takes addresses, keys and callbacks as arguments beside these, so nothing else of a body may reach it.
_ALLOWED = frozenset(
    {
        *("messages", "stream", "stream_options", "n", "stop", "seed", "max_tokens", "max_completion_tokens"),
        *("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "logit_bias"),
        *("logprobs", "top_logprobs", "response_format", "prediction", "modalities", "audio", "verbosity"),
        *("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "web_search_options"),
        *("reasoning_effort", "thinking", "service_tier", "user", "safety_identifier", "prompt_cache_key"),
    }
)
_ALLOWED_FOR_EMBEDDINGS = frozenset({"input", "dimensions", "user"})
_PASSED_BACK = ("retry-after", "x-request-id", "request-id", "x-ratelimit-", "anthropic-ratelimit-")
_PROVIDERS_MESSAGE = re.compile(r'"message":\s*("(?:[^"\\]|\\.)+")')
_MARK = {"cache_control": {"type": "ephemeral"}}
_MOST_MARKS = 4


class Providers:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._litellm: ModuleType | None = None
        self._loading = asyncio.Lock()

    async def close(self) -> None:
        if self._litellm:
            await self._litellm.close_litellm_async_clients()

    async def send(self, route: Route, body: Json) -> Whole | Stream:
        litellm = await self._load()
        arguments = _arguments(body, _ALLOWED)
        _refuse_remote_tools(arguments)
        if "claude" in route.model or route.provider == "anthropic":
            mark_for_cache(arguments)
        if not arguments.get("stream"):
            arguments.pop("stream_options", None)
        try:
            reply = await litellm.acompletion(**arguments, **route.litellm_arguments(), timeout=self._timeout())
            hidden = getattr(reply, "_hidden_params", None) or {}
            headers = _headers(hidden.get("additional_headers") or {})
            if not arguments.get("stream"):
                return Whole([JSON_TYPE, *headers], dumps(_plain(reply)))
            # Some providers are called only now, and the status must be known before ours is sent.
            first = await self._first_chunk(reply)
        except Exception as error:  # noqa: BLE001  (LiteLLM lets every kind through)
            raise self._translate(error, route) from None

        async def close(ended: bool) -> None:
            await _close(reply)

        return Stream([STREAM_TYPE, *headers], self._frames(first, reply, route), close)

    async def embed(self, route: Route, body: Json) -> Whole:
        litellm = await self._load()
        arguments = _arguments(body, _ALLOWED_FOR_EMBEDDINGS)
        try:
            reply = await litellm.aembedding(
                **arguments, **route.litellm_arguments(), timeout=self._config.idle_timeout
            )
        except Exception as error:  # noqa: BLE001
            raise self._translate(error, route) from None
        return Whole([JSON_TYPE], dumps(_plain(reply)))

    async def _load(self) -> ModuleType:
        async with self._loading:
            if not self._litellm:
                exempt_provider_hosts()
                self._litellm = await asyncio.to_thread(load_litellm)
        return self._litellm

    def _timeout(self) -> object:
        import httpx

        return httpx.Timeout(self._config.idle_timeout, connect=self._config.connect_timeout)

    async def _first_chunk(self, chunks: Any) -> Any:
        try:
            return await self._next(chunks)
        except BaseException:
            await _close(chunks)
            raise

    async def _next(self, chunks: Any) -> Any:
        async with asyncio.timeout(self._config.idle_timeout):
            return await anext(chunks, None)

    async def _frames(self, chunk: Any, chunks: Any, route: Route) -> AsyncIterator[bytes]:
        while chunk is not None:
            yield sse.frame(_plain(chunk))
            try:
                chunk = await self._next(chunks)
            except Exception as error:  # noqa: BLE001
                raise self._translate(error, route) from None
        yield sse.DONE

    def _translate(self, error: Exception, route: Route) -> UpstreamError:
        if isinstance(error, UpstreamError):
            return error
        error = getattr(error, "original_exception", None) or error
        kind = type(error).__name__
        status = getattr(error, "status_code", None)
        if isinstance(error, TimeoutError) or kind == "Timeout":
            return stalled(self._config.idle_timeout)
        message = str(getattr(error, "message", error)).partition("\nTraceback")[0].removeprefix("litellm.")
        if quoted := _PROVIDERS_MESSAGE.search(message):
            with suppress(ValueError):
                message = loads(quoted[1].encode())
        if route.key and len(route.key) > 8:
            message = message.replace(route.key, "[key]")
        if kind == "APIConnectionError" or not (isinstance(status, int) and 400 <= status < 600):
            return UpstreamError.of(502, "unreachable", f"The call to {route.provider} failed: {message}")
        theirs = getattr(error, "litellm_response_headers", None) or getattr(
            getattr(error, "response", None), "headers", {}
        )
        return UpstreamError.of(status, str(status), message, _headers(theirs))


def mark_for_cache(body: Json) -> None:
    """Anthropic caches only up to a mark: one after the layers, one after the history unless the client set any."""
    messages = as_objects(body["messages"])
    marked = [*as_objects(body.get("tools")), *messages]
    marked += [part for message in messages for part in as_objects(message.get("content"))]
    theirs = sum("cache_control" in each for each in marked)
    chosen = messages[:1] if messages and messages[0].get("role") in ("system", "developer") else []
    if not theirs and any(message.get("role") == "assistant" for message in messages):
        chosen.append(messages[-1])
    for message in chosen if theirs < _MOST_MARKS else ():
        content = message.get("content")
        if content and isinstance(content, str):
            message.update(_MARK | message)
        elif parts := as_objects(content):
            parts[-1].update(_MARK | parts[-1])


def _arguments(body: Json, names: frozenset[str]) -> Json:
    """A copy, since LiteLLM edits what it is given; and without halves of emojis, which it cannot encode."""
    allowed = {name: value for name, value in body.items() if name in names and value is not None}
    return as_object(loads(dumps(allowed, mend=True)))


def _refuse_remote_tools(arguments: Json) -> None:
    """LiteLLM would itself connect to the server that an MCP tool names."""
    if any(tool.get("type") == "mcp" for tool in as_objects(arguments.get("tools"))):
        raise UpstreamError.of(400, "unsupported", "Tools of type `mcp` are not passed to this provider.")


def _plain(reply: Any) -> Json:
    value: Json = reply.model_dump(mode="json", exclude_none=True, warnings=False)
    for choice in as_objects(value.get("choices")):
        choice.setdefault("finish_reason", None)
        as_object(choice.get("message")).setdefault("content", None)
    return value


def _headers(theirs: Mapping[str, object]) -> RawHeaders:
    named = {name.lower().removeprefix("llm_provider-"): str(value) for name, value in theirs.items()}
    return [(name.encode(), value.encode()) for name, value in named.items() if name.startswith(_PASSED_BACK)]


async def _close(chunks: Any) -> None:
    with suppress(Exception):
        await chunks.aclose()
