"""One connection to a server, with one request on it at a time."""

import asyncio
import math
import ssl
from collections.abc import Callable
from typing import cast

from proxy.upstream.http.response import Garbled, Response

KEEP_SECONDS = 30.0
_DRAIN_SECONDS = 1.0
_UNREAD_BYTES = 2**17


class Connection(asyncio.Protocol):
    """Its waits raise TimeoutError after `silence` seconds without a byte, and OSError if it is lost.

    It calls `on_free` as soon as a response has arrived whole, and may serve another request while that one is
    still being read. So `read` and `leave` are told which response they are about.
    """

    _transport: asyncio.Transport

    def __init__(
        self, silence: float, on_free: Callable[["Connection"], None], on_end: Callable[["Connection"], None]
    ) -> None:
        self._silence, self._on_free, self._on_end = silence, on_free, on_end
        self._loop = asyncio.get_running_loop()
        self._response: Response | None = None
        self._reader: asyncio.Future[None] | None = None
        self._failure: OSError | None = None
        self._unread = 0
        self._draining = False
        self._deadline = math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def usable(self) -> bool:
        return not self._transport.is_closing()

    async def ask(self, request: bytes, response: Response) -> None:
        """Returns once the head of the response is known. Its body must then be read to the end, or left."""
        self._response, self._draining = response, False
        try:
            if self.usable:
                self._transport.write(request)
            while not response.status:
                await self._arrival()
        except BaseException:
            self.leave(response)
            raise

    async def read(self, response: Response) -> bytes:
        """What has come of the body since the last call, and nothing at its end."""
        while True:
            if self._response is response:
                self._flow()
            if response.pieces or response.complete:
                data = b"".join(response.pieces)
                response.pieces.clear()
                return data
            await self._arrival()

    def leave(self, response: Response, *, drain: bool = False) -> None:
        """With `drain`, the rest of the body may still arrive within a second, and so save the connection."""
        if self._response is not response:
            return
        if drain and self.usable:
            self._draining = True
            self._expire_in(_DRAIN_SECONDS)
        else:
            self.abort()

    async def secure(self, context: ssl.SSLContext, host: str) -> None:
        """Goes on under TLS, once a proxy has agreed to a tunnel."""
        self._response, self._deadline = None, math.inf
        if not (transport := await self._loop.start_tls(self._transport, self, context, server_hostname=host)):
            raise ConnectionResetError
        self._transport = transport

    def abort(self, failure: OSError | None = None) -> None:
        self._transport.abort()
        self._end(failure)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self._response and not self._failure:
            self._response.feed_end()
        self._end(None)

    def data_received(self, data: bytes) -> None:
        if (response := self._response) is None:
            self.abort()  # some servers say 408 before they hang up on an idle connection
            return
        try:
            response.feed(data)
        except Garbled as error:
            self.abort(error)
            return
        self._wake()
        if not response.complete:
            self._unread += len(data)
            if self._unread > _UNREAD_BYTES and response.status:
                self._transport.pause_reading()
        elif response.keeps_alive and not self._transport.get_write_buffer_size():
            self._response = None
            self._flow()
            self._expire_in(KEEP_SECONDS)
            self._on_free(self)
        else:
            self.abort()

    def _end(self, failure: OSError | None) -> None:
        self._failure = self._failure or failure or ConnectionResetError()
        if self._timer:
            self._timer.cancel()
        self._wake()
        self._on_end(self)

    def _flow(self) -> None:
        if self._unread > _UNREAD_BYTES and self.usable:
            self._transport.resume_reading()
        self._unread = 0

    def _arrival(self) -> asyncio.Future[None]:
        if self._failure:
            raise type(self._failure)
        self._expire_in(self._silence)
        self._reader = self._loop.create_future()
        return self._reader

    def _wake(self) -> None:
        # While nobody waits for it, the server's silence does not count: the client may be the slow one.
        if reader := self._reader:
            self._reader = None
            if not self._draining:
                self._deadline = math.inf
            if not reader.done():
                reader.set_result(None)

    def _expire_in(self, seconds: float) -> None:
        self._deadline = self._loop.time() + seconds
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(self._deadline, self._look, self._deadline)

    def _look(self, planned: float) -> None:
        if self._deadline <= planned:
            self.abort(TimeoutError())
