import asyncio
from contextlib import AsyncExitStack

import pytest

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from proxy.upstream.litellm import mark_for_cache
from proxy.upstream.reply import UpstreamError
from proxy.upstream.router import Upstreams, blames_tools
from proxy.wire.formats import COMPLETIONS, RESPONSES
from tests.support.product import free_port
from tests.support.upstream import Say, ScriptedUpstream


@pytest.fixture
def upstream():
    with ScriptedUpstream() as server:
        yield server


@pytest.fixture
async def start():
    async with AsyncExitStack() as stack:

        async def start(clock=lambda: 0, **settings):
            upstreams = Upstreams(Config(**settings), clock)
            await upstreams.start()
            stack.push_async_callback(upstreams.close)
            return upstreams

        yield start


async def ask(upstreams, **fields):
    return await upstreams.send(upstreams.route("m"), COMPLETIONS, {"model": "m", **fields}, None, {})


async def settled(upstreams, model, window):
    """A busy machine may miss the first short wait, after which the answer is learned in the background."""
    async with asyncio.timeout(30):
        while await upstreams.window(model) != window:
            await asyncio.sleep(0.02)


@pytest.mark.parametrize(
    "pages",
    [
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/v1/models": {"data": [{"id": "gpt-4o", "max_model_len": 4096}]}},
        {"/api/ps": {"models": [{"name": "gpt-4o:latest", "context_length": 4096}]}},
    ],
    ids=["llama.cpp", "vLLM", "Ollama"],
)
async def test_a_local_servers_own_word_beats_the_price_table_and_is_asked_for_once(start, upstream, pages):
    upstream.pages |= pages
    upstreams = await start(upstream_url=upstream.url)
    await settled(upstreams, "gpt-4o", 4096)
    assert await upstreams.window("gpt-4o") == 4096 and len(upstream.received) == 3
    assert await upstreams.bridges(upstreams.route("gpt-4o"), RESPONSES) == ("/props" in pages)


async def test_a_restarted_servers_new_window_is_learned(start, upstream):
    now = [0]
    upstreams = await start(lambda: now[0], upstream_url=upstream.url)
    for window in (4096, 8192):
        upstream.pages["/props"] = {"default_generation_settings": {"n_ctx": window}}
        now[0] += 3600
        await settled(upstreams, "m", window)
        assert await upstreams.window("m") == window


async def test_windows_come_from_the_setting_then_the_table_then_the_price_list(start, upstream):
    settings = {"upstream_url": upstream.url, "models": [{"pattern": "listed", "window": 5000}]}
    plain, fixed = await start(**settings), await start(**settings, context_tokens=3000)
    assert [await plain.window(model) for model in ("listed", "gpt-4o", "unheard-of")] == [5000, 128_000, None]
    assert await fixed.window("listed") == 3000


@pytest.mark.parametrize(
    ("status", "message", "blamed"),
    [
        (400, '"auto" tool choice requires --enable-auto-tool-choice', True),
        (500, "tools param requires --jinja flag", True),
        (404, "No endpoints found that support tool use.", True),
        (400, "The maximum context length is 8192 tokens (9000 in the messages, 300 in the functions)", False),
        (429, "Too many tool calls", False),
    ],
)
def test_only_some_errors_are_worth_a_request_without_tools(status, message, blamed):
    assert blames_tools(UpstreamError.of(status, str(status), message)) == blamed


async def test_an_absent_upstream_is_named_without_its_password(start):
    port = free_port()
    upstreams = await start(upstream_url=f"http://me:hunter2@127.0.0.1:{port}/v1")
    with pytest.raises(UpstreamError, match=f"127.0.0.1:{port}: it takes no connection") as raised:
        await ask(upstreams)
    (probe,) = await upstreams.probe()
    assert raised.value.reply.status == 502 and probe.problem and "hunter2" not in f"{raised.value} {probe}"


async def test_a_silent_upstream_gives_504(start, upstream):
    upstream.play(Say(delay=100))
    with pytest.raises(UpstreamError) as raised:
        await ask(await start(upstream_url=upstream.url, idle_timeout=0.1))
    assert raised.value.reply.status == 504


async def test_a_proxy_that_is_its_own_upstream_does_not_start(start):
    port = free_port()
    with pytest.raises(BadConfig, match="this proxy itself"):
        await start(port=port, upstream_url=f"http://localhost:{port}/v1")


@pytest.mark.parametrize("answers_a_connection", [1, 0])
async def test_a_request_is_repeated_only_if_its_connection_had_gone_stale(start, answers_a_connection):
    requests = []

    async def serve(reader, writer):
        for number in range(answers_a_connection + 1):
            if await reader.read(2**16):
                requests.append(number)
                if number < answers_a_connection:
                    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        upstreams = await start(upstream_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        if answers_a_connection:
            assert [(await ask(upstreams)).body for _ in range(2)] == [b"{}", b"{}"] and requests == [0, 1, 0]
        else:
            with pytest.raises(UpstreamError):
                await ask(upstreams)
            assert requests == [0]


async def test_more_streams_than_a_default_pool_allows_are_open_at_once(start, upstream):
    upstream.play(Say(stall_after=1))
    upstreams = await start(upstream_url=upstream.url)
    streams = await asyncio.gather(*(ask(upstreams, stream=True) for _ in range(150)))
    assert len(upstream.chats) == 150
    for stream in streams:
        await stream.close(False)


async def test_azures_own_url_gets_its_key_header_and_version(start, upstream):
    await ask(await start(upstream_url=f"{upstream.origin}/openai/deployments/d?api-version=1", upstream_key="k"))
    assert (upstream.last.query, upstream.last.headers["api-key"]) == ("api-version=1", "k")


async def test_the_probe_tells_each_upstreams_models_or_its_fault(start, upstream):
    upstream.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    rows = [{"pattern": "far", "upstream": upstream.url, "key_variable": "A_VARIABLE_THAT_IS_NOT_SET"}]
    near, far = await (await start(upstream_url=upstream.url, models=rows)).probe()
    assert (near.problem, near.windows) == (None, (("test-model", 4096),)) and "NOT_SET" in far.problem


@pytest.mark.parametrize(("theirs", "ours"), [(0, [0, 3]), (1, [0]), (4, [])])
def test_cache_marks_leave_room_for_the_clients_own(theirs, ours):
    messages = [{"role": role, "content": "text"} for role in ("system", "user", "assistant", "user")]
    mark_for_cache({"messages": messages, "tools": [{"cache_control": {}}] * theirs})
    assert [at for at, message in enumerate(messages) if "cache_control" in message] == ours
