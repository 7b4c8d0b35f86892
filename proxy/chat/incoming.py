"""A chat request, read and checked: who asks, in which format, and where it goes."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from starlette.types import Receive

from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest
from prompt_layers.config import RecallMode
from prompt_layers.routing import Route, allowed_mode
from proxy.auth.identity import Identity, identity_of, owner_in_headers
from proxy.response_chains import Chain
from proxy.services import Services
from proxy.wire import codec
from proxy.wire.api import Call, model_of
from proxy.wire.classify import chat_request
from proxy.wire.codec import Json
from proxy.wire.formats import WireFormat, format_of_body
from proxy.wire.headers import Controls, RawHeaders, by_name, read_controls
from proxy.wire.markers import Markers


@dataclass(frozen=True, slots=True)
class Incoming:
    wire_format: WireFormat
    body: Json
    """As the client sent it."""
    call: Call
    request: ChatRequest
    caller: Caller | None
    route: Route
    recall: RecallMode
    chain: Chain | None
    headers: Mapping[str, str] = field(repr=False)
    bearer: str | None = field(repr=False)
    began: float
    """When its body had arrived, by `time.perf_counter`."""
    identity: Identity = field(repr=False)


async def read_incoming(services: Services, wire_format: WireFormat, raw: RawHeaders, receive: Receive) -> Incoming:
    headers = by_name(raw)
    key = wire_format.read_key(headers)
    access = await services.gate.admit(headers, key)  # so that no body is read for a stranger
    if named := owner_in_headers(access, headers):
        await services.rate_limit.admit(named)  # nor for a flood
    data = await codec.read_bytes(receive)
    began = time.perf_counter()
    body = await codec.parse_object(data)
    access = await services.gate.admit(headers, key)  # the key may have been revoked while the body came
    identity = identity_of(access, key, headers, wire_format.user_fields(body))
    if identity.caller and not named:
        await services.rate_limit.admit(identity.caller.owner)
    return await _incoming(services, wire_format, identity, headers, body, began, large=len(data) > codec.LARGE)


async def incoming_for_preview(services: Services, caller: Caller, headers: Mapping[str, str], body: Json) -> Incoming:
    identity = Identity(caller=caller, bearer=None, app=caller.owner.app)
    return await _incoming(services, format_of_body(body), identity, headers, body, time.perf_counter(), large=True)


async def _incoming(
    services: Services,
    wire_format: WireFormat,
    identity: Identity,
    headers: Mapping[str, str],
    body: Json,
    began: float,
    *,
    large: bool,
) -> Incoming:
    controls = read_controls(headers)
    route = wire_format.find_route(services.context.config, model_of(body), headers)
    body = await services.owned_ids.checked(identity, body)
    chain = None
    if wire_format.has_response_chains:
        bridged = await services.upstreams.bridges(route, wire_format)
        chain = await services.chains.resume(identity, body, bridged=bridged)
    if large:
        call, request = await asyncio.to_thread(_parse, wire_format, body, chain, controls, services.markers)
    else:
        call, request = _parse(wire_format, body, chain, controls, services.markers)
    config = services.context.config
    if (mode := allowed_mode(config, call.model, request.mode)) != request.mode:
        request = replace(request, mode=mode)
    recall = controls.recall or config.recall
    return Incoming(
        wire_format,
        body,
        call,
        request,
        identity.caller,
        route,
        recall,
        chain,
        headers,
        identity.bearer,
        began,
        identity,
    )


def _parse(
    wire_format: WireFormat, body: Json, chain: Chain | None, controls: Controls, markers: Markers
) -> tuple[Call, ChatRequest]:
    if chain is None:
        call = wire_format.parse(body, markers)
        return call, chat_request(call, controls, markers)
    call = wire_format.parse(chain.body, markers)
    if chain.conversation_id:
        controls = replace(controls, conversation_id=chain.conversation_id, resends_all=False)
    follows = chain.position if chain.previous_id and chain.conversation_id else None
    return call, replace(chat_request(call, controls, markers), resumes_at=chain.resumes_at, follows=follows)
