"""An HTTP client that is light enough to leave the machine to what it measures."""

import asyncio
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, cast

import httptools

from benchmarks.rig.talk import REPLY, Chat

_FIRST_WORD = REPLY.split()[0].encode()


class BadReply(Exception):
    """A figure would be worthless: the reply was wrong, cut short, or made without memory."""


class Refused(BadReply):
    """The user is past the limit on requests."""


@dataclass(frozen=True, slots=True)
class Target:
    port: int
    headers: Mapping[str, str] = field(default_factory=dict)
    expected: Mapping[bytes, bytes] = field(default_factory=dict)
    """Headers that every reply must have."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Milliseconds from the request's first byte."""

    first_token: float
    last_byte: float


class Line(asyncio.Protocol):
    """One connection that is kept alive, with one request at a time."""

    def __init__(self, target: Target) -> None:
        self._target, self._parser = target, httptools.HttpResponseParser(self)
        headers = {"Host": f"127.0.0.1:{target.port}", "Content-Type": "application/json", **target.headers}
        lines = ["POST /v1/chat/completions HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        self._head = "\r\n".join(lines).encode()
        self._done: asyncio.Future[float] | None = None

    @classmethod
    async def to(cls, target: Target) -> Self:
        _, line = await asyncio.get_running_loop().create_connection(lambda: cls(target), "127.0.0.1", target.port)
        return line

    def close(self) -> None:
        self._transport.close()

    async def ask(self, chat: Chat, *, thorough: bool = True) -> Timing:
        """Unless `thorough`, a reply is checked by its status, headers and ending alone."""
        body = chat.next_body()
        request = b"%b\r\nContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body)
        self._headers: dict[bytes, bytes] = {}
        self._pieces: list[bytes] = []
        self._first_at = 0.0
        self._done = asyncio.get_running_loop().create_future()
        began = time.perf_counter()
        self._transport.write(request)
        ended = await self._done
        self._check(b"".join(self._pieces), stream=chat.stream, thorough=thorough)
        return Timing((self._first_at - began) * 1000, (ended - began) * 1000)

    def _check(self, reply: bytes, *, stream: bool, thorough: bool) -> None:
        if self._parser.get_status_code() == 429:
            raise Refused
        ends_well = reply.rstrip().endswith(b"[DONE]" if stream else b"}")
        if self._parser.get_status_code() != 200 or not self._first_at or not ends_well:
            raise BadReply(f"Status {self._parser.get_status_code()}: {reply[-300:]!r}")
        for name, value in self._target.expected.items():
            if self._headers.get(name) != value:
                raise BadReply(f"{name.decode()} is {self._headers.get(name)!r}")
        if thorough and _text(reply, stream=stream) != REPLY:
            raise BadReply(f"Another text: {reply[:300]!r}")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self._done and not self._done.done():
            self._done.set_exception(BadReply("The connection was closed."))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)
        if not self._first_at and _FIRST_WORD in piece:
            self._first_at = time.perf_counter()

    def on_message_complete(self) -> None:
        if self._done and not self._done.done():
            self._done.set_result(time.perf_counter())


def _text(reply: bytes, *, stream: bool) -> str:
    if not stream:
        return str(json.loads(reply)["choices"][0]["message"]["content"])
    chunks = [json.loads(line[5:]) for line in reply.splitlines() if line.startswith(b"data:") and b"{" in line]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])
