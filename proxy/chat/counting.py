"""Counts the tokens of a request as it would go upstream, with memory. Nothing is stored."""

import asyncio

from prompt_layers.chat import Prompt
from prompt_layers.prompt.assemble import MESSAGE_TOKENS
from prompt_layers.prompt.tokens import Tokens
from proxy.chat.incoming import Incoming
from proxy.chat.turn_memory import TurnMemory
from proxy.services import Services
from proxy.upstream.headers import request_headers
from proxy.upstream.reply import JSON_TYPE, UpstreamError, Whole
from proxy.upstream.router import named_for
from proxy.wire.codec import Json, dumps
from proxy.wire.formats import TokenCounting
from proxy.wire.markers import Markers

_REFUSED = (400, 422)


async def count_tokens(incoming: Incoming, counting: TokenCounting, services: Services) -> Whole:
    """Raises UpstreamError."""
    memory = TurnMemory(services, incoming)
    if counting.is_fragment(incoming.body, incoming.headers):
        body = incoming.call.outgoing(Prompt(), ())
    else:
        await memory.open(preview=True)
        body = incoming.call.outgoing(memory.prompt, memory.tools.definitions)

    if await services.upstreams.bridges(incoming.route, incoming.wire_format):
        count = await asyncio.to_thread(_estimate, incoming, body, services.markers, services.context.tokens)
        return Whole([JSON_TYPE], dumps({"input_tokens": count}))
    try:
        return await _ask(services, incoming, counting.path, body)
    except UpstreamError as error:
        if error.reply.status not in _REFUSED or body == incoming.body:
            raise
    return await _ask(services, incoming, counting.path, incoming.body)


async def _ask(services: Services, incoming: Incoming, path: str, body: Json) -> Whole:
    route = incoming.route
    headers = request_headers(route, incoming.bearer, incoming.headers)
    stream = await services.upstreams.direct.open("POST", route.endpoint(path), headers, dumps(named_for(route, body)))
    return await stream.read_whole()


def _estimate(incoming: Incoming, body: Json, markers: Markers, tokens: Tokens) -> int:
    """Chat Completions has no way to ask."""
    call = incoming.wire_format.parse(body, markers)
    count = tokens.count(call.instructions)
    if call.tools:
        count += tokens.count(dumps(call.tools).decode())
    for item in call.items:
        count += tokens.count(item.text) + item.extra_tokens + MESSAGE_TOKENS
    return count
