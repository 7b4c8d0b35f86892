"""The OpenAI API. The two chat routes are plain ASGI, for speed."""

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
from proxy.wire.api import CHAT, RESPONSES
from proxy.wire.codec import dumps


class _Turn:
    def __init__(self, path: str) -> None:
        self._path = path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        services: Services = scope["app"].state.services
        incoming = await read_incoming(services, scope["headers"], receive, self._path)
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


TURNS = {f"/v1{path}": _Turn(path) for path in (CHAT, RESPONSES)}

router = APIRouter()
for _path, _turn in TURNS.items():
    router.add_route(_path, _turn, ["POST"], include_in_schema=False)  # type: ignore[arg-type]
for _path in ("/v1/models", "/v1/models/{name:path}"):
    router.add_route(_path, _models, ["GET"], include_in_schema=False)
for _path, _endpoint, _methods in passthrough.ROUTES:
    router.add_route(_path, _endpoint, _methods, include_in_schema=False)  # type: ignore[arg-type]
