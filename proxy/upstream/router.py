"""Sends a request to its upstream (direct HTTP, LiteLLM or the echo model), and remembers what each one supports."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig, MemstrataError
from prompt_layers.routing import ECHO, Route, route_for
from proxy.loopback import is_loopback
from proxy.upstream import survey
from proxy.upstream.bridged import translate_reply
from proxy.upstream.catalogue import Catalogue
from proxy.upstream.direct import Direct
from proxy.upstream.echo import echo
from proxy.upstream.headers import request_headers
from proxy.upstream.known_steps import KnownSteps
from proxy.upstream.litellm import Providers
from proxy.upstream.quirks import Effect, effects_on, with_reasoning_content
from proxy.upstream.reply import Stream, UpstreamError, Whole
from proxy.wire.api import Call
from proxy.wire.codec import Json, dumps
from proxy.wire.formats import COMPLETIONS, ChatBridge, WireFormat

_NO_HEADERS: Mapping[str, str] = {}
_DAY = 86_400
_MOST_OBSERVATIONS = 10_000
_NO_SUCH_ROUTE = (404, 405, 501)
# Ollama and vLLM answer 400, OpenRouter 404, llama.cpp 500.
_REFUSAL_STATUSES = (400, 404, 422, 500, 501)
_ABOUT_TOOLS = re.compile(rb"tool|function", re.IGNORECASE)
_ABOUT_SIZE = re.compile(rb"context.(?:length|size|window)|too (?:long|large)", re.IGNORECASE)


class _Observations:
    """A set of models, each with a kind of request. An entry expires after a day."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._at: dict[tuple[str | None, str, str], float] = {}

    def add(self, route: Route, kind: str) -> None:
        self._at.pop((route.url, route.model, kind), None)
        self._at[route.url, route.model, kind] = self._clock()
        if len(self._at) > _MOST_OBSERVATIONS:
            del self._at[next(iter(self._at))]

    def has(self, route: Route, kind: str) -> bool:
        at = self._at.get((route.url, route.model, kind))
        return at is not None and self._clock() - at < _DAY


class Upstreams:
    def __init__(self, config: Config, clock: Callable[[], float] = time.time) -> None:
        self._config = config
        self._clock = clock
        self.providers = Providers(config)
        self.steps = KnownSteps(clock)
        self._lacks_path = _Observations(clock)
        self._serves_path = _Observations(clock)

    async def start(self) -> None:
        for url in filter(None, (self._config.upstream_url, *(row.upstream for row in self._config.models))):
            parts = urlsplit(url)
            if parts.port == self._config.port and is_loopback(parts.hostname or ""):
                raise BadConfig(
                    f"The upstream on port {parts.port} is this proxy itself. Name the model server instead."
                )
        self.direct = Direct(self._config)
        self._catalogue = Catalogue(self.direct, self._clock)

    async def close(self) -> None:
        await self._catalogue.close()
        await self.direct.close()
        await self.providers.close()

    def route(self, model: str) -> Route:
        return route_for(self._config, model)

    async def window(self, model: str) -> int | None:
        """None if it is not known."""
        with suppress(MemstrataError):
            return await self.window_of(self.route(model))
        return self._config.context_tokens

    async def window_of(self, route: Route) -> int | None:
        known = self._config.context_tokens or route.window
        return known if known or route.model == ECHO else await self._catalogue.window(route)

    async def models(
        self, bearer: str | None, wire_format: WireFormat = COMPLETIONS, client_headers: Mapping[str, str] = _NO_HEADERS
    ) -> list[Json]:
        default = wire_format.find_route(self._config, "", client_headers)
        if default.anthropic:
            return await survey.list_with_anthropic(self._config, self._catalogue, default, bearer, client_headers)
        return await survey.list_models(self._config, self._catalogue, bearer)

    async def probe(self) -> list[survey.Probe]:
        """Asks each configured upstream for its models and windows. Nothing is billed."""
        return await survey.probe(self._config, self._catalogue)

    async def quirks(self, route: Route, wire_format: WireFormat, call: Call) -> set[Effect]:
        """What is known to fail with this request."""
        as_chat = wire_format is COMPLETIONS or await self.bridges(route, wire_format)
        effects = effects_on(route, call, chat_completions=as_chat)
        if not call.instructions and await self._catalogue.has_own_system_prompt(route):
            effects.add("layers_in_user_message")
        return effects

    async def bridges(self, route: Route, wire_format: WireFormat) -> bool:
        """Whether this format's requests go to the upstream as Chat Completions."""
        if not wire_format.bridge:
            return False
        if wire_format.bridge.needed:
            return wire_format.bridge.needed(route)
        if not route.url or route.bridge_responses or self._lacks_path.has(route, wire_format.path):
            return True
        return await self._catalogue.has_partial_responses(route)

    async def send(
        self, route: Route, wire_format: WireFormat, body: Json, bearer: str | None, client_headers: Mapping[str, str]
    ) -> Whole | Stream:
        """Raises UpstreamError unless the status is 2xx."""
        headers = request_headers(route, bearer, client_headers)
        path = wire_format.path
        if not wire_format.bridge or route.anthropic:
            return await self._call(route, path, body, headers)
        if await self.bridges(route, wire_format):
            return await self._call_bridged(route, wire_format.bridge, body, headers)
        try:
            reply = await self._call(route, path, body, headers)
        except UpstreamError as error:
            # A 404 also answers an unknown model or id. Only the older API's success proves the newer one missing.
            doubtful = self._serves_path.has(route, path) or body.get("previous_response_id") or blames_tools(error)
            if error.reply.status not in _NO_SUCH_ROUTE or doubtful:
                raise
            reply = await self._call_bridged(route, wire_format.bridge, body, headers)
            self._lacks_path.add(route, path)
        else:
            self._serves_path.add(route, path)
        return reply

    async def _call_bridged(
        self, route: Route, bridge: ChatBridge, body: Json, headers: Mapping[str, str]
    ) -> Whole | Stream:
        try:
            reply = await self._call(route, COMPLETIONS.path, bridge.request(named_for(route, body)), headers)
            return translate_reply(reply, bridge.reply(body, self._clock()))
        except UpstreamError as error:
            raise UpstreamError(error.reply, error.cause, verbatim=error.verbatim and bridge.keeps_errors) from None

    async def _call(self, route: Route, path: str, body: Json, headers: Mapping[str, str]) -> Whole | Stream:
        if path == COMPLETIONS.path:
            body = with_reasoning_content(route, body)
        if route.provider:
            return await self.providers.send(route, body)
        if not route.url:
            return echo(body)
        data = dumps(named_for(route, body))
        return await self.direct.call(route.endpoint(path), headers, data, streamed=bool(body.get("stream")))


def named_for(route: Route, body: Json) -> Json:
    """The body with the model's name as the upstream knows it."""
    return body if body.get("model", "") == route.model or not route.model else body | {"model": route.model}


def is_refusal(error: UpstreamError) -> bool:
    """Whether the upstream objects to the request's form. Some servers refuse tools under an unusual status."""
    return error.reply.status in (400, 422) or blames_tools(error)


def blames_tools(error: UpstreamError) -> bool:
    """Whether the error may be a refusal of tools. The test is loose, since a retry without tools settles it."""
    said = error.reply.body[:2000]
    return error.reply.status in _REFUSAL_STATUSES and bool(_ABOUT_TOOLS.search(said)) and not _ABOUT_SIZE.search(said)
