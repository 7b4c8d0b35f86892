import contextlib

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.keyed import fact_texts, store


@contextlib.asynccontextmanager
async def connected(user, **options):
    async with (
        httpx2.AsyncClient(headers=user.headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{user.product.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_searches_and_edits(keyed, user, mode):
    store(user, "Which rose is hardy?", "Try Hansa, a rugosa.")
    async with connected(keyed.product.user(user.name, key=keyed.key(user=user.name)), mode=mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["conversation_search", "recent_chats", "memory_user_edits"]
        assert "Hansa" in (await client.call_tool("conversation_search", {"query": "hardy rose"})).content[0].text
        assert "rose" in (await client.call_tool("recent_chats", {})).content[0].text

        await client.call_tool("memory_user_edits", {"command": "add", "text": "My cat is Juniper."})
        (fact,) = user.memory("GET", "/facts")["data"]
        assert fact["id"] in (await client.call_tool("memory_user_edits", {"command": "view"})).content[0].text
        await client.call_tool("memory_user_edits", {"command": "replace", "id": fact["id"], "text": "My cat is Fig."})
        assert fact_texts(user) == ["My cat is Fig."]
        (fact,) = user.memory("GET", "/facts")["data"]
        await client.call_tool("memory_user_edits", {"command": "remove", "id": fact["id"]})
        assert fact_texts(user) == []


async def test_the_rules_hold_through_mcp(user):
    record = user.memory("POST", "/facts", {"text": "The plan is Gold.", "source": "system"})
    store(user.having(scope="work"), "The merger closes in May.")
    async with connected(user) as client:
        await client.call_tool("memory_user_edits", {"command": "remove", "id": record["id"]})
        await client.call_tool("memory_user_edits", {"command": "add", "text": "My card is 4111 1111 1111 1111."})
        assert "May" not in (await client.call_tool("conversation_search", {"query": "merger"})).content[0].text
        assert (await client.call_tool("conversation_search", {"query": ["merger"]})).is_error
        assert (await client.call_tool("no_such_tool", {})).is_error
    assert "The plan is Gold." in fact_texts(user) and "4111" not in str(user.memory("GET", "/export"))


async def test_read_mode_changes_nothing_and_off_reads_nothing(user):
    async with connected(user.having(mode="read")) as client:
        assert not (await client.call_tool("memory_user_edits", {"command": "view"})).is_error
        assert (await client.call_tool("memory_user_edits", {"command": "add", "text": "I ski."})).is_error
    async with connected(user.having(mode="off")) as client:
        assert (await client.list_tools()).tools == []
        assert (await client.call_tool("recent_chats", {})).is_error
    assert fact_texts(user) == []


@pytest.mark.parametrize(
    "content", [b"{", b"[]", b'{"jsonrpc":"2.0","id":1,"method":"\\ud83d"}', b"[" * 100_000], ids=len
)
def test_a_malformed_message_is_answered_with_an_error(user, content):
    headers = user.headers | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    response = user.product.http.post("/mcp", content=content, headers=headers)
    assert response.status_code < 500 and "error" in response.json()
