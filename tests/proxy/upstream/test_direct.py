"""The HTTP client, against servers that write raw bytes. Each test runs on both event loops."""

import asyncio
import contextlib
import gzip
import re
import socket
import ssl
import urllib.request
import zlib

import pytest
import trustme
import uvloop

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from prompt_layers.routing import Route
from proxy.upstream.direct import Direct
from proxy.upstream.headers import request_headers
from proxy.upstream.network import exempt_provider_hosts, proxy_for
from proxy.upstream.reply import UpstreamError

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


class Rig:
    """A `Direct`, and servers that note each request's head with the number of its connection."""

    def __init__(self, stack, **settings):
        self._stack, self.heads, self.connections, self.ended = stack, [], 0, asyncio.Event()
        self.direct = Direct(Config(**settings))

    async def listen(self, handle, context=None):
        async def guarded(reader, writer):
            with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
                await handle(reader, writer)
            self.ended.set()

        server = await asyncio.start_server(guarded, "127.0.0.1", 0, ssl=context)
        self._stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def serve(self, *replies, context=None, hangs_up=False):
        """A reply is bytes, or a function of the writer. The last is repeated. Gives the server's URL."""
        waiting = list(replies)

        async def handle(reader, writer):
            self.connections += 1
            while True:
                self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                length = re.search(r"Content-Length: (\d+)", self.heads[-1])
                await reader.readexactly(int(length[1]) if length else 0)
                reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
                await reply(writer) if callable(reply) else writer.write(reply)
                if hangs_up:
                    return

        return f"{'https' if context else 'http'}://127.0.0.1:{await self.listen(handle, context)}"

    async def post(self, url, body=None):
        stream = await self.direct.open("POST", url, {}, body)
        return await stream.read_whole()

    async def failure(self, url, body=None):
        with pytest.raises(UpstreamError) as caught:
            await self.post(url, body)
        return caught.value.reply.status, str(caught.value)


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request, monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    proxy_for.cache_clear()

    def run(scenario, **settings):
        async def main():
            complaints = []
            asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
            async with contextlib.AsyncExitStack() as stack:
                rig = Rig(stack, **settings)
                stack.push_async_callback(rig.direct.close)
                async with asyncio.timeout(30):
                    await scenario(rig)
            assert not complaints

        request.param(main())

    yield run
    proxy_for.cache_clear()


@pytest.fixture
def certify(tmp_path, monkeypatch):
    """Gives a server's context for a name, signed by an authority that the client trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def certify(name, by=authority):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        by.issue_cert(name).configure_cert(context)
        return context

    return certify


async def hang_up(writer):
    writer.close()


async def say_nothing(writer):
    pass


def encoded(coding, body):
    return OK + b"Content-Encoding: %b\r\nContent-Length: %d\r\n\r\n%b" % (coding, len(body), body)


@pytest.mark.parametrize(
    "reply",
    [
        HELLO,
        CHUNKED + b"2\r\nhe\r\n3\r\nllo\r\n0\r\nX-Trailer: 1\r\n\r\n",
        CHUNKED + b"5 \r\nhello\r\n0\r\n\r\n",
        OK + b"\r\nhello",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + HELLO,
        HELLO + OK + b"X-Other: 1\r\nContent-Length: 3\r\n\r\nbye",
        encoded(b"gzip", gzip.compress(b"hello", mtime=0)),
        encoded(b"deflate", zlib.compress(b"hello")),
        encoded(b"deflate", zlib.compress(b"hello", wbits=-15)),
        encoded(b"GZIP", gzip.compress(b"he", mtime=0) + gzip.compress(b"llo", mtime=0)),
        encoded(b"identity", b"hello"),
        encoded(b"UTF-8", b"hello"),
        HELLO.replace(OK, OK + b"Set-Cookie: a\r\n b\r\nX-Unfit: a\x01b\r\n"),
    ],
    ids=range(15),
)
def test_a_body_is_read_however_it_is_framed(run, reply):
    async def scenario(rig):
        url = await rig.serve(reply, hangs_up=True)
        for got in (await rig.post(url), await rig.direct.call(url, {}, b"{}", streamed=False)):
            assert (got.status, got.headers, got.body) == (200, [], b"hello")

    run(scenario)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (HELLO[:-1], "broke off"),
        (CHUNKED + b"5\r\nhello\r\n", "broke off"),
        (b"", "no HTTP reply"),
        (OK, "no HTTP reply"),
        (b"SSH-2.0-OpenSSH\r\n", "no HTTP reply"),
        (encoded(b"gzip", b"hello"), "broke off"),
        (b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", "no HTTP reply"),
        (b"HTTP/1.1 308 Moved\r\nLocation: /v2\r\nContent-Length: 0\r\n\r\n", "redirects"),
    ],
    ids=range(8),
)
def test_a_reply_that_cannot_be_used_is_named_and_not_asked_for_again(run, reply, said):
    async def scenario(rig):
        status, message = await rig.failure(await rig.serve(reply, hangs_up=True))
        assert status == 502 and said in message
        assert len(rig.heads) == 1

    run(scenario)


def test_a_stream_that_turns_to_garbage_gives_what_came_and_then_breaks(run):
    async def scenario(rig):
        heard = asyncio.Event()

        async def garble(writer):
            writer.write(CHUNKED + b"3\r\none\r\n")
            await heard.wait()
            writer.write(b"no chunk\r\n")

        stream = await rig.direct.open("GET", await rig.serve(garble), {})
        assert await anext(stream.pieces) == b"one"
        heard.set()
        with pytest.raises(UpstreamError, match=r"broke off|sent nothing"):
            await stream.read_whole()

    run(scenario, idle_timeout=0.5)


def test_a_head_without_end_is_given_up(run):
    async def scenario(rig):
        assert "no HTTP reply" in (await rig.failure(await rig.serve(OK + b"X-Long: " + b"a" * 2**20)))[1]

    run(scenario)


def test_a_request_has_its_login_query_and_the_clients_headers(run):
    async def scenario(rig):
        url = (await rig.serve(HELLO)).replace("//", "//ann:p%40ss@") + "/v1?q=a b"
        title = {"x-title": "Café 咖啡".encode().decode("latin-1")}
        await rig.direct.call(url, request_headers(Route("m", url, key="k"), None, title), b"{}", streamed=False)
        expected = {"POST /v1?q=a+b HTTP/1.1", "Authorization: Basic YW5uOnBAc3M=", "x-title: Café 咖啡"}
        assert expected <= set(rig.heads[0].split("\r\n"))

    run(scenario)


def test_a_key_with_a_line_break_is_not_sent(run):
    async def scenario(rig):
        with pytest.raises(BadConfig, match="cannot go in a header"):
            await rig.direct.open("GET", await rig.serve(HELLO), {"Authorization": "Bearer a\nX-Other: b"})
        assert not rig.heads

    run(scenario)


def test_neither_cookies_nor_netrc_logins_are_added_to_a_request(run, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ann password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    async def scenario(rig):
        url = await rig.serve(HELLO.replace(OK, OK + b"Set-Cookie: user=ann\r\n"))
        for _ in range(2):
            await rig.post(url.replace("127.0.0.1", "localhost"))
        assert "Cookie" not in rig.heads[1] and "Authorization" not in rig.heads[1]

    run(scenario)


def test_a_server_that_never_takes_the_body_is_given_up(run):
    async def scenario(rig):
        over = asyncio.Event()
        port = await rig.listen(lambda *_: over.wait())
        assert (await rig.failure(f"http://127.0.0.1:{port}", bytes(2**25)))[0] == 504
        over.set()

    run(scenario, idle_timeout=0.2)


@pytest.mark.parametrize(
    ("reply", "connections"),
    [(HELLO, 1), (HELLO.replace(OK, OK + b"Connection: close\r\n"), 3)],
    ids=["kept", "closed"],
)
def test_a_connection_serves_again_only_after_a_clean_reply(run, reply, connections):
    async def scenario(rig):
        url = await rig.serve(reply)
        assert [(await rig.post(url)).body for _ in range(3)] == [b"hello"] * 3
        assert rig.connections == connections

    run(scenario)


def test_a_reply_that_is_read_late_is_not_mixed_with_the_next_on_its_connection(run):
    async def scenario(rig):
        go_on = asyncio.Event()

        async def slowly(writer):
            writer.write(CHUNKED + b"3\r\none\r\n")
            await go_on.wait()
            writer.write(b"3\r\ntwo\r\n0\r\n\r\n")

        url = await rig.serve(HELLO, slowly)
        first, second = [await rig.direct.open("GET", url, {}) for _ in range(2)]
        assert (await first.read_whole()).body == b"hello"
        go_on.set()
        assert (await second.read_whole()).body == b"onetwo"
        assert rig.connections == 1

    run(scenario)


def test_a_kept_connection_that_the_server_has_dropped_is_replaced_once(run):
    async def scenario(rig):
        url = await rig.serve(HELLO, hang_up, HELLO, hang_up)
        assert [(await rig.post(url)).body for _ in range(2)] == [b"hello"] * 2
        assert "no HTTP reply" in (await rig.failure(url))[1]
        assert (len(rig.heads), rig.connections) == (5, 3)

    run(scenario)


def test_a_request_that_the_server_has_worked_on_is_not_repeated(run):
    async def late(writer):
        await asyncio.sleep(1.1)
        writer.close()

    async def scenario(rig):
        url = await rig.serve(HELLO, late, HELLO)
        await rig.post(url)
        assert "no HTTP reply" in (await rig.failure(url))[1]
        assert len(rig.heads) == 2

    run(scenario)


@pytest.mark.parametrize(("tail", "connections"), [(b"0\r\n\r\n", 1), (b"", 2)], ids=["comes", "never"])
def test_the_end_of_a_body_may_trail_its_last_event(run, tail, connections):
    async def scenario(rig):
        left = asyncio.Event()

        async def trailing(writer):
            writer.write(CHUNKED + b"4\r\ndone\r\n")
            await left.wait()
            writer.write(tail)

        url = await rig.serve(trailing, HELLO)
        stream = await rig.direct.open("GET", url, {})
        assert await anext(stream.pieces) == b"done"
        await stream.close(True)
        left.set()
        await (asyncio.sleep(0.2) if tail else rig.ended.wait())
        assert (await rig.post(url)).body == b"hello"
        assert rig.connections == connections

    run(scenario)


def test_a_caller_that_leaves_hangs_up_on_the_server(run):
    async def scenario(rig):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(rig.post(await rig.serve(say_nothing)), 0.3)
        await rig.ended.wait()

    run(scenario)


@pytest.mark.parametrize("reply", [b"", HELLO[:-1]], ids=["head", "body"])
def test_silence_ends_a_request(run, reply):
    async def scenario(rig):
        assert await rig.failure(await rig.serve(reply)) == (504, "The upstream sent nothing for 0.2 seconds.")
        await rig.ended.wait()

    run(scenario, idle_timeout=0.2)


def test_a_slow_reader_holds_the_server_back_and_is_not_taken_for_its_silence(run):
    async def scenario(rig):
        written = 0

        async def flood(writer):
            nonlocal written
            writer.write(OK + b"Content-Length: %d\r\n\r\n" % 2**26)
            while written < 2**26:
                writer.write(bytes(2**20))
                written += 2**20
                await writer.drain()

        stream = await rig.direct.open("GET", await rig.serve(flood), {})
        await asyncio.sleep(1.3)
        assert written < 2**25
        assert sum([len(piece) async for piece in stream.pieces]) == 2**26

    run(scenario, idle_timeout=1)


def test_a_compressed_body_is_inflated_in_small_pieces(run):
    async def scenario(rig):
        stream = await rig.direct.open("GET", await rig.serve(encoded(b"gzip", gzip.compress(bytes(2**23)))), {})
        sizes = [len(piece) async for piece in stream.pieces]
        assert sum(sizes) == 2**23 and max(sizes) <= 2**21

    run(scenario)


def test_a_refusal_that_comes_before_the_body_is_sent_ends_the_connection(run):
    async def scenario(rig):
        async def refuse(reader, writer):
            rig.connections += 1
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\n{}")
            await over.wait()

        over, url = asyncio.Event(), f"http://127.0.0.1:{await rig.listen(refuse)}"
        assert [(await rig.failure(url, bytes(2**25)))[0] for _ in range(2)] == [413, 413]
        assert rig.connections == 2
        over.set()

    run(scenario)


def test_a_server_that_is_not_there_is_named(run):
    async def scenario(rig):
        with socket.socket() as unheard:
            unheard.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            said = f"Cannot reach the upstream at {url}: it takes no connection."
            assert await rig.failure(url.replace("//", "//ann:secret@")) == (502, said)

    run(scenario)


def test_tls_is_spoken_and_its_connections_are_kept(run, certify):
    async def scenario(rig):
        large = OK + b"Content-Length: %d\r\n\r\n%b" % (2**21, bytes(2**21))
        url = await rig.serve(large, HELLO, context=certify("127.0.0.1"))
        assert [(await rig.post(url)).body for _ in range(2)] == [bytes(2**21), b"hello"]
        assert rig.connections == 1

    run(scenario)


@pytest.mark.parametrize("flaw", ["name", "authority"])
def test_a_false_certificate_is_refused_before_anything_is_sent(run, certify, flaw):
    async def scenario(rig):
        context = certify("other.test") if flaw == "name" else certify("127.0.0.1", trustme.CA())
        assert "certificate failed" in (await rig.failure(await rig.serve(HELLO, context=context)))[1]
        assert not rig.heads

    run(scenario)


def test_a_handshake_that_never_ends_counts_as_no_connection(run):
    async def scenario(rig):
        port = await rig.listen(lambda reader, _: reader.read())
        status, message = await rig.failure(f"https://127.0.0.1:{port}")
        assert status == 504 and "took no connection within 0.5 seconds" in message

    run(scenario, connect_timeout=0.5)


def test_a_plain_request_goes_to_the_proxy_whole(run, monkeypatch):
    async def scenario(rig):
        monkeypatch.setenv("HTTP_PROXY", (await rig.serve(HELLO)).replace("http://", "ann:pass@"))
        assert (await rig.post("http://model.test:81/v1?a=b")).body == b"hello"
        assert rig.heads[0].startswith("POST http://model.test:81/v1?a=b HTTP/1.1\r\n")
        assert "Proxy-Authorization: Basic YW5uOnBhc3M=" in rig.heads[0]

    run(scenario)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("agreed", [OK + b"\r\n", OK + b"Content-Length: 0\r\n\r\n"], ids=["bare", "with length"])
def test_tls_goes_through_a_tunnel_that_alone_sees_the_proxys_login(run, certify, monkeypatch, scheme, agreed):
    async def pour(reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def scenario(rig):
        async def tunnel(reader, writer):
            rig.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(behind.rpartition(":")[2]))
            writer.write(agreed)
            await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

        behind = await rig.serve(HELLO, context=certify("model.test"))
        port = await rig.listen(tunnel, certify("127.0.0.1") if scheme == "https" else None)
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://ann:pass@127.0.0.1:{port}")
        assert [(await rig.post("https://model.test/v1")).body for _ in range(2)] == [b"hello"] * 2
        assert [head.split(" HTTP")[0] for head in rig.heads] == ["CONNECT model.test:443", "POST /v1", "POST /v1"]
        assert ["Basic YW5uOnBhc3M=" in head for head in rig.heads] == [True, False, False]
        # Under Python 3.11's own loop, a failed handshake inside TLS raises TypeError. The proxy runs on uvloop.
        if scheme == "http" or isinstance(asyncio.get_running_loop(), uvloop.Loop):
            assert "certificate failed" in (await rig.failure("https://other.test/v1"))[1]

    run(scenario)


def test_a_proxy_that_refuses_or_is_no_http_proxy_is_named(run, monkeypatch):
    async def scenario(rig):
        monkeypatch.setenv("HTTPS_PROXY", await rig.serve(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"))
        assert "the proxy on the way to it answered 407" in (await rig.failure("https://model.test"))[1]
        monkeypatch.setenv("HTTPS_PROXY", "socks5://127.0.0.1:1")
        with pytest.raises(BadConfig, match="HTTPS_PROXY must be"):
            await rig.post("https://other.test")

    run(scenario)


def test_all_proxy_serves_a_scheme_that_has_no_proxy_of_its_own(run, monkeypatch):
    async def scenario(rig):
        monkeypatch.setenv("ALL_PROXY", await rig.serve(HELLO))
        monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
        assert (await rig.post("http://model.test/v1")).body == b"hello"
        assert proxy_for("https", "model.test") == "http://127.0.0.1:1"

    run(scenario)


@pytest.mark.parametrize(
    ("entry", "host", "port", "bypassed"),
    [
        ("model.test:8443", "model.test", 8443, True),
        ("model.test:8443", "model.test", None, False),
        ("model.test:443", "eu.model.test", None, True),
        ("model.test:443", "othermodel.test", None, False),
        ("*.model.test", "eu.model.test", None, True),
        ("http://model.test", "model.test", None, False),
        ("192.0.2.0/24", "192.0.2.7", 8000, True),
        ("192.0.2.0/24", "198.51.100.7", 8000, False),
        ("2001:db8::/32", "2001:db8::7", None, True),
        ("[2001:db8::7]:8000", "2001:db8::7", 8000, True),
        ("*", "model.test", None, True),
        ("[broken:x", "model.test", None, False),
    ],
)
def test_no_proxy_takes_ports_and_ranges(run, monkeypatch, entry, host, port, bypassed):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", f"other.test, {entry}")
    assert (proxy_for("https", host, port) is None) == bypassed


def test_litellm_is_told_by_name_of_its_hosts_that_a_range_covers(run, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "192.0.2.0/24")
    monkeypatch.setenv("OLLAMA_API_BASE", "http://192.0.2.7:11434")
    monkeypatch.setenv("AZURE_API_BASE", "https://model.test")
    exempt_provider_hosts()
    assert urllib.request.proxy_bypass("192.0.2.7") and not urllib.request.proxy_bypass("model.test")


def test_loopback_and_no_proxy_hosts_bypass_the_proxy(run, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", ".inside.test")
    proxies = [proxy_for("https", host) for host in ("model.inside.test", "localhost", "model.test")]
    assert proxies == [None, None, "http://127.0.0.1:1"]
