"""uvicorn's HTTP protocol, with fewer system calls.

It writes a response's head and its body apart, which is two packets and wakes the client twice. And it stops reading
after 64 KB of a request, only to go on as soon as the app has taken them.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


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
