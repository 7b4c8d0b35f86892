"""A URL in a message must not make LiteLLM fetch from the proxy's own network. Both servers here are the test's."""

import pytest
from aiohttp import web

from prompt_layers.routing import load_litellm
from tests.support.upstream import ScriptedUpstream

MODELS = [
    "anthropic/claude-sonnet-4-5",
    "gemini/gemini-2.5-pro",
    "azure/mine",
    "bedrock/anthropic.claude-sonnet-4-5-20250929-v1:0",
    "ollama/llama3.2",
]


@pytest.fixture
def private():
    with ScriptedUpstream() as server:
        yield server


def parts_naming(url):
    return [
        {"type": "image_url", "image_url": {"url": f"{url}.png"}},
        {"type": "image_url", "image_url": url},
        {"type": "file", "file": {"file_id": f"{url}.pdf"}},
        {"type": "file", "file": {"file_data": f"{url}.pdf"}},
        {"type": "document", "source": {"type": "url", "url": f"{url}.pdf"}},
    ]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("model", MODELS)
def test_a_private_address_is_not_fetched(user, private, model, host):
    for part in parts_naming(private.origin.replace("127.0.0.1", host) + "/secret"):
        messages = [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, part]}]
        response = user.request("POST", "/v1/chat/completions", {"model": model, "messages": messages})
        assert not private.received, (part, response.text)


async def test_a_redirect_to_a_private_address_is_not_followed(upstream, private, monkeypatch):
    litellm = load_litellm()
    monkeypatch.setattr(litellm, "user_url_allowed_hosts", [upstream.origin.removeprefix("http://")])
    upstream.pages["/public.png"] = lambda _: web.Response(status=302, headers={"Location": f"{private.origin}/a.png"})
    image = {"type": "image_url", "image_url": {"url": f"{upstream.origin}/public.png"}}
    with pytest.raises(litellm.BadRequestError):
        await litellm.acompletion(
            "gemini/gemini-2.5-pro", [{"role": "user", "content": [image]}], api_base=upstream.origin, api_key="made-up"
        )
    assert [each.path for each in upstream.received] == ["/public.png"]
    assert not private.received
