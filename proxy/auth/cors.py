"""Lets the pages of other origins call the API with a key. Never in open mode, and never the web page."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from prompt_layers.errors import StoreUnavailable
from proxy.auth.identity import Gate

_API_PATHS = ("/v1/", "/debug/", "/mcp", "/openapi.json")
"""None of these reads a cookie."""
_EXPOSED = ("X-Memory-Request", "X-Memory-Conversation", "X-Memory-Status", "Retry-After")


class KeyedCors:
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._with_cors = CORSMiddleware(
            app, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "http" and scope["path"].startswith(_API_PATHS)
        if is_api and await _needs_key(scope["app"].state.services.gate):
            await self._with_cors(scope, receive, send)
        else:
            await self._app(scope, receive, send)


async def _needs_key(gate: Gate) -> bool:
    try:
        return not await gate.is_open()
    except StoreUnavailable:
        return True  # Raised only for a store that has had keys.
