"""The routes of the OpenAI API that memory has no part in. They go to the model's upstream, with its key."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from prompt_layers.errors import Forbidden, Invalid, NotFound, StoreUnavailable
from prompt_layers.routing import Route
from prompt_layers.store.responses import Link
from proxy.auth.identity import Identity, authenticate, header, identify_chat
from proxy.owned_ids import is_admin
from proxy.services import Services
from proxy.upstream.headers import request_headers
from proxy.upstream.reply import JSON_TYPE, Stream, UpstreamError, Whole
from proxy.upstream.router import named_for
from proxy.wire import codec, sse
from proxy.wire.api import model_of
from proxy.wire.client_connection import ClientConnection
from proxy.wire.codec import Json, as_object, as_objects, as_text, dumps, object_in
from proxy.wire.references import ids_in_output
from proxy.wire.responses.relay import is_hidden_call, restored

_FOR_ANY_KEY = ("embeddings", "audio", "images", "moderations", "completions", "rerank")
# What these hold belongs to the upstream's account, which all users share.
_FOR_THE_ADMIN = (
    "files",
    "uploads",
    "batches",
    "conversations",
    "vector_stores",
    "containers",
    "videos",
    "fine_tuning",
    "audio/voice_consents",
)
_GRANTED = re.compile(r"/v1/(?:files|conversations|vector_stores|containers|uploads/[^/]+/complete)")
_SEGMENT = r"/[\w:@-][\w.:@-]*"
_PLAIN_PATH = re.compile(f"(?:{_SEGMENT})+", re.ASCII)
_FORM_FILE_ID = re.compile(rb'; *name="?[^"\r\n]{0,100}file_id')
_FORM_MODEL = re.compile(rb'; name="model"\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n([^\r\n]{0,256})\r\n')


@dataclass(frozen=True, slots=True)
class _Forwarded:
    services: Services
    request: Request
    identity: Identity
    data: bytes
    body: Json
    """Empty unless `data` is JSON."""

    async def open(self, route: Route, path: str, data: bytes | None) -> Stream:
        if not route.url:
            raise Invalid(f"Only an OpenAI-compatible upstream serves this route, and {route.model!r} has none.")
        if not _PLAIN_PATH.fullmatch(path):
            raise NotFound("No such route.")
        headers = request_headers(route, self.identity.bearer, self.request.headers)
        if not self.body:
            headers["Content-Type"] = self.request.headers.get("content-type", "application/json")
        url = route.endpoint(path)
        query = self.request.scope["query_string"].decode("latin-1")
        url += f"{'&' if '?' in url else '?'}{query}" if query else ""
        return await self.services.upstreams.direct.open(self.request.method, url, headers, data or None)


class _Endpoint:
    def __init__(self, ask: Callable[[_Forwarded], Awaitable[Whole | Stream]]) -> None:
        self._ask = ask

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        services = scope["app"].state.services
        await authenticate(request)
        data = await codec.read_bytes(receive)
        is_json = "json" in request.headers.get("content-type", "") or data.startswith(b"{")
        body = await codec.parse_object(data) if data and is_json else {}
        identity = await identify_chat(request, body)
        if identity.caller:
            await services.rate_limit.admit(identity.caller.owner)
        forwarded = await _checked(_Forwarded(services, request, identity, data, body))
        client = ClientConnection(receive, send, [])
        last = Whole([], b"")
        try:
            async with client.until_disconnect():
                reply = await self._ask(forwarded)
                last = reply if isinstance(reply, Whole) else await _copy_stream(reply, client)
        except UpstreamError as error:
            services.metrics.upstream_error(error.cause)
            if client.started:
                return  # the connection is cut, which is how a client learns that a download is incomplete
            last = error.reply
        if not client.left:
            await client.finish(last.status, last.headers, last.body)


async def _checked(forwarded: _Forwarded) -> _Forwarded:
    """Refuses a request that names what another user has at the upstream."""
    if not is_admin(forwarded.identity) and not forwarded.body and _FORM_FILE_ID.search(forwarded.data):
        raise Forbidden("Only the admin key may name a file's id in a form. Send the file itself, or JSON.")
    body = await forwarded.services.owned_ids.checked(forwarded.identity, forwarded.body)
    return forwarded if body is forwarded.body else replace(forwarded, body=body, data=dumps(body))


def as_it_came(reply: Whole) -> Response:
    response = Response(reply.body, reply.status)
    response.raw_headers += reply.headers
    return response


async def _copy_stream(stream: Stream, client: ClientConnection) -> Whole:
    try:
        await client.start(stream.status, stream.headers)
        async for piece in stream.pieces:
            await client.write(piece)
    except UpstreamError as error:
        if b"event-stream" not in stream.content_type:
            raise
        return Whole([], b"\n\n" + sse.frame({"error": error.error()}))
    finally:
        await stream.close(False)
    return Whole([], b"")


async def _by_model(forwarded: _Forwarded) -> Whole | Stream:
    upstreams = forwarded.services.upstreams
    data = forwarded.data
    path = forwarded.request.scope["path"].removeprefix("/v1")
    if forwarded.body:
        route = upstreams.route(model_of(forwarded.body))
        if route.provider and path == "/embeddings":
            return await upstreams.providers.embed(route, forwarded.body)
        body = named_for(route, forwarded.body)
        return await forwarded.open(route, path, data if body is forwarded.body else dumps(body))
    field = _FORM_MODEL.search(data)
    route = upstreams.route(model_of({"model": field[1].decode(errors="replace")} if field else {}))
    if field:
        data = data[: field.start(1)] + route.model.encode() + data[field.end(1) :]
    return await forwarded.open(route, path, data)


async def _of_the_account(forwarded: _Forwarded) -> Whole | Stream:
    if not is_admin(forwarded.identity):
        raise Forbidden("Only the admin key may use this route, since all users share the upstream's account.")
    request = forwarded.request
    reply = await _by_model(forwarded)
    creates = request.method == "POST" and _GRANTED.fullmatch(request.scope["path"])
    if not (creates and isinstance(reply, Stream) and header(request.headers, "x-memory-user")):
        return reply
    whole = await reply.read_whole()
    await forwarded.services.owned_ids.grant(forwarded.identity, object_in(whole.body) or {})
    return whole


async def _on_a_chain(forwarded: _Forwarded) -> Whole | Stream:
    """Counting tokens and compacting may name a previous response."""
    route = forwarded.services.upstreams.route(model_of(forwarded.body))
    chain = await forwarded.services.chains.resume(forwarded.identity, forwarded.body, bridged=False)
    return await forwarded.open(
        route, forwarded.request.scope["path"].removeprefix("/v1"), dumps(named_for(route, chain.body))
    )


async def _on_a_response(forwarded: _Forwarded) -> Whole | Stream:
    services = forwarded.services
    request = forwarded.request
    response_id = request.path_params["id"]
    rest = request.path_params.get("rest")
    link = await services.chains.find(forwarded.identity, response_id)
    deleting = request.method == "DELETE" and not rest
    if link.upstream_id:
        path = f"/responses/{link.upstream_id}" + (f"/{rest}" if rest else "")
        stream = await forwarded.open(services.upstreams.route(link.model), path, forwarded.data)
        if b"event-stream" in stream.content_type:
            return replace(stream, pieces=_own_events(stream, response_id, link))
        reply = await stream.read_whole()
        if value := object_in(reply.body):
            own = _own(value, response_id, link)
            reply = replace(reply, body=dumps(own))
            # A response that ran in the background had no items when it was first answered.
            with suppress(StoreUnavailable):
                await services.owned_ids.note_reply(forwarded.identity, ids_in_output(as_objects(own.get("output"))))
    elif deleting:
        reply = Whole([JSON_TYPE], dumps({"id": response_id, "object": "response", "deleted": True}))
    else:
        raise NotFound(f"The upstream did not keep response {response_id!r}.")
    if deleting:
        await services.chains.remove(forwarded.identity, response_id)
    return reply


async def _own_events(stream: Stream, response_id: str, link: Link) -> AsyncIterator[bytes]:
    async for events in stream.events():
        for event in events:
            data = object_in(event.data or b"") or {}
            if response := as_object(data.get("response")):
                yield sse.frame(data | {"response": _own(response, response_id, link)}, as_text(data.get("type")))
            else:
                yield event.raw


def _own(value: Json, response_id: str, link: Link) -> Json:
    """A stored response, or a list of its items, without what the proxy added."""
    for name in value.keys() & {"output", "data"}:
        items = as_objects(value[name])
        ours = [item.get("call_id") for item in items if is_hidden_call(item, link.hidden_tools)]
        value = value | {name: [item for item in items if item.get("call_id", "") not in ours]}
    if value.get("id") != link.upstream_id:
        return value
    span = link.own_instructions
    instructions = as_text(value.get("instructions"))[span[0] : span[1]] if span else None
    return restored(value, {"id": response_id, "instructions": instructions}, link.hidden_tools)


_ALL_METHODS = ["GET", "POST", "DELETE"]
ROUTES = [
    *((f"/v1/responses/{name}", _Endpoint(_on_a_chain), ["POST"]) for name in ("input_tokens", "compact")),
    *((f"/v1/responses/{tail}", _Endpoint(_on_a_response), _ALL_METHODS) for tail in ("{id}", "{id}/{rest}")),
    *(
        (f"/v1/{name}{tail}", _Endpoint(_of_the_account), _ALL_METHODS)
        for name in _FOR_THE_ADMIN
        for tail in ("", "/{rest:path}")
    ),
    *(
        (f"/v1/{name}{tail}", _Endpoint(_by_model), ["GET", "POST"])
        for name in _FOR_ANY_KEY
        for tail in ("", "/{rest:path}")
    ),
]
