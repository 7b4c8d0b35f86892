"""HTTP to OpenAI-compatible upstreams, over one pool of connections."""

import asyncio
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from prompt_layers.config import Config
from prompt_layers.routing import Route
from proxy.loopback import is_loopback
from proxy.upstream.reply import Stream, UpstreamError, Whole, broken, stalled

# A connection that the server had closed while it was idle fails at once. A later failure may have been billed.
_STALE_WITHIN = 1.0
_PASSED_ON = ("openai-beta", "anthropic-beta", "http-referer", "x-title", "x-client-request-id", "traceparent")
_WITH_CLIENTS_KEY = ("openai-organization", "openai-project")
# These describe one hop, or the upstream's own site.
_NOT_PASSED_BACK = (
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"proxy-"),
    *(b"content-length", b"content-encoding", b"date", b"server", b"set-cookie", b"alt-svc"),
    *(b"strict-transport-security", b"access-control-", b"x-memory-"),
)
_reused: ContextVar[bool] = ContextVar("reused", default=False)


class _Connector(aiohttp.TCPConnector):
    """Tells the requesting task whether its connection has served before. aiohttp's tracing does too, but slowly."""

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        _reused.set(False)
        connection = await super().connect(*args, **kwargs)
        marks = vars(connection.protocol)
        _reused.set("served" in marks)
        marks["served"] = True
        return connection


class Direct:
    def __init__(self, config: Config) -> None:
        self._config = config
        session = partial(
            aiohttp.ClientSession,
            timeout=aiohttp.ClientTimeout(total=None, connect=config.connect_timeout, sock_read=config.idle_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**16,
        )
        self._pooled = session(connector=_Connector(limit=0, keepalive_timeout=30))
        self._fresh = session(connector=aiohttp.TCPConnector(limit=0, force_close=True))
        self._closing: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        await self._pooled.close()
        await self._fresh.close()

    async def open(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Stream:
        """Returns once a status of 2xx is known, and raises UpstreamError for any other."""
        target, proxy = _target(url)
        options: dict[str, Any] = {"headers": headers, "data": body, "proxy": proxy, "allow_redirects": False}
        began = time.monotonic()
        try:
            try:
                response = await self._pooled.request(method, target, **options)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError):
                if not _reused.get() or time.monotonic() - began > _STALE_WITHIN:
                    raise
                response = await self._fresh.request(method, target, **options)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._translate(error, target) from None

        passed = [(name.lower(), value) for name, value in response.raw_headers]
        passed = [header for header in passed if not header[0].startswith(_NOT_PASSED_BACK)]
        stream = Stream(passed, self._pieces(response), partial(self._close, response), response.status)
        if response.status < 300:
            return stream
        reply = await read_whole(stream)
        if response.status < 400:
            message = f"The upstream at {target.origin()} redirects, which is not followed. Set the URL it leads to."
            raise UpstreamError.of(502, "redirect", message)
        raise UpstreamError.refusal(reply)

    async def _pieces(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        try:
            while piece := await response.content.readany():
                yield piece
        except TimeoutError:
            raise stalled(self._config.idle_timeout) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise broken() from None

    async def _close(self, response: aiohttp.ClientResponse, ended: bool) -> None:
        if response.closed or not ended:
            response.close()
            return
        # The end of the HTTP body often trails the last event. Waiting for it saves the connection, but not here,
        # where it would hold up the client.
        task = asyncio.create_task(_drain(response))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def _translate(self, error: Exception, target: URL) -> UpstreamError:
        where = target.origin()
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            message = f"The upstream at {where} took no connection within {self._config.connect_timeout:g} seconds."
            return UpstreamError.of(504, "timeout", message)
        if isinstance(error, TimeoutError):
            return stalled(self._config.idle_timeout)
        if isinstance(error, aiohttp.ClientSSLError):
            cause = "its TLS handshake or certificate failed"
        elif isinstance(error, aiohttp.ClientConnectorDNSError):
            cause = "its name is unknown"
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = "it takes no connection"
        else:
            cause = "it gave no HTTP reply"
        return UpstreamError.of(502, "unreachable", f"Cannot reach the upstream at {where}: {cause}.")


def request_headers(route: Route, bearer: str | None, theirs: Mapping[str, str]) -> dict[str, str]:
    # A compressor may hold a stream's events back.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "memstrata"}
    names: tuple[str, ...] = _PASSED_ON
    key = route.key
    if not key and route.takes_bearer and bearer and bearer.isascii() and bearer.isprintable():
        key, names = bearer, names + _WITH_CLIENTS_KEY
    if key and route.url and "api-version=" in route.url:
        headers["api-key"] = key
    elif key and not _target(route.url or "")[0].user:
        headers["Authorization"] = f"Bearer {key}"
    for name in names:
        if (value := theirs.get(name)) and value.isprintable():
            headers[name] = value
    return headers


async def read_whole(stream: Stream) -> Whole:
    try:
        return Whole(stream.headers, b"".join([piece async for piece in stream.pieces]), stream.status)
    finally:
        await stream.close(False)


@lru_cache(maxsize=256)
def _target(url: str) -> tuple[URL, str | None]:
    """With the proxy that HTTPS_PROXY and its kin name, which aiohttp would look up in a thread on each request."""
    target = URL(url)
    host = target.host or ""
    if is_loopback(host) or urllib.request.proxy_bypass(host):
        return target, None
    return target, urllib.request.getproxies().get(target.scheme)


async def _drain(response: aiohttp.ClientResponse) -> None:
    try:
        with suppress(aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError):
            async with asyncio.timeout(1):
                while await response.content.readany():
                    pass
    finally:
        response.close()
