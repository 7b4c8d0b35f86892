"""The HTTP application: its routes, and its answers to errors."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from importlib.metadata import version

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from prompt_layers.config import Config
from prompt_layers.errors import MemstrataError, RateLimited
from prompt_layers.language.words import storable
from proxy import services
from proxy.auth.base_url import BaseUrlChoices
from proxy.auth.cors import KeyedCors
from proxy.routes import chat, debug, direct, health, mcp, memory, schema, teams
from proxy.routes.web import pages
from proxy.routes.web.rendering import Renderer
from proxy.wire.formats import format_of_request


def create_app(config: Config) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with services.running(config) as app.state.services:
            yield

    # FastAPI's own pages of docs load scripts from elsewhere, and would need no key.
    app = FastAPI(
        title="Memstrata",
        version=version("memstrata"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
        # A redirect would drop the choices of a base URL, and so lead to another user.
        redirect_slashes=False,
    )
    app.state.renderer = Renderer(config.template_dir)
    # Not `include_router`, whose routes take FastAPI several times as long to match.
    app.router.routes += chat.router.routes
    for routes in (health, memory, direct, teams, debug, schema, mcp, pages):
        app.include_router(routes.router)
    if config.cors_origins:
        app.add_middleware(KeyedCors, origins=config.cors_origins)
    app.add_middleware(BaseUrlChoices)
    for kind in (MemstrataError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RateLimited):
        return _error_response(request, error.status, error.code, str(error), {"Retry-After": str(error.retry_after)})
    if isinstance(error, MemstrataError):
        extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(error.status)
        return _error_response(request, error.status, error.code, str(error), extra)
    if isinstance(error, RequestValidationError):
        # A misspelt field is also a missing one, and its name says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        cause = "no such field" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        where = ".".join(str(part) for part in first["loc"])
        return _error_response(request, 400, "invalid_request", f"{where[:200]}: {cause}")
    if isinstance(error, HTTPException):
        if error.status_code in (404, 405) and _wants_a_page(request):
            return await pages.unknown_address(request)
        code = "not_found" if error.status_code == 404 else "invalid_request"
        return _error_response(
            request,
            error.status_code,
            code,
            f"{error.detail}: {request.method} {request.scope['path'][:200]}",
            error.headers,
        )
    if isinstance(error, ClientDisconnect):
        return _error_response(request, 400, "invalid_request", "The request's body broke off.")
    return _error_response(request, 500, "internal_error", "Memstrata failed on this request. Its log has the cause.")


def _wants_a_page(request: Request) -> bool:
    is_browser = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    return is_browser and not request.scope["path"].startswith("/v1/")


def _error_response(
    request: Request, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    if status == RateLimited.status:
        kind = "rate_limit_error"
    error = {"message": storable(message), "type": kind, "param": None, "code": code}
    body = format_of_request(request.scope["path"], request.headers).error_body(status, error)
    return Response(
        msgspec.json.encode(body),
        status,
        {**(headers or {}), "Cache-Control": "no-store"},
        media_type="application/json",
    )
