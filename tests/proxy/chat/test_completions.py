import json
import socket

import httpx
import pytest

from tests.support.chatting import events, reply_text, transcripts
from tests.support.product import wait_for
from tests.support.upstream import Say

PATH = "/v1/chat/completions"
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@either_way
def test_a_turn_gets_memory_and_is_stored_by_the_time_it_ends(user, upstream, stream):
    upstream.play(Say("<think>hm</think>Привет, 世界", headers={"X-Request-Id": "r1", "Set-Cookie": "a=b"}))
    response = user.chat("Greet me", stream=stream)
    assert reply_text(response) == "<think>hm</think>Привет, 世界"
    assert transcripts(user) == [["Greet me", "Привет, 世界"]]
    assert "Juniper" in upstream.last.body["messages"][0]["content"]
    assert (response.headers["x-request-id"], response.headers["x-memory-status"]) == ("r1", "on")
    assert "set-cookie" not in response.headers

    again = user.chat("Greet me", '<details type="reasoning">hm</details>\nПривет, 世界', "Again", stream=stream)
    assert again.headers["x-memory-conversation"] == response.headers["x-memory-conversation"]
    assert not any(name.startswith("x-memory") or name == "cookie" for name in upstream.last.headers)


@either_way
def test_each_turn_of_a_conversation_leaves_its_debug_record(user, upstream, stream):
    history, ids = [], []
    for number in range(3):
        response = user.chat(*history, f"Question {number}", stream=stream)
        history += [f"Question {number}", reply_text(response)]
        ids.insert(0, response.headers["x-memory-request"])
        assert [each["id"] for each in user.request("GET", "/debug/requests").json()["data"]] == ids


def test_the_clients_instructions_and_the_layers_become_one_message(user, upstream):
    marked = {"type": "text", "text": "Be terse.", "cache_control": {"type": "ephemeral"}}
    messages = [{"role": "developer", "content": [marked]}, {"role": "system", "content": "Be kind."}]
    user.request("POST", PATH, {"model": "m", "messages": [*messages, {"role": "user", "content": "Hi"}]})
    head, said = upstream.last.body["messages"]
    assert (head["role"], head["content"][:2]) == ("developer", [marked, {"type": "text", "text": "Be kind."}])
    assert "Juniper" in head["content"][2]["text"] and said == {"role": "user", "content": "Hi"}


def test_what_the_proxy_does_not_know_passes_both_ways(user, upstream):
    reply = b'{ "choices": [{"message": {"content": "Hi"}}],  "vendor": 1.50 }'
    upstream.play(Say(raw=reply, headers={"Content-Type": "application/json"}))
    body = {"model": "m", "messages": [{"role": "user", "content": "cut \ud83d", "x": 1}], "seed": 10**30, "top_k": 3}
    response = user.product.http.post(PATH, content=json.dumps(body), headers=user.having(recall="off").headers)
    assert (response.content, response.headers["x-memory-status"]) == (reply, "on")
    assert upstream.last.body | {"messages": upstream.last.body["messages"][1:]} == body


def test_a_long_history_is_cut_to_the_tables_window(user, upstream):
    history = [f"Message {number}. " + "Some more words. " * 20 for number in range(61)]
    user.chat(*history, model="small")
    kept = [message["content"] for message in upstream.last.body["messages"][1:]]
    assert 1 < len(kept) < 30 and kept == history[-len(kept) :]


@pytest.mark.parametrize("recall", ["tools", "inline"])
def test_a_long_conversation_goes_on_whole_and_each_turn_is_stored_once(user, upstream, recall):
    history = [f"Message {number}. " + "Some more words. " * 20 + "End." for number in range(61)]
    for turn in range(3):
        upstream.play(Say(f"Reply {turn}."))
        user.having(recall=recall).chat(*history)
        assert [message["content"] for message in upstream.last.body["messages"][1:-1]] == history[:-1]
        history += [f"Reply {turn}.", f"Question {turn}?"]
    assert transcripts(user) == [history[:-1]]
    assert history[30] in reply_text(user.chat(*history, model="memstrata-echo"))


@either_way
def test_the_echo_model_shows_the_prompt_and_only_the_question_is_stored(user, upstream, stream):
    shown = reply_text(user.chat("Who am I?", model="memstrata-echo", stream=stream))
    assert "Juniper" in shown and "[user]\nWho am I?" in shown
    assert transcripts(user) == [["Who am I?"]] and not upstream.chats


@either_way
def test_an_upstreams_error_passes_with_its_headers_and_nothing_is_stored(user, upstream, stream):
    upstream.play(Say("Later.", status=429, headers={"Retry-After": "7", "X-RateLimit-Reset-Tokens": "1s"}))
    response = user.chat("Hi", stream=stream)
    assert (response.status_code, response.json()["error"]["type"]) == (429, "scripted_error")
    assert (response.headers["retry-after"], response.headers["x-ratelimit-reset-tokens"]) == ("7", "1s")
    assert len(upstream.chats) == 1 and not transcripts(user)


@pytest.mark.parametrize(
    ("say", "status", "cause"),
    [
        (Say(raw=b"<h1>Bad gateway</h1>", status=503), 503, "Bad gateway"),
        (Say(raw=b"<html>Welcome</html>"), 502, "base URL"),
        (Say(raw=b"", status=307, headers={"Location": "/elsewhere"}), 502, "redirects"),
    ],
)
def test_what_is_no_reply_of_the_api_becomes_an_error_in_its_shape(user, upstream, say, status, cause):
    upstream.play(say)
    response = user.chat("Hi")
    assert response.status_code == status and cause in response.json()["error"]["message"]
    assert "/elsewhere" not in [each.path for each in upstream.received]


@pytest.mark.parametrize(
    "say",
    [
        Say("0123456789 and more", break_after=3),
        Say(raw=b'data: {"choices": [{"delta": {"content": "0123456789"}}]}\n\ndata: {"choi'),
    ],
    ids=["connection lost", "ended in mid-frame"],
)
def test_a_broken_stream_ends_with_an_error_and_keeps_what_was_said(user, upstream, say):
    upstream.play(say)
    response = user.chat("Count", stream=True)
    assert events(response)[-1]["error"]["code"] == "upstream_broken" and "[DONE]" not in response.text
    assert transcripts(user) == [["Count", "0123456789"]]


def test_a_finished_stream_needs_no_done(user, upstream):
    upstream.play(Say(raw=b'data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}'))
    response = user.chat("Hi", stream=True)
    assert reply_text(response) == "Hi" and response.text.endswith("data: [DONE]\n\n")


def test_a_client_that_leaves_a_stream_ends_the_upstreams_work(user, upstream):
    upstream.play(Say("0123456789 and more", stall_after=3))
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Count"}]}
    with user.product.http.stream("POST", PATH, json=body, headers=user.headers) as response:
        next(line for line in response.iter_lines() if "56789" in line)
    assert upstream.abandoned.wait(30)
    assert wait_for(lambda: transcripts(user)) == [["Count", "0123456789"]]


def sent_by_hand(user, **fields):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}], **fields})
    head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nX-Memory-User: {user.name}\r\nContent-Length: {len(body)}"
    connection = socket.create_connection(("127.0.0.1", user.product.port))
    connection.sendall(f"{head}\r\n\r\n{body}".encode())
    return connection


def test_a_client_that_stops_waiting_ends_the_upstreams_work(user, upstream):
    upstream.play(Say(delay=100))
    with sent_by_hand(user):
        wait_for(lambda: upstream.chats)
    assert upstream.abandoned.wait(30)
    assert wait_for(lambda: transcripts(user)) == [["Hi"]]


def test_a_client_that_does_not_read_holds_the_upstream_back(user, upstream):
    size = 100 * 2**20
    upstream.play(Say("", reasoning="x" * size, piece=2**16))
    with sent_by_hand(user, stream=True):
        seen = [-1] * 10
        wait_for(lambda: seen.append(upstream.bytes_sent) or 0 < seen[-10] == seen[-1])
        assert upstream.bytes_sent < size / 2
    assert upstream.abandoned.wait(30)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"model": "m"}, "`messages`"),
        ({"messages": []}, "`messages`"),
        ({"messages": ["Hi"]}, "`messages`"),
        ({"messages": [{"content": "Hi"}]}, "`role`"),
        ({"messages": [{"role": "user", "content": 7}]}, "`content`"),
        ({"messages": [{"role": "user", "content": "Hi"}], "model": ["m"]}, "`model`"),
        ({"messages": [{"role": "user", "content": "Hi"}], "tools": "all"}, "`tools`"),
    ],
)
def test_a_bad_body_gets_a_400_that_names_the_field(user, upstream, body, cause):
    response = user.request("POST", PATH, body)
    assert response.status_code == 400 and cause in response.json()["error"]["message"] and not upstream.chats


def test_a_body_past_the_limit_gets_413_even_without_a_length(user):
    response = httpx.post(user.product.url + PATH, content=iter([b" " * 2**20] * 51), timeout=60, trust_env=False)
    assert response.status_code == 413


def test_housekeeping_goes_bare_and_leaves_no_trace(user, upstream):
    task = "### Task:\nMake a title.\n<chat_history>\nUSER: Remember that I fence.\n</chat_history>"
    assert user.chat(task).headers["x-memory-status"] == "off"
    assert upstream.last.body == {"model": "test-model", "messages": [{"role": "user", "content": task}]}
    assert not transcripts(user)


@pytest.mark.parametrize(
    "summary",
    [
        [("system", "Be brief.\n[CONVERSATION SUMMARY]\nThey spoke of bees.")],
        [("user", "Bees?"), ("user", "Another language model started to solve this problem and wrote: bees.")],
    ],
    ids=["Open WebUI", "Codex"],
)
def test_a_client_that_summarises_its_history_loses_no_stored_turn(user, summary):
    def ask(*messages):
        body = {"model": "test-model", "messages": [{"role": role, "content": text} for role, text in messages]}
        assert user.product.http.post(PATH, json=body, headers=user.headers | {"thread-id": "7"}).is_success

    ask(("user", "Bees?"))
    ask(*summary, ("user", "Wasps?"))
    ask(*summary, ("user", "Wasps?"), ("assistant", "Noted."), ("user", "Ants?"))
    assert transcripts(user) == [["Bees?", "Noted.", "Wasps?", "Noted.", "Ants?", "Noted."]]


def test_each_upstream_gets_its_own_key_and_name(user, upstream):
    user.chat("Hi", model="other/big")
    assert (upstream.last.path, upstream.last.body["model"]) == ("/other/v1/chat/completions", "big")
    assert upstream.last.headers["authorization"] == "Bearer key-of-other"
    user.chat("Hi")
    assert upstream.last.headers["authorization"] == f"Bearer {user.key}"
