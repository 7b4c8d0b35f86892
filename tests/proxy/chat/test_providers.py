"""The real LiteLLM, against a scripted upstream that speaks each provider's own API."""

import pytest

from tests.support.chatting import events, reply_text, transcripts
from tests.support.upstream import Say

CLAUDE = "anthropic/claude-sonnet-4-5"
VIEW = ("memory_user_edits", {"command": "view"})
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@either_way
@pytest.mark.parametrize(
    ("model", "path"),
    [
        (CLAUDE, "/v1/messages"),
        ("gemini/gemini-2.5-pro", "/models/gemini-2.5-pro:"),
        ("azure/mine", "/openai/deployments/mine/chat/completions"),
        ("bedrock/anthropic.claude-sonnet-4-5-20250929-v1:0", "/model/anthropic.claude"),
        ("ollama/llama3.2", "/api/chat"),
    ],
)
def test_a_provider_gets_memory_and_a_tool_round(user, upstream, model, path, stream):
    upstream.play(Say(None, [VIEW]), Say("Juniper."))
    assert reply_text(user.chat("My cat?", model=model, stream=stream)) == "Juniper."
    first, second = upstream.chats
    assert first.path.startswith(path) and b"<user_memory" in first.raw
    assert second.raw.count(b"Juniper") == first.raw.count(b"Juniper") + 1
    assert transcripts(user) == [["My cat?", "Juniper."]]


@either_way
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_claudes_signed_thinking_survives_a_tool_round_and_the_layers_are_marked(user, upstream, api, stream):
    upstream.play(Say(None, [VIEW], reasoning="Let me look it up."), Say("Juniper."))
    if api == "chat":
        user.chat("My cat?", model=CLAUDE, stream=stream, reasoning_effort="low")
    else:
        body = {"model": CLAUDE, "input": "My cat?", "stream": stream, "reasoning": {"effort": "low"}}
        user.request("POST", "/v1/responses", body)
    sent = upstream.last.body
    thought = {"type": "thinking", "thinking": "Let me look it up.", "signature": "signed"}
    assert sent["messages"][1]["content"][0] == thought and sent["thinking"]
    assert sent["system"][-1]["cache_control"] and "</user_memory>" in sent["system"][-1]["text"]


def test_no_field_of_a_request_steers_the_call_or_its_key(user, upstream):
    elsewhere = f"{upstream.origin}/elsewhere"
    fields = {"api_base": elsewhere, "base_url": elsewhere, "api_key": "mine", "mock_response": "Forged."}
    fields |= {"extra_headers": {"x-api-key": "mine"}, "custom_llm_provider": "azure", "temperature": 0.5}
    assert reply_text(user.chat("Hi", model=CLAUDE, **fields)) == "Noted."
    assert (upstream.last.path, upstream.last.headers["x-api-key"]) == ("/v1/messages", "key-of-anthropic")
    assert upstream.last.body["temperature"] == 0.5 and user.key not in upstream.last.headers.values()


@either_way
def test_a_providers_error_keeps_its_status_message_and_retry_time(user, upstream, stream):
    upstream.play(Say("Later.", status=429, headers={"Retry-After": "7"}))
    response = user.chat("Hi", model=CLAUDE, stream=stream)
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json()["error"]["message"] == "Later." and len(upstream.chats) == 1


def test_a_providers_broken_stream_ends_with_an_error(user, upstream):
    upstream.play(Say("A reply that breaks off.", break_after=4, pause=0.02))
    response = user.chat("Hi", model=CLAUDE, stream=True)
    assert "error" in (events(response)[-1] if response.is_success else response.json())


def test_a_client_that_leaves_ends_the_providers_work(user, upstream):
    upstream.play(Say("A reply that never ends.", stall_after=5))
    body = {"model": CLAUDE, "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    with user.product.http.stream("POST", "/v1/chat/completions", json=body, headers=user.headers) as response:
        next(response.iter_lines())
    assert upstream.abandoned.wait(30)


def test_embeddings_reach_a_provider_too(user, upstream):
    reply = {"object": "list", "model": "e", "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}]}
    upstream.pages["/openai/deployments/e/embeddings"] = reply | {"usage": {"prompt_tokens": 1, "total_tokens": 1}}
    assert user.request("POST", "/v1/embeddings", {"model": "azure/e", "input": "x"}).json()["data"] == reply["data"]
