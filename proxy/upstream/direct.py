"""Calls OpenAI-compatible upstreams over HTTP, and turns each failure into an UpstreamError."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from proxy.upstream.headers import reply_headers
from proxy.upstream.network import proxy_for, tls_context
from proxy.upstream.reply import STREAM_TYPE, Stream, UpstreamError, Whole, broken, stalled

_KEEP_ALIVE_SECONDS = 30
_HEADER_BYTES = 2**16
_STALE_SECONDS = 1
"""A pooled connection that the server had closed fails at once. A request that fails later may have been billed."""
_DRAIN_SECONDS = 1


class Direct:
    """Its calls return once a status of 2xx is known, and raise UpstreamError for any other."""

    def __init__(self, config: Config) -> None:
        self._config = config
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_reuseconn.append(_note_reuse)
        self._session = aiohttp.ClientSession(
            # aiohttp makes its own TLS context on import, which may be before .env has set SSL_CERT_FILE.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=tls_context()),
            timeout=aiohttp.ClientTimeout(connect=config.connect_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),  # all users share the session
            max_field_size=_HEADER_BYTES,
            trace_configs=[tracing],
        )

    async def close(self) -> None:
        await self._session.close()

    async def open(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Stream:
        try:
            async with asyncio.timeout(self._config.idle_timeout):
                response = await self._request(method, url, headers, body)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._translate(error, url) from None
        except ValueError:
            raise BadConfig(f"The key or login for the upstream at {_origin(url)} cannot go in a header.") from None
        stream = Stream(
            reply_headers(response.raw_headers), self._read(response), partial(_close, response), response.status
        )
        if 200 <= response.status < 300:
            return stream
        reply = await stream.read_whole()
        if 300 <= response.status < 400:
            message = f"The upstream at {_origin(url)} redirects, which is not followed. Set the URL it leads to."
            raise UpstreamError.of(502, "redirect", message)
        if 400 <= response.status < 600:
            raise UpstreamError.refusal(reply)
        raise _unreachable(url, "it gave no HTTP reply")

    async def call(self, url: str, headers: Mapping[str, str], body: bytes, *, streamed: bool) -> Whole | Stream:
        """A model's reply. If its content type is unclear, `streamed` decides whether it is a stream."""
        stream = await self.open("POST", url, headers, body)
        if b"event-stream" in stream.content_type:
            return stream
        if streamed and b"json" not in stream.content_type and b"html" not in stream.content_type:
            others = [(name, value) for name, value in stream.headers if name != b"content-type"]
            return replace(stream, headers=[STREAM_TYPE, *others])
        return await stream.read_whole()

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        """Sends the request once more if its pooled connection was stale. aiohttp does not do so for a POST."""
        parts = urlsplit(url)
        proxy = proxy_for(parts.scheme, parts.hostname or "", parts.port)
        send = partial(self._session.request, method, url, headers=headers, data=body, proxy=proxy)
        connection = {"reused": False}
        began = time.monotonic()
        try:
            return await send(allow_redirects=False, trace_request_ctx=connection)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            if not connection["reused"] or time.monotonic() - began > _STALE_SECONDS:
                raise
        return await send(allow_redirects=False, trace_request_ctx=connection)

    async def _read(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        try:
            while not response.content.at_eof():
                # Not aiohttp's `sock_read`, which never fires once a chunk was malformed.
                async with asyncio.timeout(self._config.idle_timeout):
                    piece = await response.content.readany()
                if piece:
                    yield piece
        except TimeoutError:
            raise stalled(self._config.idle_timeout) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise broken() from None

    def _translate(self, error: Exception, url: str) -> UpstreamError:
        """aiohttp's own messages are not passed on, since they may hold a login."""
        match error:
            case aiohttp.ConnectionTimeoutError():
                seconds = self._config.connect_timeout
                message = f"The upstream at {_origin(url)} took no connection within {seconds:g} seconds."
                return UpstreamError.of(504, "timeout", message)
            case TimeoutError():
                return stalled(self._config.idle_timeout)
            case aiohttp.ClientSSLError():
                return _unreachable(url, "its TLS handshake or certificate failed")
            case aiohttp.ClientConnectorDNSError():
                return _unreachable(url, "its name is unknown")
            case aiohttp.ClientConnectorError():
                return _unreachable(url, "it takes no connection")
            case aiohttp.ClientHttpProxyError(status=status):
                return _unreachable(url, f"the proxy on the way to it answered {status}")
        return _unreachable(url, "it gave no HTTP reply")


async def _note_reuse(session: aiohttp.ClientSession, trace: SimpleNamespace, params: object) -> None:
    trace.trace_request_ctx["reused"] = True


async def _close(response: aiohttp.ClientResponse, ended: bool) -> None:
    if ended and not response.content.is_eof():
        # The end of the HTTP body often trails the last event. If it comes in time, the connection is reused.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, response.close)
    else:
        response.close()


def _unreachable(url: str, cause: str) -> UpstreamError:
    return UpstreamError.of(502, "unreachable", f"Cannot reach the upstream at {_origin(url)}: {cause}.")


def _origin(url: str) -> str:
    """Without a login, so that it can be shown."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
