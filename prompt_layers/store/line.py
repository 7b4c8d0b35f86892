"""One pipelined connection to a single Redis, for the scripts of a chat turn.

redis-py packs each argument in Python and takes a connection from a pool for each call.
Here hiredis packs and parses, and concurrent turns share a system call.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self, cast

import hiredis
from redis.asyncio.connection import DefaultParser, parse_url
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import RedisError

Argument = str | bytes | int | float

_PLAIN_OPTIONS = {"host", "port", "path", "db", "username", "password"}


class _Socket(asyncio.Protocol):
    """Redis answers in the order in which it was asked.

    Errors are results too, until `wait` raises them: a question that was sent ahead may never be waited for.
    """

    def __init__(self) -> None:
        self._reader = hiredis.Reader(protocolError=Disconnected, replyError=DefaultParser.parse_error)
        self._waiting: deque[asyncio.Future[Any]] = deque()
        self.usable = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.usable = False
        while self._waiting:
            if not (answer := self._waiting.popleft()).done():
                answer.set_result(Disconnected("The connection was closed."))

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not False:
            # A server that has too many clients says so unasked, and hangs up.
            if self._waiting and not (answer := self._waiting.popleft()).done():
                answer.set_result(reply)
        if not self.usable:
            self.retire()

    def ask(self, command: tuple[Argument, ...]) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        if self._transport.is_closing():
            answer.set_result(Disconnected("The connection was closed."))
        else:
            self._transport.write(hiredis.pack_command(command))  # type: ignore[arg-type]  # its stub allows one value
            self._waiting.append(answer)
        return answer

    async def wait(self, answer: asyncio.Future[Any]) -> Any:
        try:
            reply = await answer
        except asyncio.CancelledError:
            # Its server may be gone without a word, and then every later question would wait behind this one.
            self.retire()
            raise
        if isinstance(reply, RedisError):
            raise reply
        return reply

    def retire(self) -> None:
        """Takes no more questions, and closes once nobody waits for an answer."""
        self.usable = False
        if all(answer.done() for answer in self._waiting):
            self._transport.abort()


class Line:
    """Connects on first use, and again after a loss. It never repeats a command, and raises redis-py's errors."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._socket: _Socket | None = None
        self._connecting = asyncio.Lock()

    @classmethod
    def to(cls, url: str) -> Self | None:
        """None for a URL that asks for TLS, or for anything else that only redis-py knows."""
        options = dict(parse_url(url))
        if url.startswith("unix:"):
            del options["connection_class"]
        return cls(options) if options.keys() <= _PLAIN_OPTIONS else None

    async def execute_command(self, *command: Argument) -> Any:
        socket = self._socket
        if socket is None or not socket.usable:
            async with self._connecting:
                if (socket := self._socket) is None or not socket.usable:
                    socket = self._socket = await self._connect()
        return await socket.wait(socket.ask(command))

    def send(self, command: tuple[Argument, ...]) -> Callable[[], Awaitable[Any]] | None:
        """Asks at once, if it is connected, and gives what awaits the answer."""
        socket = self._socket
        return partial(socket.wait, socket.ask(command)) if socket and socket.usable else None

    def hang_up(self) -> None:
        if self._socket:
            self._socket.retire()

    async def _connect(self) -> _Socket:
        loop, option = asyncio.get_running_loop(), self._options.get
        if path := option("path"):
            _, socket = await loop.create_unix_connection(_Socket, path)
        else:
            _, socket = await loop.create_connection(_Socket, option("host", "localhost"), option("port", 6379))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(socket.retire)
            if option("username") or option("password"):
                await socket.wait(socket.ask(("AUTH", option("username") or "default", option("password", ""))))
            if option("db"):
                await socket.wait(socket.ask(("SELECT", self._options["db"])))
            on_failure.pop_all()
        return socket
