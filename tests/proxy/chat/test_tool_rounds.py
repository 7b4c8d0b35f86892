import json

import pytest

from tests.support.chatting import events, offered, reply_text, transcripts
from tests.support.upstream import Say

OURS = {"conversation_search", "recent_chats", "memory_user_edits"}
VIEW = ("memory_user_edits", {"command": "view"})
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@either_way
def test_the_model_uses_a_memory_tool_and_the_client_sees_one_reply(user, upstream, stream):
    upstream.play(Say("One moment.", [VIEW], reasoning="Look it up."), Say("Juniper."))
    response = user.chat("My cat?", stream=stream)
    assert reply_text(response) == "One moment.\n\nJuniper." and "memory_user_edits" not in response.text
    asked, result = upstream.last.body["messages"][-2:]
    assert asked["reasoning_content"] == "Look it up." and result["tool_call_id"] == asked["tool_calls"][0]["id"]
    assert "Juniper" in result["content"] and offered(upstream.last.body) == OURS
    assert ("usage" in response.text) != stream
    assert transcripts(user) == [["My cat?", "One moment.\n\nJuniper."]]
    assert "memory_user_edits" in user.request("GET", f"/debug/requests/{response.headers['x-memory-request']}").text


@either_way
def test_the_fifth_request_has_no_memory_tools_and_is_the_last(user, upstream, stream):
    upstream.play(Say(None, [("recent_chats", "{broken")]))
    response = user.chat("Hi", stream=stream)
    assert [offered(each.body) for each in upstream.chats] == [OURS] * 4 + [set()]
    assert (events(response)[-1] if stream else response.json())["choices"][0]["finish_reason"] == "stop"
    assert "recent_chats" not in response.text


def test_the_client_gets_its_own_calls_alone_and_its_round_continues_the_turn(user, upstream):
    upstream.play(Say(None, [VIEW, ("weather", {})]), Say("Cold."))
    message = user.chat("Frost?", tools=[WEATHER]).json()["choices"][0]["message"]
    (call,) = message["tool_calls"]
    assert call["function"]["name"] == "weather" and len(upstream.chats) == 1
    result = {"role": "tool", "tool_call_id": call["id"], "content": "-3"}
    user.chat(messages=[{"role": "user", "content": "Frost?"}, message, result], tools=[WEATHER])
    assert transcripts(user) == [["Frost?", "Cold."]]


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 2},
        {"response_format": {"type": "json_object"}},
        {"tools": [WEATHER], "tool_choice": "required"},
        {"tools": [{"type": "function", "function": {"name": "recent_chats"}}]},
    ],
)
def test_no_tools_are_offered_where_they_would_change_the_answer(user, upstream, fields):
    user.chat("Hi", **fields)
    assert upstream.last.body.get("tools") == fields.get("tools")


@either_way
def test_an_error_in_a_later_round_reaches_the_client(user, upstream, stream):
    upstream.play(Say(None, [VIEW]), Say("Overloaded", status=529))
    response = user.chat("Hi", stream=stream)
    assert response.status_code == (200 if stream else 529)
    assert (events(response)[-1] if stream else response.json())["error"]["message"] == "Overloaded"


def test_a_model_that_refuses_tools_gets_passages_and_is_not_offered_them_again(user, upstream):
    past = [
        {"role": "user", "content": "Which kayak suits a beginner?"},
        {"role": "assistant", "content": "The Otter."},
    ]
    user.memory("POST", "/conversations", {"messages": past})
    upstream.script = lambda body: Say("plain does not support tools", status=400) if "tools" in body else Say()
    for _ in range(2):
        assert user.having(mode="read").chat("Which kayak suits a beginner, again?", model="plain").is_success
        assert "Otter" in upstream.last.body["messages"][-1]["content"]
    assert len(upstream.chats) == 3


def test_a_refusal_of_the_clients_own_tools_teaches_nothing(user, upstream):
    upstream.script = lambda body: Say("Unsupported tool", status=400) if "weather" in json.dumps(body) else Say()
    assert user.chat("Hi", model="picky", tools=[WEATHER]).status_code == 400
    user.chat("Hi", model="picky")
    assert offered(upstream.last.body) == OURS
