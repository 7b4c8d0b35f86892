import asyncio
import contextlib
import socket

import pytest
import uvicorn

from prompt_layers import limits
from proxy.server.arrival import LimitArrival

SECONDS = 0.3
HEAD = b"POST /v1/messages HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"


async def slow_app(scope, receive, send):
    while (message := await receive()).get("more_body"):
        pass
    if message["type"] == "http.request":
        await asyncio.sleep(2 * SECONDS)
        await send({"type": "http.response.start", "status": 204, "headers": []})
        await send({"type": "http.response.body"})


@pytest.fixture
async def client(monkeypatch):
    monkeypatch.setattr(limits, "ARRIVAL_SECONDS", SECONDS)
    ours, theirs = socket.socketpair()
    config = uvicorn.Config(slow_app, http=LimitArrival, ws="none", lifespan="off", log_config=None, interface="asgi3")
    protocol = LimitArrival(config, uvicorn.server.ServerState(), {})
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, ours)
    reader, writer = await asyncio.open_connection(sock=theirs)
    with contextlib.closing(transport), contextlib.closing(writer):
        yield reader, writer


@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nHos"])
async def test_a_connection_without_a_whole_head_is_closed(client, sent):
    reader, writer = client
    writer.write(sent)
    assert await reader.read() == b""


async def test_a_body_that_stalls_gets_408_in_its_apis_shape(client):
    reader, writer = client
    writer.write(HEAD % 100 + b"{")
    answer = await reader.read()
    assert answer.startswith(b"HTTP/1.1 408") and b'{"type":"error"' in answer


async def test_a_large_body_a_slow_reply_and_a_pause_between_requests_may_take_longer(client):
    reader, writer = client
    piece = b"x" * 5 * limits.ARRIVAL_BYTES_A_SECOND
    writer.write(HEAD % (len(piece) + 1) + piece)
    await asyncio.sleep(2 * SECONDS)
    writer.write(b"x")
    assert b" 204 " in await reader.readuntil(b"\r\n\r\n")
    await asyncio.sleep(2 * SECONDS)
    writer.write(HEAD % 0)
    assert b" 204 " in await reader.readuntil(b"\r\n\r\n")
