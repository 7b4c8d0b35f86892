"""No request gets a 500, loses memory for its turn or logs an error. `--fuzz 30` sends thirty times as many."""

import json
from random import Random
from urllib.parse import quote, urlencode

import httpx
import pytest

from tests.faults.mutations import TEXTS, damaged, odd_fields, odd_headers
from tests.support import exports, shapes
from tests.support.upstream import Say

TOOL = {"name": "weather", "parameters": {"type": "object"}}
CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
CHAT = {
    "model": "small",
    "messages": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": "Is it raining?", "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_1", "content": "Yes."},
        {"role": "assistant", "content": "It is."},
        {"role": "user", "content": [{"type": "text", "text": "Remember that I own an umbrella."}, {"type": "file"}]},
    ],
}
CHAT_EXTRAS = {
    "stream": True,
    "stream_options": {"include_usage": True},
    "tools": [{"type": "function", "function": TOOL}],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "answer"}},
    "functions": [TOOL],
    "max_tokens": 50,
    "n": 1,
    "safety_identifier": "ann",
}
RESPONSE = {
    "model": "chat-only",
    "instructions": "Be brief.",
    "input": [
        {"role": "developer", "content": "Be kind."},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Is it raining?"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Look."}]},
        {"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "call_1", "output": "Yes."},
        {"role": "assistant", "content": [{"type": "output_text", "text": "It is."}]},
        {"role": "user", "content": [{"type": "input_image", "image_url": "data:,", "detail": "low"}]},
    ],
}
RESPONSE_EXTRAS = {
    "model": "small",
    "input": "Forget that I own an umbrella.",
    "stream": True,
    "store": False,
    "tools": [{"type": "function", **TOOL}, {"type": "custom", "name": "shell", "format": {"type": "text"}}],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "weather"}]},
    "text": {"format": {"type": "json_schema", "name": "answer", "schema": {}}, "verbosity": "low"},
    "reasoning": {"effort": "low"},
    "conversation": {"id": "conv_1"},
    "include": ["reasoning.encrypted_content"],
    "metadata": {"a": "b"},
    "max_output_tokens": 50,
}
WHEN = "2025-01-31T09:30:00Z"
PAST = {"id": "m1", "role": "user", "content": "Which rose suits shade?", "created_at": WHEN}
ANSWER = {"role": "assistant", "content": [{"type": "text", "text": "Try a climber."}]}
MEMORY = [
    (
        "POST",
        "/facts",
        {"text": "I row.", "source": "user", "key": "sport", "expires_at": "2099-01-01", "replace": True},
    ),
    ("PATCH", "/facts/{fact}", {"text": "My cat is called Olive.", "expires_at": "2099-01-01"}),
    ("POST", "/sync", {"facts": [{"user": "synced", "key": "plan", "text": "On the gold plan.", "as_of": WHEN}]}),
    ("POST", "/conversations", {"id": "c1", "title": "Roses", "created_at": WHEN, "messages": [PAST, PAST]}),
    ("POST", "/search", {"query": "roses last week", "limit": 3, "since": WHEN, "until": "2099-01-01"}),
    ("POST", "/forget", {"text": "roses", "dry_run": False}),
    ("PATCH", "/settings", {"infer": True}),
    ("POST", "/links", {"hours": 1}),
    ("POST", "/context", {"model": "small", "messages": [PAST]}),
    ("POST", "/conversations/c2/messages", {"model": "small", "messages": [PAST | {"id": None}, ANSWER]}),
]
PAGES = ["/", "/memory", "/insights", "/insight", "/conversations", "/conversation", "/settings", "/admin", "/export"]
LISTS = ["/v1/memory/facts", "/v1/memory/conversations", "/v1/memory/insights", "/v1/memory/users", "/debug/requests"]
NAMED = ["/v1/memory/facts/", "/v1/memory/conversations/", "/debug/requests/", "/v1/responses/", "/v1/models/"]
FORMS = [
    ("/", {"message": "Remember that I row.", "instructions": "Be brief.", "model": "small"}),
    ("/memory", {"action": "add", "text": "I row.", "until": "2099-01-01"}),
    ("/memory", {"action": "edit", "id": "{fact}", "text": "I sail.", "until": "2099-01-01", "until_was": ""}),
    ("/delete", {"kind": "topic", "target": "rowing", "confirmed": "1"}),
    ("/delete", {"kind": "conversation", "target": "c1"}),
    ("/settings", {"name": "infer", "value": "on"}),
    ("/link", {"hours": "1"}),
    ("/sign-in", {"key": "msk-unknown"}),
]
QUERY = {"q": "roses", "id": "c1", "conversation": "c1", "edit": "{fact}", "fact": "{fact}", "done": "deleted"}
QUERY |= {"facts": "1", "messages": "2", "message": "m1", "from": "0", "switched": "infer", "limit": "5"}


class Fuzzer:
    def __init__(self, user, times):
        self.user, self.times, self.random = user, times, Random(7)
        self.fact = user.memory("GET", "/facts")["data"][0]["id"]
        user.memory("POST", "/conversations", MEMORY[3][2])
        self.failures, self.statuses = [], set()
        self.whose = urlencode({"user": user.name, "app": "default", "scope": ""})

    def rounds(self, count):
        yield from range(count * self.times)
        assert not self.failures, "\n".join(self.failures[:20])
        assert 200 in self.statuses, "if all damage is fatal, little has been tried"

    def send(self, method, path, content=b"", **headers):
        headers = httpx.Headers(self.user.headers | headers)
        headers.update(odd := odd_headers(self.random))
        try:
            response = self.user.product.http.request(method, path, content=content, headers=headers)
        except httpx.TransportError:
            response = httpx.Response(500, text="It broke off.")
        self.statuses.add(response.status_code)
        if response.status_code in (500, 503) or response.headers.get("x-memory-status") == "degraded":
            self.failures.append(f"{response.status_code} {method} {path[:300]} {str(odd)[:300]} {content[:1500]}")
        return response

    def send_json(self, method, path, body):
        for _ in range(self.random.choice((1, 1, 2, 3))):
            body = damaged(body, self.random)
        return self.send(method, path, json.dumps(body).encode())

    def some(self, fields, most=2):
        return dict(self.random.sample(sorted(fields.items()), self.random.randint(0, most)))

    def tool_call(self):
        calls = [
            ("conversation_search", {"query": "roses", "max_results": 3, "since": WHEN, "until": "2099-01-01"}),
            ("recent_chats", {"n": 2, "sort_order": "asc", "since": WHEN, "until": "2099-01-01"}),
            ("memory_user_edits", {"command": "replace", "id": self.fact, "text": "I row.", "quote": "I row"}),
        ]
        return self.random.choice(calls)

    def encoded(self, fields):
        return urlencode(odd_fields({name: text.format(fact=self.fact) for name, text in fields.items()}, self.random))


@pytest.fixture
def fuzzer(user, pytestconfig):
    return Fuzzer(user, pytestconfig.getoption("fuzz"))


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/debug/prompt"])
def test_a_damaged_chat_request_is_answered_or_refused(fuzzer, path):
    earlier = fuzzer.user.request("POST", "/v1/responses", RESPONSE).json()["id"]
    kinds = [(CHAT, CHAT_EXTRAS), (RESPONSE, RESPONSE_EXTRAS | {"previous_response_id": earlier})]
    kinds = {"/v1/chat/completions": kinds[:1], "/v1/responses": kinds[1:]}.get(path, kinds)
    for _ in fuzzer.rounds(150):
        body, extras = fuzzer.random.choice(kinds)
        fuzzer.send_json("POST", path, body | fuzzer.some(extras, 3))


def test_a_damaged_mcp_call_is_answered_or_refused(fuzzer):
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for _ in fuzzer.rounds(80):
        name, arguments = fuzzer.tool_call()
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        fuzzer.send("POST", "/mcp", json.dumps(damaged(call, fuzzer.random)).encode(), **headers)


def test_a_models_damaged_tool_call_is_answered_to_the_model(fuzzer, upstream):
    for _ in fuzzer.rounds(60):
        name, arguments = fuzzer.tool_call()
        upstream.play(Say(None, calls=[(name, json.dumps(damaged(arguments, fuzzer.random)))]), Say())
        body = {"model": "test-model", "messages": [{"role": "user", "content": "I row on Sundays."}]}
        fuzzer.send("POST", "/v1/chat/completions", json.dumps(body).encode())


@pytest.mark.parametrize(
    ("path", "body", "shape"),
    [
        ("/v1/chat/completions", CHAT, shapes.chat_completion),
        ("/v1/responses", RESPONSE, shapes.chat_completion),
        ("/v1/responses", RESPONSE | {"model": "small"}, shapes.response),
    ],
    ids=["chat", "bridged", "responses"],
)
def test_an_upstreams_damaged_reply_is_passed_on_or_reported(fuzzer, upstream, path, body, shape):
    random = fuzzer.random
    for _ in fuzzer.rounds(60):
        asked = body | {"stream": random.random() < 0.6}
        calls = random.choice([[], [("recent_chats", {})], [("weather", {})], [("recent_chats", {}), ("weather", {})]])
        reply, kind = shape(asked, Say("Wet.", calls, "Hm.", piece=50)), "application/json"
        if isinstance(reply, dict):
            raw = json.dumps(damaged(damaged(reply, random), random)).encode()
        else:
            frames = (json.loads(each.partition(b"data: ")[2]) for each in reply if b"[DONE]" not in each)
            raw = b"".join(shapes.frame(damaged(each, random) if random.random() < 0.3 else each) for each in frames)
            kind = "text/event-stream"
        upstream.play(Say(raw=raw, headers={"Content-Type": kind}), Say())
        fuzzer.send("POST", path, json.dumps(asked).encode())


def test_a_damaged_export_is_imported_or_refused_and_leaves_memory_usable(fuzzer):
    fuzzer.user.chat("Remember that I am away until Friday.")
    fuzzer.user.memory("POST", "/refresh")
    others = [
        [make("figs", "Do figs like shade?", "No.")] for make in (exports.chatgpt, exports.claude, exports.open_webui)
    ]
    documents = [*others, *[fuzzer.user.memory("GET", "/export")] * 5]
    for _ in fuzzer.rounds(30):
        fuzzer.user.memory("DELETE")
        document = json.dumps(damaged(fuzzer.random.choice(documents), fuzzer.random)).encode()
        fuzzer.send("POST", f"/import?{fuzzer.whose}", document, **{"Sec-Fetch-Site": "same-origin"})
        for page in ("/", "/memory", "/conversations", "/export", "/v1/memory/facts?status=all"):
            fuzzer.send("GET", page)


def test_a_damaged_request_for_memory_is_answered_or_refused(fuzzer):
    random = fuzzer.random
    for _ in fuzzer.rounds(80):
        method, path, body = random.choice(MEMORY)
        fuzzer.send_json(method, "/v1/memory" + path.format(fact=fuzzer.fact), body)
        asked = fuzzer.some({"limit": "5", "after": "c1", "query": "roses"})
        fuzzer.send("GET", f"{random.choice(LISTS)}?{fuzzer.encoded(asked)}")
        fuzzer.send("GET", random.choice(NAMED) + quote(random.choice(TEXTS), safe="", errors="surrogatepass"))
    assert fuzzer.user.memory("GET", "/export")["format"] == "memstrata"


def test_a_damaged_form_or_address_gets_a_page(fuzzer):
    random, whose = fuzzer.random, {"after": "c1", "request": "req_1", "scope": "work", "user": "ann", "app": "shop"}
    for _ in fuzzer.rounds(80):
        fuzzer.send("GET", f"{random.choice(PAGES)}?{fuzzer.encoded(QUERY | fuzzer.some(whose, 1))}")
        path, form = random.choice(FORMS)
        fuzzer.send(
            "POST", f"{path}?{fuzzer.whose}", fuzzer.encoded(form).encode(), **{"Sec-Fetch-Site": "same-origin"}
        )
