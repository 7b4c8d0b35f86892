"""The routes of the model API: chat in each wire format, the list of models, and those that are passed through."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from prompt_layers.routing import UnknownModel
from proxy.auth.identity import identify_chat
from proxy.chat.incoming import read_incoming
from proxy.chat.turn import run_turn
from proxy.routes import passthrough
from proxy.services import Services
from proxy.upstream.reply import UpstreamError
from proxy.wire.codec import dumps
from proxy.wire.formats import FORMATS, WireFormat


class _ChatEndpoint:
    """Plain ASGI, since a turn writes its own reply and watches for the client to leave."""

    def __init__(self, wire_format: WireFormat) -> None:
        self._wire_format = wire_format

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        services: Services = scope["app"].state.services
        incoming = await read_incoming(services, self._wire_format, scope["headers"], receive)
        await run_turn(incoming, services, receive, send)


async def _models(request: Request) -> Response:
    services: Services = request.app.state.services
    identity = await identify_chat(request, {})
    try:
        models = await services.upstreams.models(identity.bearer)
    except UpstreamError as error:
        return passthrough.as_it_came(error.reply)
    if (name := request.path_params.get("name")) is None:
        return Response(dumps({"object": "list", "data": models}), media_type="application/json")
    if not (found := next((model for model in models if model["id"] == name), None)):
        raise UnknownModel(f"No upstream lists a model {name[:100]!r}.")
    return Response(dumps(found), media_type="application/json")


router = APIRouter()
for _format in FORMATS:
    _chat = _ChatEndpoint(_format)
    router.add_route(f"/v1{_format.path}", _chat, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
for _path in ("/v1/models", "/v1/models/{name:path}"):
    router.add_route(_path, _models, ["GET"], include_in_schema=False)
for _path, _endpoint, _methods in passthrough.ROUTES:
    router.add_route(_path, _endpoint, _methods, include_in_schema=False)  # type: ignore[arg-type]
