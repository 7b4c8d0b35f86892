"""The client's end of a request, in plain ASGI. Writing waits for a slow client, so nothing piles up here."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.types import Receive, Send

from proxy.wire.headers import RawHeaders


class ClientConnection:
    def __init__(self, receive: Receive, send: Send, headers: RawHeaders) -> None:
        self._receive = receive
        self._send = send
        self.own_headers = headers
        self.started = False
        self.left = False

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers + self.own_headers})

    async def write(self, data: bytes) -> None:
        if data:
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, status: int, headers: RawHeaders, data: bytes) -> None:
        """The status and headers count only if nothing was sent yet."""
        if not self.started:
            await self.start(status, [*headers, (b"content-length", b"%d" % len(data))])
        await self._send({"type": "http.response.body", "body": data})

    @contextlib.asynccontextmanager
    async def until_disconnect(self) -> AsyncIterator[None]:
        """Cancels the block if the client leaves, and then sets `left`."""
        timeout = asyncio.timeout(None)
        watcher = asyncio.create_task(self._expire_on_disconnect(timeout))
        try:
            async with timeout:
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
            self.left = True
        finally:
            watcher.cancel()

    async def _expire_on_disconnect(self, timeout: asyncio.Timeout) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        timeout.reschedule(0)
