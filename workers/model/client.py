"""Calls of the worker model, within the day's cap on tokens."""

import asyncio
import importlib
import logging
from typing import Any
from urllib.parse import parse_qsl

from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig, MemstrataError
from prompt_layers.routing import Route, load_litellm, route_for
from prompt_layers.store.worker_state import WorkerState
from workers.model.parsing import parse

ANSWER_SECONDS = 240
_REPLY_TOKENS = 4_000
"""Reasoning counts towards it. Without a limit, a small model that starts to repeat itself never stops."""
_USUAL_REPLY_TOKENS = 300

log = logging.getLogger(__name__)


class NoAnswer(MemstrataError):
    """The call failed, or its answer could not be read."""


class OverBudget(NoAnswer):
    """No call was made: WORKER_DAILY_TOKENS is spent."""


def estimate_tokens(prompt: str) -> int:
    """Of a call, with a usual answer."""
    return len(prompt.encode()) // 4 + _USUAL_REPLY_TOKENS


class WorkerModel:
    def __init__(self, context: MemoryContext, worker_state: WorkerState, name: str) -> None:
        self._context, self._worker_state = context, worker_state
        self._route = _route(context, name)
        self._client: Any = None
        # OpenAI's reasoning models refuse `max_tokens`, and many other servers know no other name for it.
        self._limit = "max_completion_tokens" if "api.openai.com" in (self._route.url or "") else "max_tokens"

    async def ask(self, template: str, wanted: tuple[str, ...], /, **values: object) -> dict[str, object]:
        """The answer's JSON object, which has one of the wanted keys. Raises `NoAnswer`; it never retries."""
        prompt, now = self._context.templates.render(template, **values), self._context.clock()
        # Booked before the call, so that neither parallel calls nor a worker that dies in one can pass the cap.
        booked = estimate_tokens(prompt)
        if await self._worker_state.spend(booked, now) > self._context.config.worker_daily_tokens:
            await self._worker_state.spend(-booked, now)
            raise OverBudget("The worker model's tokens for today are spent.")
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await self._complete([{"role": "user", "content": prompt}])
            answer = str(reply.choices[0].message.content or "")
            used = int(getattr(reply.usage, "total_tokens", 0) or booked + len(answer) // 4)
        except Exception as error:  # noqa: BLE001  (each provider has errors of its own, which may quote the prompt)
            status = getattr(error, "status_code", None)
            log.warning("The worker model failed", extra={"cause": type(error).__name__, "status": status})
            if status == 400 and "max_completion_tokens" in str(error):
                self._limit = "max_completion_tokens"
            if status or type(error).__name__ == "APIConnectionError":
                await self._worker_state.spend(-booked, now)
            raise NoAnswer("The worker model failed.") from None
        await self._worker_state.spend(used - booked, now)
        if (found := parse(answer, *wanted)) is None:
            log.warning("The worker model's answer could not be read", extra={"template": template})
            raise NoAnswer("The worker model's answer could not be read.")
        return found

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def _complete(self, messages: list[dict[str, str]]) -> Any:
        route = self._route
        if route.url is None:
            litellm = await asyncio.to_thread(load_litellm)
            return await litellm.acompletion(**route.litellm_arguments(), messages=messages, max_tokens=_REPLY_TOKENS)
        if self._client is None:
            openai = await asyncio.to_thread(importlib.import_module, "openai")
            base, _, query = route.url.partition("?")
            # Given no key, the client would send this server OPENAI_API_KEY. If the server is a Memstrata, the
            # header keeps these prompts out of its memory.
            self._client = self._client or openai.AsyncOpenAI(
                base_url=base,
                api_key=route.key or "none",
                default_query=dict(parse_qsl(query)),
                default_headers={"X-Memory-Mode": "off"} | ({"api-key": route.key} if route.key and query else {}),
                max_retries=0,
                timeout=ANSWER_SECONDS,
            )
        return await self._client.chat.completions.create(
            model=route.model, messages=messages, **{self._limit: _REPLY_TOKENS}
        )


def _route(context: MemoryContext, name: str) -> Route:
    try:
        route = route_for(context.config, name)
    except MemstrataError as error:
        raise BadConfig(f"Bad setting MEMSTRATA_WORKER_MODEL: {error}") from None
    if not route.url and not route.provider:
        raise BadConfig("Bad setting MEMSTRATA_WORKER_MODEL: the echo model cannot do the workers' work.")
    return route
