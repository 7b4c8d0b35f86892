"""Which headers go to a direct upstream, and which of its own go back to the client."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from prompt_layers.routing import Route
from proxy.wire.headers import RawHeaders

_DEFAULTS = {
    "Content-Type": "application/json",
    "Accept-Encoding": "identity",  # a compressor may hold a stream's events back
    "User-Agent": "memstrata",
}
_FORWARDED = ("openai-beta", "anthropic-beta", "http-referer", "x-title", "x-client-request-id", "traceparent")
_FORWARDED_WITH_CLIENT_KEY = ("openai-organization", "openai-project")
_ANTHROPIC_VERSION = "2023-06-01"
_ANTHROPIC_CREDENTIALS = ("x-api-key", "authorization", "x-app", "anthropic-workspace-id", "anthropic-user-profile-id")
# These describe one hop, or the upstream's own site.
_NOT_PASSED_BACK = (
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"proxy-"),
    *(b"content-length", b"content-encoding", b"date", b"server", b"set-cookie", b"alt-svc"),
    *(b"strict-transport-security", b"access-control-", b"x-memory-"),
)
_VALID_HEADER = re.compile(rb"[\w!#$%&'*+.^`|~-]+:[^\x00-\x08\x0a-\x1f\x7f]*")


def request_headers(route: Route, bearer: str | None, client_headers: Mapping[str, str]) -> dict[str, str]:
    if route.anthropic:
        return _anthropic_headers(route, bearer, client_headers)
    headers = _DEFAULTS.copy()
    forwarded: tuple[str, ...] = _FORWARDED
    key = route.key
    if not key and route.takes_bearer and bearer and bearer.isascii() and bearer.isprintable():
        key = bearer
        forwarded += _FORWARDED_WITH_CLIENT_KEY
    url = urlsplit(route.url or "")
    if key and "api-version=" in url.query:
        headers["api-key"] = key
    elif key and not (url.username or url.password):  # a login in the URL becomes the Authorization header
        headers["Authorization"] = f"Bearer {key}"
    return headers | _copied(client_headers, forwarded)


def _anthropic_headers(route: Route, bearer: str | None, client_headers: Mapping[str, str]) -> dict[str, str]:
    headers = _DEFAULTS | {"anthropic-version": _ANTHROPIC_VERSION}
    headers |= _copied(client_headers, ("anthropic-version", *_FORWARDED))
    if route.key:
        headers["x-api-key"] = route.key
    elif route.takes_bearer and bearer:
        # Anthropic tells a key from a login by the header that it comes in, and a login is for one program.
        headers["User-Agent"] = _copied(client_headers, ["user-agent"]).get("user-agent", headers["User-Agent"])
        headers |= _copied(client_headers, _ANTHROPIC_CREDENTIALS)
    return headers


def _copied(client_headers: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    headers = {}
    for name in names:
        if value := client_headers.get(name):
            # uvicorn reads headers as Latin-1, and aiohttp writes them as UTF-8.
            headers[name] = value.encode("latin-1").decode(errors="replace")
    return headers


def reply_headers(upstream_headers: Iterable[tuple[bytes, bytes]]) -> RawHeaders:
    headers = []
    for name, value in upstream_headers:
        if not name.lower().startswith(_NOT_PASSED_BACK) and _VALID_HEADER.fullmatch(name + b":" + value):
            headers.append((name.lower(), value.rstrip()))
    return headers
