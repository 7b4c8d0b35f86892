import asyncio
import contextlib
import socket

import pytest
import uvicorn

from proxy.server.protocol import IgnoreHttp2Offers

START = {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}


@contextlib.asynccontextmanager
async def asking(app, request):
    """Gives the client's socket, once it has sent a request."""
    ours, theirs = socket.socketpair()
    config = uvicorn.Config(app, http=IgnoreHttp2Offers, ws="none", lifespan="off", log_config=None, interface="asgi3")
    protocol = IgnoreHttp2Offers(config, uvicorn.server.ServerState(), {})
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, ours)
    with theirs, contextlib.closing(transport):
        theirs.sendall(request)
        theirs.setblocking(False)
        yield theirs


async def received(client):
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(client, 1000), 30)


@pytest.mark.parametrize("offer", [b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n", b""])
async def test_a_body_arrives_whole_with_or_without_an_offer_of_http2(offer):
    body, bodies = b"\r\nUpgrade: h2c\r\n", []

    async def app(scope, receive, send):
        bodies.append((await receive())["body"])
        await send(START)
        await send({"type": "http.response.body", "body": b"hi"})

    request = b"POST / HTTP/1.1\r\nHost: a\r\n%bContent-Length: %d\r\n\r\n%b" % (offer, len(body), body)
    async with asking(app, request) as client:
        await received(client)
        client.sendall(request)
        await received(client)
    assert bodies == [body, body]


async def test_an_offer_of_http2_is_passed_over_after_an_answer_that_came_before_its_body():
    bodies = []

    async def app(scope, receive, send):
        if scope["path"] == "/late":
            bodies.append((await receive())["body"])
        await send(START)
        await send({"type": "http.response.body", "body": b"hi"})

    head = b"POST %b HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\n"
    async with asking(app, head % b"/early") as client:
        await received(client)
        client.sendall(b"{}")
        await asyncio.sleep(0.05)
        client.sendall(head % b"/late" + b"{}")
        await received(client)
    assert bodies == [b"{}"]
