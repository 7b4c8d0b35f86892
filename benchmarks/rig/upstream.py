"""A mock model that costs next to nothing: `python -m benchmarks.rig.upstream PORT [SECONDS BETWEEN CHUNKS]`."""

import asyncio
import json
import re
import sys
from typing import cast

import httptools
import uvloop

from benchmarks.rig.talk import REPLY

CHUNKS = 20
_LAYERS = (b"<session_metadata>", b"<user_memory>", b"<user_insights>", b"<recent_conversations>")
_STREAM = re.compile(rb'"stream": ?true')
_HEAD = {"id": "chatcmpl-1", "created": 1_700_000_000, "model": "gpt-4o"}
_USAGE = {"prompt_tokens": 1_000, "completion_tokens": 70, "total_tokens": 1_070}
_CHOICE = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
_WHOLE = json.dumps(_HEAD | {"object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE}).encode()


def _chunk(delta: dict[str, str], reason: str | None = None) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return json.dumps(_HEAD | {"object": "chat.completion.chunk", "choices": [choice]})


def _frames() -> list[bytes]:
    pieces = [REPLY[len(REPLY) * at // CHUNKS : len(REPLY) * (at + 1) // CHUNKS] for at in range(CHUNKS)]
    events = [_chunk({"role": "assistant", "content": pieces[0]}), *(_chunk({"content": each}) for each in pieces[1:])]
    encoded = [f"data: {event}\n\n".encode() for event in (*events, _chunk({}, "stop"), "[DONE]")]
    return [b"%x\r\n%b\r\n" % (len(each), each) for each in (*encoded, b"")]


_FRAMES = _frames()


class _Model(asyncio.Protocol):
    """Its `X-Layers` header tells whether a prompt held all four layers of memory."""

    def __init__(self, pause: float) -> None:
        self._pause, self._parser = pause, httptools.HttpRequestParser(self)
        self._body: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, piece: bytes) -> None:
        self._body.append(piece)

    def on_message_complete(self) -> None:
        body, self._body = b"".join(self._body), []
        if not body:
            self._transport.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
            return
        head = b"HTTP/1.1 200 OK\r\nx-layers: %b\r\n" % (b"all" if all(tag in body for tag in _LAYERS) else b"few")
        if _STREAM.search(body):
            self._transport.write(head + b"content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            self._stream(0)
        else:
            self._transport.write(
                head + b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(_WHOLE), _WHOLE)
            )

    def _stream(self, start: int) -> None:
        if self._transport.is_closing():
            return
        stop = start + 1 if self._pause and start < CHUNKS else len(_FRAMES)
        self._transport.writelines(_FRAMES[start:stop])
        if stop < len(_FRAMES):
            asyncio.get_running_loop().call_later(self._pause, self._stream, stop)


async def _serve(port: int, pause: float = 0) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: _Model(pause), "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), *map(float, sys.argv[2:])))
