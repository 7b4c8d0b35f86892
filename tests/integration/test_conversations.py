"""Each real client holds a streamed conversation in which the model uses the client's tool and, unseen, memory's."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pytest

from tests.integration import clients
from tests.integration.clients import INSTRUCTIONS, WEATHER, Errand, Seen
from tests.support.chatting import offered, transcripts
from tests.support.upstream import Say

EARLIER = ["Which rose suits a north wall?", "Try the Alberic Barbier rose."]
QUESTIONS = ["Can I plant that rose today?", "And next week?"]
ANSWERS = ["Not in this frost.", "Yes, once it thaws."]
SCRIPT = [
    Say("Let me look.", calls=[("conversation_search", {"query": "rose"})], reasoning="Which rose was it?"),
    Say(None, calls=[("weather", {"city": "Oslo"})]),
    Say(ANSWERS[0]),
    Say(None, calls=[("recent_chats", {})]),
    Say(ANSWERS[1]),
]
CHAT, RESPONSES = ("test-model", "/v1/chat/completions"), ("test-model", "/v1/responses")
BRIDGED = ("chat-only", "/chat-only/v1/chat/completions")
MESSAGES = ("claude-opus-5-5", "/v1/messages")


def check(client, user, upstream, route):
    model, path = route
    earlier = [{"role": role, "content": text} for role, text in zip(("user", "assistant"), EARLIER, strict=True)]
    user.memory("POST", "/conversations", {"messages": earlier})
    upstream.play(*SCRIPT)

    seen = client(Errand(f"{user.product.url}/v1", {"X-Memory-User": user.name}, model, QUESTIONS))

    assert seen.calls == ["weather"]
    assert "".join(seen.pieces).strip() == "Let me look." + "".join(ANSWERS)
    assert max(map(len, seen.pieces)) < min(map(len, ANSWERS))
    assert [chat.path for chat in upstream.chats] == [path] * len(SCRIPT)
    bodies = [chat.body for chat in upstream.chats]
    for body in bodies:
        assert str(body).count(INSTRUCTIONS) == str(body).count("Juniper") == 1
        assert offered(body) >= {"weather", "conversation_search"}
    assert "Alberic" not in str(bodies[0]) and "Alberic" in str(bodies[1])
    assert "Frost in Oslo" in str(bodies[2])
    assert "previous_response_id" in bodies[3] or ANSWERS[0] in str(bodies[3])
    assert transcripts(user) == [[QUESTIONS[0], f"Let me look.\n\n{ANSWERS[0]}", QUESTIONS[1], ANSWERS[1]], EARLIER]


@pytest.mark.parametrize(
    ("client", "route"),
    [
        pytest.param(clients.openai_chat, CHAT, id="openai-chat"),
        pytest.param(clients.openai_responses, RESPONSES, id="openai-responses"),
        pytest.param(clients.openai_responses, BRIDGED, id="openai-bridged"),
        pytest.param(clients.anthropic_messages, MESSAGES, id="anthropic"),
        pytest.param(clients.anthropic_messages, CHAT, id="anthropic-bridged"),
        pytest.param(clients.langchain, CHAT, id="langchain-chat"),
        pytest.param(partial(clients.langchain, responses=True), RESPONSES, id="langchain-responses"),
        pytest.param(partial(clients.langchain, responses=True), BRIDGED, id="langchain-bridged"),
        pytest.param(clients.agents, RESPONSES, id="agents"),
        pytest.param(clients.agents, BRIDGED, id="agents-bridged"),
        pytest.param(partial(clients.agents, chained=True), RESPONSES, id="agents-chained"),
        pytest.param(partial(clients.agents, chained=True), BRIDGED, id="agents-chained-bridged"),
    ],
)
def test_a_python_client_gets_memory_sees_only_its_own_tool_and_is_stored_once(user, upstream, client, route):
    check(client, user, upstream, route)


@pytest.mark.parametrize(
    ("api", "route"),
    [("chat", CHAT), ("responses", RESPONSES), ("responses", BRIDGED)],
    ids=["chat", "responses", "bridged"],
)
def test_the_node_client_gets_memory_sees_only_its_own_tool_and_is_stored_once(user, upstream, node, api, route):
    def client(errand):
        given = json.dumps(asdict(errand) | {"instructions": INSTRUCTIONS, "tool": WEATHER})
        return Seen(**json.loads(node(Path(__file__).with_name("client.js").read_text(), api, given)))

    check(client, user, upstream, route)
