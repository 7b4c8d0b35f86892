"""The web page's addresses."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from prompt_layers.errors import NotFound
from proxy.routes.web import (
    deleting,
    facts,
    guesses,
    history_pages,
    importing,
    inspector,
    links,
    pasting,
    profile,
    settings,
    sign_in,
)
from proxy.routes.web.rendering import ASSETS, Renderer
from proxy.routes.web.visit import Visit, endpoint


async def _asset(request: Request) -> Response:
    """The sign-in page needs them, so they need no key. Their URLs name their version."""
    renderer: Renderer = request.app.state.renderer
    if (name := request.path_params["name"]) not in ASSETS:
        raise NotFound("There is no such file.")
    headers = {"Cache-Control": "max-age=604800", "X-Content-Type-Options": "nosniff"}
    return Response(renderer.assets[name], headers=headers, media_type=ASSETS[name])


async def _start(visit: Visit) -> Response:
    """A person starts at their profile, and an operator at the inspector."""
    if visit.access.authority == "user" and not (visit.query("request") or visit.query("conversation")):
        return await profile.show(visit)
    return await inspector.show(visit)


async def _unknown(visit: Visit) -> Response:
    raise NotFound("There is no page at this address.")


unknown_address = endpoint(_unknown, public=True)

router = APIRouter()
for _method, _path, _endpoint in (
    ("GET", "/assets/{name}", _asset),
    ("GET", "/sign-in", endpoint(sign_in.show, public=True)),
    ("POST", "/sign-in", endpoint(sign_in.sign_in, public=True)),
    ("POST", "/sign-out", endpoint(sign_in.sign_out, public=True)),
    ("GET", "/", endpoint(_start)),
    ("GET", "/memory", endpoint(profile.show)),
    ("POST", "/memory", endpoint(facts.change)),
    ("GET", "/guesses", endpoint(guesses.show)),
    ("POST", "/guesses", endpoint(guesses.decide)),
    ("GET", "/paste", endpoint(pasting.show)),
    ("POST", "/paste", endpoint(pasting.submit)),
    *history_pages.ROUTES,
    ("GET", "/delete", endpoint(profile.show)),
    ("POST", "/delete", endpoint(deleting.delete)),
    ("GET", "/settings", endpoint(settings.show)),
    ("POST", "/settings", endpoint(settings.switch)),
    ("GET", "/export", endpoint(settings.export)),
    ("POST", "/import", endpoint(importing.upload, upload=True)),
    ("GET", "/link", endpoint(links.show)),
    ("POST", "/link", endpoint(links.change)),
):
    router.add_route(_path, _endpoint, [_method], include_in_schema=False)
