"""The client's end of a request, in plain ASGI. Writing waits for a slow client, so nothing piles up here."""

import asyncio
from types import TracebackType

from starlette.types import Receive, Send

from prompt_layers.cutoff import Cutoff
from proxy.wire.headers import RawHeaders

_WATCH_AFTER_SECONDS = 0.02
"""Starting the watcher's task any sooner would only delay the upstream call."""


class ClientConnection:
    """Inside `with`, a client that leaves cuts the block short; `left` then tells so."""

    def __init__(self, receive: Receive, send: Send, headers: RawHeaders) -> None:
        self._receive, self._send, self._own_headers = receive, send, headers
        self.started = False
        self.left = False

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers + self._own_headers})

    async def write(self, data: bytes) -> None:
        if data:
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, status: int, headers: RawHeaders, data: bytes) -> None:
        """The status and headers count only if nothing was sent yet."""
        if not self.started:
            await self.start(status, [*headers, (b"content-length", b"%d" % len(data))])
        await self._send({"type": "http.response.body", "body": data})

    def __enter__(self) -> None:
        self._block = Cutoff()
        self._watcher: asyncio.Handle | asyncio.Task[None]
        self._watcher = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self._start_watching)

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        self._watcher.cancel()
        del self._watcher  # a cancelled task refers back to us, so the request would wait for the garbage collector
        self.left = self._block.caused(error)
        return self.left

    def _start_watching(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._block.cut()
