"""HTTP to OpenAI-compatible upstreams: what goes with a request, what comes back, and what a failure is called."""

import re
import socket
import ssl
from collections.abc import AsyncIterator, Mapping

from prompt_layers.config import Config
from prompt_layers.routing import Route
from proxy.upstream.http.address import address_of
from proxy.upstream.http.client import Client, NoConnection, NoTunnel
from proxy.upstream.http.connection import Connection
from proxy.upstream.http.response import Response
from proxy.upstream.inflating import inflated
from proxy.upstream.reply import STREAM_TYPE, Stream, UpstreamError, Whole, broken, stalled
from proxy.wire.headers import RawHeaders

_ALWAYS = {
    "Content-Type": "application/json",
    "Accept": "*/*",
    "Accept-Encoding": "identity",  # a compressor may hold a stream's events back
    "User-Agent": "memstrata",
}
_PASSED_ON = ("openai-beta", "anthropic-beta", "http-referer", "x-title", "x-client-request-id", "traceparent")
_WITH_CLIENTS_KEY = ("openai-organization", "openai-project")
# These describe one hop, or the upstream's own site.
_NOT_PASSED_BACK = (
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"proxy-"),
    *(b"content-length", b"content-encoding", b"date", b"server", b"set-cookie", b"alt-svc"),
    *(b"strict-transport-security", b"access-control-", b"x-memory-"),
)
_is_sound = re.compile(rb"[\w!#$%&'*+.^`|~-]+:[^\x00-\x08\x0a-\x1f\x7f]*").fullmatch


class Direct:
    """Its calls return once a status of 2xx is known, and raise UpstreamError for any other."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._client = Client(config.connect_timeout, config.idle_timeout)

    def close(self) -> None:
        self._client.close()

    async def open(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Stream:
        connection, response = await self._ask(method, url, headers, body or b"")
        return self._stream(connection, response, _passed_back(response))

    async def call(self, url: str, headers: Mapping[str, str], body: bytes, *, streamed: bool) -> Whole | Stream:
        """A model's reply. Where its type says nothing, it is taken to be `streamed` as asked."""
        connection, response = await self._ask("POST", url, headers, body)
        kind, passed = response.header(b"content-type"), _passed_back(response)
        if b"event-stream" in kind:
            return self._stream(connection, response, passed)
        if streamed and b"json" not in kind and b"html" not in kind:
            untyped = [each for each in passed if each[0] != b"content-type"]
            return self._stream(connection, response, [STREAM_TYPE, *untyped])
        if response.complete and not response.header(b"content-encoding"):
            return Whole(passed, b"".join(response.pieces), response.status)
        return await read_whole(self._stream(connection, response, passed))

    async def _ask(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> tuple[Connection, Response]:
        address = address_of(url)
        try:
            connection, response = await self._client.ask(method, address, headers, body)
        except (NoConnection, OSError) as error:
            raise self._translate(error, address.origin) from None
        if response.status < 300:
            return connection, response
        reply = await read_whole(self._stream(connection, response, _passed_back(response)))
        if response.status < 400:
            message = f"The upstream at {address.origin} redirects, which is not followed. Set the URL it leads to."
            raise UpstreamError.of(502, "redirect", message)
        raise UpstreamError.refusal(reply)

    def _stream(self, connection: Connection, response: Response, headers: RawHeaders) -> Stream:
        async def close(ended: bool) -> None:
            # The end of the HTTP body often trails the last event.
            connection.leave(response, drain=ended)

        pieces = inflated(self._pieces(connection, response), response.header(b"content-encoding"))
        return Stream(headers, pieces, close, response.status)

    async def _pieces(self, connection: Connection, response: Response) -> AsyncIterator[bytes]:
        try:
            while piece := await connection.read(response):
                yield piece
        except TimeoutError:
            raise stalled(self._config.idle_timeout) from None
        except OSError:
            raise broken() from None

    def _translate(self, error: Exception, where: str) -> UpstreamError:
        if isinstance(error, TimeoutError):
            return stalled(self._config.idle_timeout)
        match error.__cause__ if isinstance(error, NoConnection) else None:
            case None:
                cause = "it gave no HTTP reply"
            case TimeoutError():
                seconds = self._config.connect_timeout
                message = f"The upstream at {where} took no connection within {seconds:g} seconds."
                return UpstreamError.of(504, "timeout", message)
            case ssl.SSLError():
                cause = "its TLS handshake or certificate failed"
            case socket.gaierror():
                cause = "its name is unknown"
            case NoTunnel(status=status):
                cause = f"the proxy on the way to it answered {status}"
            case _:
                cause = "it takes no connection"
        return UpstreamError.of(502, "unreachable", f"Cannot reach the upstream at {where}: {cause}.")


def request_headers(route: Route, bearer: str | None, theirs: Mapping[str, str]) -> dict[str, str]:
    headers = _ALWAYS.copy()
    names: tuple[str, ...] = _PASSED_ON
    key = route.key
    if not key and route.takes_bearer and bearer and bearer.isascii() and bearer.isprintable():
        key, names = bearer, names + _WITH_CLIENTS_KEY
    if key and route.url and "api-version=" in route.url:
        headers["api-key"] = key
    elif key and not (route.url and "@" in route.url and address_of(route.url).server.login):
        headers["Authorization"] = f"Bearer {key}"
    for name in names:
        if value := theirs.get(name):
            headers[name] = value
    return headers


async def read_whole(stream: Stream) -> Whole:
    try:
        return Whole(stream.headers, b"".join([piece async for piece in stream.pieces]), stream.status)
    finally:
        await stream.close(False)


def _passed_back(response: Response) -> RawHeaders:
    wanted = [each for each in response.headers if not each[0].startswith(_NOT_PASSED_BACK)]
    return [each for each in wanted if _is_sound(b":".join(each))]
