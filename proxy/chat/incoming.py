"""A chat request, read and checked: who asks, in which form, and where it goes."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from starlette.types import Receive

from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest
from prompt_layers.config import RecallMode
from prompt_layers.errors import Invalid
from prompt_layers.routing import Route
from proxy.auth.identity import Identity, identity_of
from proxy.chat.chains import Chain
from proxy.services import Services
from proxy.wire import api, codec
from proxy.wire.completions.request import Completions
from proxy.wire.headers import RawHeaders, by_name, read_controls
from proxy.wire.responses.request import Responses


@dataclass(frozen=True, slots=True)
class Incoming:
    call: api.Call
    request: ChatRequest
    caller: Caller | None
    route: Route
    recall: RecallMode
    chain: Chain | None
    headers: Mapping[str, str] = field(repr=False)
    bearer: str | None = field(repr=False)
    began: float
    """By `time.perf_counter`, once its body had arrived."""


async def read_incoming(services: Services, raw: RawHeaders, receive: Receive, path: str) -> Incoming:
    headers = by_name(raw)
    # The key is checked with the user, whom the body may name. Only a large or bad body is worth a check of its own.
    if not codec.is_announced_small(headers):
        await services.gate.admit(headers)
    data = await codec.read_bytes(receive)
    began = time.perf_counter()
    try:
        body = await codec.parse_object(data)
    except Invalid:
        await services.gate.admit(headers)
        raise
    identity = identity_of(await services.gate.admit(headers), headers, body)
    return await _incoming(services, identity, headers, body, path, began, large=len(data) > codec.LARGE)


async def incoming_for_preview(
    services: Services, caller: Caller, headers: Mapping[str, str], body: codec.Json
) -> Incoming:
    path = api.RESPONSES if "input" in body and "messages" not in body else api.CHAT
    identity = Identity(caller=caller, bearer=None, app=caller.owner.app)
    return await _incoming(services, identity, headers, body, path, time.perf_counter(), large=True)


async def _incoming(
    services: Services,
    identity: Identity,
    headers: Mapping[str, str],
    body: codec.Json,
    path: str,
    began: float,
    *,
    large: bool,
) -> Incoming:
    controls, markers = read_controls(headers), services.markers
    route = services.upstreams.route(api.model_of(body))
    chain = None
    if path == api.CHAT:
        parse: Callable[[], api.Call] = partial(Completions, body, markers)
    else:
        chain = await services.chains.resume(identity, body, bridged=await services.upstreams.bridges(route))
        parse = partial(Responses, chain.body, markers, chain.previous_id)
        if chain.conversation_id:
            controls = replace(controls, conversation_id=chain.conversation_id, resends_all=False)

    def read() -> tuple[api.Call, ChatRequest]:
        call = parse()
        request = call.inner(controls, markers, chain.resumes_at if chain else None)
        if chain and chain.previous_id and chain.conversation_id:
            request = replace(request, follows=chain.position)
        return call, request

    call, request = await asyncio.to_thread(read) if large else read()
    recall = controls.recall or services.context.config.recall
    return Incoming(call, request, identity.caller, route, recall, chain, headers, identity.bearer, began)
