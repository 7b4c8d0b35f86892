"""A refused request sheds what memory added, whatever the error's words."""

import json
import uuid

import pytest

from tests.support.chatting import events, offered, reply_text, transcripts
from tests.support.product import Product
from tests.support.upstream import Say

VIEW = ("memory_user_edits", {"command": "view"})
NO = Say("Invalid request.", status=400)
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
every_path = pytest.mark.parametrize(
    ("api", "prefix"),
    [("chat", ""), ("responses", ""), ("responses", "bridged/"), ("chat", "anthropic/")],
    ids=["direct", "responses", "bridged", "litellm"],
)


@pytest.fixture
def model():
    """One that the proxy has learned nothing of."""
    return f"model-{uuid.uuid4().hex[:8]}"


def ask(user, api, model, stream):
    if api == "chat":
        return user.chat("Hi", model=model, stream=stream)
    return user.request("POST", "/v1/responses", {"model": model, "input": "Hi", "stream": stream})


def has_system(body):
    return bool(body.get("system") or body.get("instructions") or '"role": "system"' in json.dumps(body))


@either_way
@every_path
def test_the_layers_move_to_the_first_user_message_and_stay_there(user, upstream, model, api, prefix, stream):
    upstream.script = lambda body: NO if has_system(body) else Say()
    for requests in (3, 4):
        response = ask(user, api, prefix + model, stream)
        assert (response.status_code, response.headers["x-memory-status"]) == (200, "on")
        assert len(upstream.chats) == requests and b"Juniper" in upstream.last.raw
    assert [bool(each.body.get("tools")) for each in upstream.chats] == [True, False, False, False]
    assert transcripts(user) == [["Hi", "Noted."]] * 2


@either_way
@every_path
def test_the_last_resort_is_the_clients_own_request(user, upstream, model, api, prefix, stream):
    upstream.script = lambda body: Say("Filtered.", status=422) if "Juniper" in json.dumps(body) else Say()
    for requests in (4, 5):
        response = ask(user, api, prefix + model, stream)
        assert (response.status_code, response.headers["x-memory-status"]) == (200, "degraded")
        assert len(upstream.chats) == requests
    assert transcripts(user) == [["Hi", "Noted."]] * 2
    assert ask(user.product.user(), api, prefix + model, stream).headers["x-memory-status"] == "on"


@either_way
@every_path
def test_a_refused_hidden_round_is_answered_without_the_tools(user, upstream, model, api, prefix, stream):
    upstream.play(Say("One moment.", [VIEW]), NO, Say("Juniper."))
    response = ask(user, api, prefix + model, stream)
    assert response.is_success and "Invalid request" not in response.text
    assert b"memory_user_edits" not in upstream.last.raw and b"<user_memory" in upstream.last.raw
    assert transcripts(user) == [["Hi", "One moment.\n\nJuniper."]]


def test_the_client_gets_its_own_requests_error_and_nothing_is_learned(user, upstream, model):
    upstream.script = lambda body: Say(f"Refused {len(json.dumps(body))}", status=400)
    response = user.chat("Hi", model=model)
    own = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
    assert upstream.last.body == own and response.json()["error"]["message"] == f"Refused {len(json.dumps(own))}"
    assert response.headers["x-memory-status"] == "on"
    upstream.play(Say())
    user.chat("Hi", model=model)
    assert offered(upstream.last.body)


def test_a_request_that_memory_did_not_change_is_sent_once(user, upstream, model):
    upstream.play(NO)
    signed = {"role": "assistant", "content": "Hello", "thinking_blocks": [{"type": "thinking"}]}
    messages = [{"role": "user", "content": "Hi"}, signed, {"role": "user", "content": "Bye"}]
    assert user.having(mode="off").chat(model=model, messages=messages).status_code == 400
    assert len(upstream.chats) == 1


def test_a_step_whose_stream_broke_is_not_remembered(user, upstream, model):
    upstream.play(NO, Say("A reply that breaks off.", break_after=2), Say())
    assert "error" in events(user.chat("Hi", model=model, stream=True))[-1]
    user.chat("Hi", model=model, stream=True)
    assert offered(upstream.last.body)


def test_one_users_reasoning_effort_leaves_others_their_tools(user, upstream, model):
    upstream.script = lambda body: NO if "tools" in body and body.get("reasoning_effort") == "high" else Say()
    assert reply_text(user.chat("Hi", model=model, reasoning_effort="high")) == "Noted."
    for fields in ({}, {"reasoning_effort": "none"}):
        user.product.user().chat("Hi", model=model, **fields)
        assert offered(upstream.last.body)


def test_one_long_conversation_leaves_short_ones_their_tools(user, upstream, model):
    upstream.script = lambda body: NO if "tools" in body and len(json.dumps(body)) > 20_000 else Say()
    assert user.chat("word " * 4_000, model=model).is_success
    user.chat("Hi", model=model)
    assert offered(upstream.last.body)


def test_the_operator_sees_which_model_stepped_down_and_none_of_the_request(user, upstream, model):
    upstream.script = lambda body: Say("Cannot say Zephyrine", status=400) if "tools" in body else Say()
    response = user.chat("Zephyrine", model=model, reasoning_effort="Zephyrine", Zephyrine=1)
    reason = f"{model} answered 400 to /v1/chat/completions (reasoning effort), and accepted it without the memory"
    doctor = user.product.run("doctor", "models")
    metrics = user.request("GET", "/metrics").text
    page = user.request("GET", f"/?app=default&scope=&user={user.name}&request={response.headers['x-memory-request']}")
    assert doctor.returncode == 0 and reason in doctor.stdout and reason in page.text
    assert f'memstrata_stepped_down{{model="{model}",status="400",step="no_tools"}} 1.0' in metrics
    assert "Zephyrine" not in doctor.stdout + metrics


def test_the_operators_prompt_moves_with_the_layers_and_goes_last(tmp_path, upstream):
    with Product(tmp_path, upstream_url=upstream.url, system_prompt="Be kind.") as product:
        user = product.start("--no-worker").user(mode="off")
        upstream.script = lambda body: NO if "Be kind." in json.dumps(body) else Say()
        assert user.chat("Hi").headers["x-memory-status"] == "off"
    sent = [[message["content"] for message in each.body["messages"]] for each in upstream.chats]
    assert sent == [["Be kind.", "Hi"], ["Be kind.\n\nHi"], ["Hi"]]
