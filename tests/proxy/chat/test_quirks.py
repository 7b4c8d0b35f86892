"""Each provider's rule, enforced by the upstream over two turns with a "remember" and a hidden search among them."""

import hashlib
import json

import pytest

from tests.support import shapes
from tests.support.chatting import events, offered, reply_text, transcripts
from tests.support.product import Product
from tests.support.upstream import Say

REMEMBER = "Remember that I keep bees."
QUESTION = "Which kayak suits a beginner, again?"
SEARCH = ("conversation_search", {"query": "kayak"})
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
STREAM_TYPE = {"Content-Type": "text/event-stream"}
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class Provider:
    """Refuses what breaks its rule. If it has the tool, it searches memory once in each turn."""

    def __init__(self, upstream, breaks_rule=lambda body: False, style=lambda body, say: say):
        self.refusals = 0
        self._breaks_rule = breaks_rule
        self._style = style
        upstream.script = self._answer

    def _answer(self, body):
        if self._breaks_rule(body):
            self.refusals += 1
            return Say("Invalid request.", status=400)
        history = body.get("messages") or body.get("input") or body["contents"]
        latest = json.dumps(history[-1])
        has_tool = SEARCH[0] in json.dumps(body.get("tools"))
        if has_tool and (REMEMBER in latest or QUESTION in latest) and '"tool' not in latest:
            return self._style(body, Say(None, [SEARCH]))
        return self._style(body, Say())


@pytest.fixture
def user(user):
    return with_a_past(user)


def with_a_past(user):
    past = [{"role": "user", "content": "Which kayak suits a beginner?"}, {"role": "assistant", "content": "Otter."}]
    user.memory("POST", "/conversations", {"messages": past})
    return user


def check_memory(user, upstream):
    assert b"Otter" in upstream.last.raw and b"Juniper" in upstream.last.raw
    assert [REMEMBER, "Noted.", QUESTION, "Noted."] in transcripts(user)
    assert "bees" in json.dumps(user.memory("GET", "/facts"))


def two_turns(user, upstream, model, **fields):
    """The client sends a whole reply back with all of its fields, and a streamed one as its text."""
    messages = []
    for text in (REMEMBER, QUESTION):
        messages.append({"role": "user", "content": text})
        response = user.chat(model=model, messages=messages, **fields)
        assert response.headers["x-memory-status"] == "on" and SEARCH[0] not in response.text
        reply = {"role": "assistant", "content": reply_text(response)}
        messages.append(reply if fields.get("stream") else response.json()["choices"][0]["message"])
    check_memory(user, upstream)


def two_responses(user, upstream, model, items=(), **fields):
    """As Codex does, the client sends back each item of a stream."""
    items = list(items)
    for text in (REMEMBER, QUESTION):
        items.append({"role": "user", "content": text})
        streamed = respond(user, model, items, **fields)
        items += done_items(streamed)
    check_memory(user, upstream)
    return streamed


def respond(user, model, items, **fields):
    response = user.request("POST", "/v1/responses", {"model": model, "input": items, "stream": True, **fields})
    assert response.is_success, response.text
    return events(response)


def done_items(streamed):
    return [event["item"] for event in streamed if event["type"] == "response.output_item.done"]


def raw_stream(*deltas):
    frames = [shapes.frame({"id": "c", "choices": [{"index": 0, "delta": delta}]}) for delta in deltas]
    frames.append(shapes.frame({"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}))
    return Say(raw=b"".join(frames), headers=STREAM_TYPE)


def prompt_hash(body, count):
    """Of all that precedes the message at `count`. Cache marks do not count."""
    prefix = json.dumps([body.get("system"), body.get("tools"), body["messages"][:count]])
    return hashlib.sha256(prefix.replace(', "cache_control": {"type": "ephemeral"}', "").encode()).hexdigest()


def has_unbound_thinking(body):
    for at, message in enumerate(body["messages"]):
        for block in message["content"]:
            if block["type"] == "thinking" and block["thinking"] != prompt_hash(body, at):
                return True
    return False


def think(body, say):
    say.reasoning = prompt_hash(body, len(body["messages"]))
    return say


@pytest.mark.parametrize("talk", [two_turns, two_responses])
def test_claude_gets_no_thinking_that_was_bound_to_another_prompt(user, upstream, talk):
    provider = Provider(upstream, has_unbound_thinking, think)
    talk(user, upstream, "anthropic/claude-opus-5-5")
    assert not provider.refusals and b'"signature"' in upstream.last.raw


@pytest.mark.parametrize(("text", "kept"), [("Frost?", True), (REMEMBER, False)])
def test_claude_keeps_its_thinking_in_the_clients_tool_round_unless_a_notice_unbound_it(user, upstream, text, kept):
    def answer(body):
        if has_unbound_thinking(body):
            return Say("Invalid request.", status=400)
        return think(body, Say(None, [("weather", {})]) if len(body["messages"]) == 1 else Say())

    upstream.script = answer
    fields = {"model": "anthropic/claude-opus-5-5", "tools": [WEATHER]}
    asked = user.chat(text, **fields).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "-3"}
    assert reply_text(user.chat(messages=[{"role": "user", "content": text}, asked, result], **fields)) == "Noted."
    assert (b'"signature"' in upstream.last.raw) == kept and SEARCH[0] in offered(upstream.last.body)


def lacks_reasoning_content(body):
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    return "tools" in body and any("reasoning_content" not in reply for reply in replies)


@pytest.mark.parametrize(("talk", "prefix"), [(two_turns, ""), (two_responses, "bridged/")])
def test_deepseek_gets_reasoning_content_in_each_earlier_reply(user, upstream, talk, prefix):
    provider = Provider(upstream, lacks_reasoning_content)
    talk(user, upstream, f"{prefix}deepseek-v4-pro")
    assert not provider.refusals and offered(upstream.last.body)


def test_groq_does_not_get_its_channel_back(user, upstream):
    def with_channel(body, say):
        if not say.calls:
            return say
        call = {"index": 0, "id": "a", "function": {"name": SEARCH[0], "arguments": json.dumps(SEARCH[1])}}
        thoughts = [{"channel": "analysis", "reasoning": piece} for piece in ("Look ", "it up.")]
        return raw_stream(*thoughts, {"tool_calls": [call]})

    provider = Provider(upstream, lambda body: any("channel" in each for each in body["messages"]), with_channel)
    two_turns(user, upstream, "openai/gpt-oss-120b", stream=True)
    assert not provider.refusals and upstream.last.body["messages"][-2]["reasoning"] == "Look it up."


@pytest.mark.parametrize(
    ("model", "effort", "has_tools"),
    [
        ("gpt-5.6-luna", None, False),
        ("gpt-6-sol", "low", False),
        ("gpt-5.6-luna", "none", True),
        ("gpt-5.4", "high", False),
        ("gpt-5.4", None, True),
    ],
)
def test_gpt_gets_tools_in_chat_completions_only_while_it_does_not_reason(user, upstream, model, effort, has_tools):
    provider = Provider(upstream, lambda body: "tools" in body and not has_tools)
    two_turns(user, upstream, model, **({"reasoning_effort": effort} if effort else {}))
    assert not provider.refusals and bool(offered(upstream.last.body)) == has_tools
    assert upstream.last.body.get("reasoning_effort") == effort


def test_gpt_keeps_its_tools_in_responses(user, upstream):
    Provider(upstream)
    two_responses(user, upstream, "gpt-5.6-luna", reasoning={"effort": "high"})
    assert offered(upstream.last.body)


@pytest.mark.parametrize("search", [{"web_search_options": {}}, {"tools": [{"googleSearch": {}}]}])
@pytest.mark.parametrize("model", ["gemini/gemini-2.5-pro", "gemini/gemini-3.5-flash"])
def test_gemini_keeps_its_web_search(user, upstream, model, search):
    provider = Provider(upstream, lambda body: "googleSearch" not in json.dumps(body.get("tools")))
    two_turns(user, upstream, model, **search)
    assert not provider.refusals and (SEARCH[0].encode() in upstream.last.raw) == ("3.5" in model)


@either_way
@pytest.mark.parametrize("thought", ["<thought>Hm.</thought>", "<|channel>thought\nHm.<channel|>"])
def test_gemma_gets_no_system_message_and_its_thoughts_are_not_stored(user, upstream, thought, stream):
    def musing(body, say):
        return say if say.calls else Say(thought + say.text)

    provider = Provider(upstream, lambda body: body["messages"][0]["role"] == "system", musing)
    two_turns(user, upstream, "google/gemma-3-27b-it", stream=stream)
    assert not provider.refusals


def test_gemma_at_google_gets_no_tools_either(user, upstream):
    provider = Provider(upstream, lambda body: "tools" in body or "system_instruction" in body)
    two_turns(user, upstream, "gemini/gemma-3-27b-it")
    assert not provider.refusals


def play_ollama(upstream):
    def show(received):
        return {"system": "You are Mario."} if received.body["model"] == "mario" else {"template": ""}

    for root in ("", "/ollama"):
        upstream.pages[f"{root}/api/show"] = show
    upstream.pages["/ollama/api/ps"] = {"models": []}


@pytest.mark.parametrize("prefix", ["local/", "ollama/"])
def test_a_modelfiles_system_prompt_is_not_displaced(user, upstream, prefix):
    play_ollama(upstream)
    provider = Provider(upstream, lambda body: body["model"] == "mario" and body["messages"][0]["role"] == "system")
    two_turns(user, upstream, f"{prefix}mario")
    assert not provider.refusals
    user.chat("Hi", model=f"{prefix}plain")
    assert upstream.last.body["messages"][0]["role"] == "system"


CODEX_TOOLS = [
    {"type": "function", "name": "shell", "parameters": {"type": "object"}},
    {"type": "namespace", "name": "agents", "tools": [{"type": "function", "name": "spawn"}]},
    {"type": "web_search", "external_web_access": False},
]
LONG_NAMESPACE = "mcp__" + "server" * 10
ADDITIONAL_TOOLS = {
    "type": "additional_tools",
    "role": "developer",
    "tools": [{"type": "namespace", "name": LONG_NAMESPACE, "tools": [{"type": "custom", "name": "patch"}]}],
}


def test_ollama_serves_responses_itself(user, upstream):
    play_ollama(upstream)
    Provider(upstream)
    two_responses(user, upstream, "local/plain", tools=CODEX_TOOLS, store=False)
    assert upstream.last.path == "/ollama/v1/responses" and upstream.last.body["tools"][:3] == CODEX_TOOLS


def has_no_plain_functions(body):
    return any(tool["type"] != "function" or len(tool["function"]["name"]) > 64 for tool in body["tools"])


def test_codexs_tools_cross_the_bridge_and_their_calls_come_back_by_namespace(user, upstream):
    provider = Provider(upstream, has_no_plain_functions)
    two_responses(user, upstream, "chat-only", [ADDITIONAL_TOOLS], tools=CODEX_TOOLS)
    shell, spawn, *_, patch = (tool["function"]["name"] for tool in upstream.last.body["tools"])
    assert not provider.refusals and (shell, spawn) == ("shell", "agents__spawn")

    upstream.play(Say(None, [(spawn, {}), (patch, {"input": "+ a line"})]), Say())
    items = [ADDITIONAL_TOOLS, {"role": "user", "content": "Mend it"}]
    calls = done_items(respond(user, "chat-only", items, tools=CODEX_TOOLS))
    assert [(call["type"], call["namespace"], call["name"]) for call in calls] == [
        ("function_call", "agents", "spawn"),
        ("custom_tool_call", LONG_NAMESPACE, "patch"),
    ]
    results = [{"type": f"{call['type']}_output", "call_id": call["call_id"], "output": "Done"} for call in calls]
    respond(user, "chat-only", items + calls + results, tools=CODEX_TOOLS)
    assert [call["function"]["name"] for call in upstream.last.body["messages"][2]["tool_calls"]] == [spawn, patch]


def whole_call(name, arguments):
    return {"tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}]}


def test_calls_that_are_streamed_whole_without_id_or_index_stay_apart(user, upstream):
    def twice(body, say):
        return raw_stream(whole_call(*SEARCH), whole_call(*SEARCH)) if say.calls else say

    def has_unanswered_call(body):
        asked = [call["id"] for message in body["messages"] for call in message.get("tool_calls", [])]
        answered = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
        return asked != answered or len(set(asked)) not in (0, 2)

    provider = Provider(upstream, has_unanswered_call, twice)
    two_turns(user, upstream, "terse-server", stream=True)
    assert not provider.refusals

    upstream.play(raw_stream(whole_call(*SEARCH), whole_call("weather", {"a": 1}), whole_call("weather", {"a": 2})))
    chunks = events(user.chat("Frost?", stream=True, tools=[WEATHER]))
    calls = [call for chunk in chunks for call in chunk["choices"][0]["delta"].get("tool_calls", [])]
    assert [(call["index"], call["function"]["arguments"]) for call in calls] == [(0, '{"a": 1}'), (1, '{"a": 2}')]
    assert len({call["id"] for call in calls}) == 2


@pytest.mark.parametrize("has_summary", [False, True], ids=["silent", "shown as it comes"])
def test_the_reasoning_behind_a_hidden_call_does_not_come_back_alone(user, upstream, has_summary):
    before_calls = set()

    def reasoning_first(body, say):
        say.reasoning = "Hm."
        frames = list(shapes.response(body, say))
        item = json.loads(frames[2].partition(b"data: ")[2])["item"]
        if say.calls:
            before_calls.add(item["id"])
        frames.insert(4, shapes.frame({"type": "keepalive"}))
        if has_summary:
            delta = {"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": "Thinking"}
            frames.insert(3, shapes.frame(delta))
        return Say(raw=b"".join(frames), headers=STREAM_TYPE)

    def has_orphan(body):
        pairs = zip(body["input"], [*body["input"][1:], {}], strict=True)
        return any(item.get("id") in before_calls and after.get("type") != "function_call" for item, after in pairs)

    provider = Provider(upstream, has_orphan, reasoning_first)
    streamed = two_responses(user, upstream, "reasoner")
    assert not provider.refusals
    added = [event["output_index"] for event in streamed if event["type"] == "response.output_item.added"]
    assert added == list(range(len(done_items(streamed)))) == ([0, 1, 2] if has_summary else [0, 1])


def test_bridged_usage_counts_the_tokens_written_to_the_cache(user, upstream):
    reply = shapes.chat_completion({}, Say())
    reply["usage"]["prompt_tokens_details"]["cache_write_tokens"] = 5
    upstream.play(Say(raw=json.dumps(reply).encode()))
    usage = user.request("POST", "/v1/responses", {"model": "chat-only", "input": "Hi"}).json()["usage"]
    assert usage["input_tokens_details"] == {"cached_tokens": 3, "cache_write_tokens": 5}


def test_perplexity_gets_its_key(user, upstream):
    provider = Provider(upstream, lambda body: upstream.last.headers["authorization"] != "Bearer key-of-perplexity")
    two_turns(user, upstream, "perplexity/sonar")
    assert not provider.refusals


def test_an_upstream_is_reached_through_all_proxy(tmp_path, upstream):
    Provider(upstream)
    with Product(tmp_path, upstream_url="http://model.test:8000/v1") as product:
        product.env = {name: value for name, value in product.env.items() if not name.lower().endswith("_proxy")}
        product.env |= {"ALL_PROXY": upstream.origin, "NO_PROXY": "model.test:9000"}
        user = with_a_past(product.start("--no-worker").user())
        user.memory("POST", "/facts", {"text": "My cat is called Juniper."})
        two_turns(user, upstream, "test-model")
    assert upstream.last.headers["host"] == "model.test:8000"
