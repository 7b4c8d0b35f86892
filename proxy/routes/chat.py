"""The routes of the model API: chat in each wire format, the list of models, and those that are passed through."""

from dataclasses import replace

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from prompt_layers.routing import UnknownModel
from proxy.auth.identity import identity_of
from proxy.chat.counting import count_tokens
from proxy.chat.incoming import read_incoming
from proxy.chat.turn import run_turn
from proxy.routes import passthrough
from proxy.services import Services
from proxy.upstream.reply import UpstreamError, Whole
from proxy.wire.codec import dumps
from proxy.wire.formats import FORMATS, TokenCounting, WireFormat, format_of_request
from proxy.wire.headers import by_name


class _ChatEndpoint:
    """Plain ASGI, since a turn writes its own reply and watches for the client to leave."""

    def __init__(self, wire_format: WireFormat) -> None:
        self._wire_format = wire_format

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        services: Services = scope["app"].state.services
        incoming = await read_incoming(services, self._wire_format, scope["headers"], receive)
        await run_turn(incoming, services, receive, send)


class _CountEndpoint:
    def __init__(self, wire_format: WireFormat, counting: TokenCounting) -> None:
        self._wire_format = wire_format
        self._counting = counting

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        services: Services = scope["app"].state.services
        incoming = await read_incoming(services, self._wire_format, scope["headers"], receive)
        try:
            reply = await count_tokens(incoming, self._counting, services)
        except UpstreamError as error:
            services.metrics.upstream_error(error.cause)
            reply = error.reply if error.verbatim else _in_shape(error, self._wire_format)
        await passthrough.as_it_came(reply)(scope, receive, send)


async def _models(request: Request) -> Response:
    services: Services = request.app.state.services
    headers = by_name(request.scope["headers"])
    wire_format = format_of_request("/v1/models", headers)
    key = wire_format.read_key(headers)
    identity = identity_of(await services.gate.admit(headers, key), key, headers, {})
    try:
        models = await services.upstreams.models(identity.bearer, wire_format, headers)
    except UpstreamError as error:
        return passthrough.as_it_came(_in_shape(error, wire_format) if wire_format.own_header else error.reply)
    if (name := request.path_params.get("name")) is None:
        return Response(dumps(wire_format.model_list(models)), media_type="application/json")
    if not (found := next((model for model in models if model["id"] == name), None)):
        raise UnknownModel(f"No upstream lists a model {name[:100]!r}.")
    return Response(dumps(wire_format.model_entry(found)), media_type="application/json")


def _in_shape(error: UpstreamError, wire_format: WireFormat) -> Whole:
    return replace(error.reply, body=dumps(wire_format.error_body(error.reply.status, error.error())))


router = APIRouter()
for _format in FORMATS:
    _chat = _ChatEndpoint(_format)
    router.add_route(f"/v1{_format.path}", _chat, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
    if _format.counting:
        _count = _CountEndpoint(_format, _format.counting)
        router.add_route(f"/v1{_format.counting.path}", _count, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
for _path in ("/v1/models", "/v1/models/{name:path}"):
    router.add_route(_path, _models, ["GET"], include_in_schema=False)
for _path, _endpoint, _methods in passthrough.ROUTES:
    router.add_route(_path, _endpoint, _methods, include_in_schema=False)  # type: ignore[arg-type]
