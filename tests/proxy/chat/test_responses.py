import json

import openai
import pytest

from tests.support.chatting import events, offered, transcripts
from tests.support.upstream import Say

VIEW = ("memory_user_edits", {"command": "view"})
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": False}
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
either_upstream = pytest.mark.parametrize("model", ["test-model", "chat-only"], ids=["native", "bridged"])


@pytest.fixture
def ask(user):
    """Through the real SDK, whose stream helper checks the order of events."""
    client = user.openai()

    def ask(stream=False, model="test-model", **fields):
        if not stream:
            return client.responses.create(model=model, **fields)
        with client.responses.stream(model=model, **fields) as streamed:
            return streamed.get_final_response()

    return ask


def post(user, **fields):
    return user.request("POST", "/v1/responses", {"model": "test-model", "input": "Hi", **fields})


@either_way
@either_upstream
def test_a_chain_of_responses_is_one_conversation_with_memory(user, ask, upstream, stream, model):
    upstream.play(Say(None, [VIEW], reasoning="Look it up."), Say("Juniper."), Say("Two."))
    first = ask(stream, model, instructions="Be terse.", input="My cat?")
    assert (first.output_text, first.instructions, first.tools) == ("Juniper.", "Be terse.", [])
    assert ([item.type for item in first.output], first.usage.total_tokens) == (["message"], 36)
    assert "Look it up." in upstream.last.raw.decode()

    second = ask(stream, model, previous_response_id=first.id, input="Her age?")
    assert (second.previous_response_id, second.instructions) == (first.id, None)
    assert "<user_memory" in upstream.last.raw.decode() and "Be terse." not in upstream.last.raw.decode()
    assert transcripts(user) == [["My cat?", "Juniper.", "Her age?", "Two."]]


def test_a_streams_id_stands_for_its_last_round(user, upstream):
    upstream.play(Say(None, [VIEW]), Say("Juniper."))
    seen = {event["response"]["id"] for event in events(post(user, stream=True)) if "response" in event}
    (first_round,) = seen
    post(user, previous_response_id=first_round)
    assert upstream.last.body["previous_response_id"] not in (None, first_round)


@either_way
@either_upstream
def test_the_clients_own_tool_round_continues_the_turn(user, ask, upstream, stream, model):
    upstream.play(Say(None, [VIEW, ("weather", {"city": "Oslo"})], reasoning="Ask."), Say("Cold."))
    first = ask(stream, model, input="Frost?", tools=[WEATHER])
    (call,) = [item for item in first.output if item.type == "function_call"]
    assert (call.name, json.loads(call.arguments), [tool.name for tool in first.tools]) == (
        "weather",
        {"city": "Oslo"},
        ["weather"],
    )

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "-3"}
    ask(stream, model, previous_response_id=first.id, input=[result], tools=[WEATHER])
    assert transcripts(user) == [["Frost?", "Cold."]]
    if model == "chat-only":
        _, said, asked, answered = upstream.last.body["messages"]
        assert (said["content"], asked["reasoning_content"], answered["content"]) == ("Frost?", "Ask.", "-3")
        assert [each["id"] for each in asked["tool_calls"]] == [answered["tool_call_id"]]
    else:
        # The upstream still waits for the result of the call that the client never saw.
        assert [item["type"] for item in upstream.last.body["input"]] == ["function_call_output"] * 2


def test_a_resent_history_is_recognised_and_stored_whatever_store_says(user, ask, upstream):
    upstream.play(Say("One moment.", [VIEW]), Say())
    history = [{"role": "developer", "content": "Be terse."}, {"role": "user", "content": "About bees"}]
    history += [item.model_dump(exclude_none=True) for item in ask(input=history, store=False).output]
    ask(input=[*history, {"role": "user", "content": [{"type": "input_text", "text": "And wasps?"}]}], store=False)
    assert transcripts(user) == [["About bees", "One moment.\n\nNoted.", "And wasps?", "Noted."]]


@either_upstream
def test_an_id_serves_only_its_own_user_and_scope(user, upstream, model):
    own = post(user, model=model).json()["id"]
    for other in (user.product.user(), user.having(scope="work")):
        assert post(other, model=model, previous_response_id=own).status_code == 404
        assert other.request("GET", f"/v1/responses/{own}").status_code == 404
    assert [each.method for each in upstream.received if "responses" in each.path or "chat" in each.path] == ["POST"]


@either_upstream
def test_a_temporary_chain_goes_on_and_leaves_no_conversation(user, upstream, model):
    temporary = user.having(mode="off")
    first = post(temporary, model=model).json()
    assert post(temporary, model=model, previous_response_id=first["id"]).is_success
    assert not transcripts(user) and "Juniper" not in upstream.last.raw.decode()


def test_a_bridged_history_does_not_bring_back_what_was_forgotten(user, upstream):
    first = post(user, model="chat-only", input="About bees").json()
    second = post(user, model="chat-only", input="The codename is Zephyrine", previous_response_id=first["id"]).json()
    user.memory("POST", "/forget", {"text": "Zephyrine"})
    assert post(user, model="chat-only", previous_response_id=second["id"]).is_success
    assert "About bees" in upstream.last.raw.decode() and "Zephyrine" not in upstream.last.raw.decode()


def test_a_stored_response_comes_back_without_the_layers_until_it_is_deleted(user, upstream):
    made = post(user, instructions="Be terse.").json()
    path = f"/v1/responses/{made['id']}"
    upstream.pages[path] = made | {name: upstream.last.body[name] for name in ("instructions", "tools")}
    assert user.request("GET", path).json() == made
    assert user.request("DELETE", path).is_success and upstream.received[-1].method == "DELETE"
    assert user.request("GET", path).status_code == 404


def test_an_upstream_without_the_api_is_bridged_and_not_asked_again(user, upstream):
    upstream.pages["/v1/responses"] = None
    image = {"type": "input_image", "image_url": "data:,x"}
    fields = {"input": [{"role": "user", "content": [image]}], "max_output_tokens": 50, "store": True, "top_k": 3}
    fields["text"] = {"format": {"type": "json_schema", "name": "row", "schema": {}}}
    for _ in range(2):
        assert post(user, model="old-server", **fields).json()["output"][0]["content"][0]["text"] == "Noted."
    assert [each.path for each in upstream.received].count("/v1/responses") == 1
    sent = upstream.last.body
    assert sent.pop("messages")[1]["content"] == [{"type": "image_url", "image_url": {"url": "data:,x"}}]
    reply_format = {"type": "json_schema", "json_schema": {"name": "row", "schema": {}}}
    assert sent == {"model": "old-server", "max_tokens": 50, "top_k": 3, "response_format": reply_format}


def test_an_unknown_model_is_not_taken_for_a_missing_api(user, upstream):
    upstream.play(Say("No such model", status=404))
    assert post(user, model="pulled-later").status_code == 404
    upstream.play(Say())
    post(user, model="pulled-later")
    assert upstream.last.path == "/v1/responses" and offered(upstream.last.body)


def test_a_free_text_tool_is_bridged_and_a_hosted_one_is_refused_by_name(user, upstream):
    upstream.play(Say(None, [("patch", {"input": "+ a line"})]))
    (call,) = post(user, model="chat-only", tools=[{"type": "custom", "name": "patch"}]).json()["output"]
    assert (call["type"], call["input"]) == ("custom_tool_call", "+ a line")
    refused = post(user, model="chat-only", tools=[{"type": "file_search"}])
    assert refused.status_code == 400 and "file_search" in refused.json()["error"]["message"]


@either_upstream
def test_a_broken_stream_raises_in_the_sdk(ask, upstream, model):
    upstream.play(Say("A reply that breaks off before its end.", break_after=6))
    with pytest.raises(openai.APIError, match="broke off"):
        ask(True, model, input="Hi")


def test_the_echo_model_answers_here_too(ask):
    assert "Juniper" in ask(True, "memstrata-echo", input="Hi").output_text
