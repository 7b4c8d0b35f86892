"""uvicorn's HTTP protocol, with fewer system calls, and deaf to offers of HTTP/2.

It writes a response's head and its body apart, which is two packets and wakes the client twice. And it stops reading
after 64 KB of a request, only to go on as soon as the app has taken them.
"""

import asyncio
import re
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HTTP2_OFFER = re.compile(rb"([A-Z]++ [^\r]++(?:\r\n[^\r]++)*?)\r\n(?i:upgrade): ?h2c(?=\r\n)")


class _Unhurried:
    """A transport that puts off a head until the next write, and a pause: both until the loop's next round at most."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self._soon = asyncio.get_running_loop().call_soon
        self._pausing: asyncio.Handle | None = None
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data[:12] == b"HTTP/1.1 200":
            self._head = data
            self._soon(self._flush)
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data if head else data)

    def pause_reading(self) -> None:
        self._pausing = self._pausing or self._soon(self._pause)

    def resume_reading(self) -> None:
        if self._pausing:
            self._pausing.cancel()
            self._pausing = None
        self._transport.resume_reading()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")

    def _pause(self) -> None:
        if not self.is_closing():
            self._transport.pause_reading()


class Thrifty(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Unhurried(transport)))

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 with each request, and httptools then skips the body.
        if not (self.cycle and self.cycle.more_body) and b"h2c" in data[:8_192] and (offer := _HTTP2_OFFER.match(data)):
            data = offer[1] + data[offer.end() :]
        super().data_received(data)

    def on_message_complete(self) -> None:
        self.cycle.more_body = False  # uvicorn leaves it set if the response was sent before the body came
        super().on_message_complete()
