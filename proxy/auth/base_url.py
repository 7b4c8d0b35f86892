"""Choices in the base URL, for clients that can set no header: /m/user/ann/scope/work/mode/read/v1/..."""

from urllib.parse import unquote_to_bytes

from starlette.types import ASGIApp, Receive, Scope, Send

from proxy.auth.identity import header
from proxy.wire.headers import by_name

_CHOICES = (b"user", b"app", b"scope", b"mode", b"recall", b"timezone", b"plan")


class BaseUrlChoices:
    """Turns each pair into its `X-Memory-*` header. A header that the client sent wins, unless it counts as absent."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith("/m/"):
            parts = scope["raw_path"].split(b"/")[2:]
            headers = list(scope["headers"])
            sent = by_name(headers)
            while len(parts) > 2 and parts[0] in _CHOICES:
                name = b"x-memory-" + parts[0]
                if header(sent, name.decode()) is None:
                    headers.insert(0, (name, unquote_to_bytes(parts[1])))
                parts = parts[2:]
            raw = b"/" + b"/".join(parts)
            scope = {
                **scope,
                "headers": headers,
                "raw_path": raw,
                "path": unquote_to_bytes(raw).decode(errors="replace"),
            }
        await self._app(scope, receive, send)
