import asyncio
import contextlib
import socket

import pytest
import uvicorn

from proxy.server.protocol import Thrifty

START = {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}


@contextlib.asynccontextmanager
async def asking(app, request=b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"):
    """Gives the client's socket, once it has sent a request."""
    ours, theirs = socket.socketpair()
    config = uvicorn.Config(app, http=Thrifty, ws="none", lifespan="off", log_config=None, interface="asgi3")
    protocol = Thrifty(config, uvicorn.server.ServerState(), {})
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, ours)
    with theirs, contextlib.closing(transport):
        theirs.sendall(request)
        theirs.setblocking(False)
        yield theirs


async def received(client):
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(client, 1000), 30)


async def test_a_head_goes_out_with_the_body_that_follows_at_once():
    early = []

    async def app(scope, receive, send):
        await send(START)
        with contextlib.suppress(BlockingIOError):
            early.append(client.recv(1000))
        await send({"type": "http.response.body", "body": b"hi"})

    async with asking(app) as client:
        data = await received(client)
    assert not early and data.startswith(b"HTTP/1.1 200") and data.endswith(b"\r\n\r\nhi")


async def test_a_head_does_not_wait_for_a_body_that_is_late():
    heard = asyncio.Event()

    async def app(scope, receive, send):
        await send(START)
        await heard.wait()
        await send({"type": "http.response.body", "body": b"hi"})

    async with asking(app) as client:
        assert (await received(client)).endswith(b"\r\n\r\n")
        heard.set()
        assert await received(client) == b"hi"


async def test_a_head_is_sent_before_a_failure_cuts_the_connection():
    async def app(scope, receive, send):
        await send(START)
        raise RuntimeError

    async with asking(app) as client:
        assert (await received(client)).startswith(b"HTTP/1.1 200")
        assert await received(client) == b""


async def test_a_body_is_read_only_as_fast_as_the_app_takes_it():
    size, wanted, sizes = 20_000_000, asyncio.Event(), []

    async def app(scope, receive, send):
        await wanted.wait()
        while sum(sizes) < size:
            sizes.append(len((await receive())["body"]))
            for _ in range(20):
                await asyncio.sleep(0)
        await send(START)
        await send({"type": "http.response.body", "body": b"hi"})

    async with asking(app, b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % size) as client:
        sending = asyncio.create_task(asyncio.get_running_loop().sock_sendall(client, bytes(size)))
        assert not (await asyncio.wait([sending], timeout=0.3))[0]
        wanted.set()
        await sending
        assert (await received(client)).endswith(b"hi")
    assert sum(sizes) == size and max(sizes) < 600_000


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
