"""Both APIs' replies, from the upstream's bytes to the client's, without a socket."""

import copy
import json
import random
import re
from contextlib import suppress
from itertools import pairwise

import pytest

from prompt_layers.chat import Prompt
from prompt_layers.errors import Invalid
from proxy.wire import sse
from proxy.wire.classify import chat_request
from proxy.wire.codec import dumps
from proxy.wire.completions.relay import CompletionsRelay
from proxy.wire.completions.request import Completions
from proxy.wire.headers import Controls
from proxy.wire.markers import load_markers
from proxy.wire.responses.bridge_reply import Bridge
from proxy.wire.responses.bridge_request import to_chat
from proxy.wire.responses.relay import ResponsesRelay
from proxy.wire.responses.request import Responses
from tests.support import shapes
from tests.support.shapes import Say

HIDDEN = frozenset({"recent_chats"})
STREAM = {"model": "m", "stream": True, "stream_options": {"include_usage": True}}
TEXT = 'Привет,\u2028世界 😀\r\n"data: [DONE]"\n\nend'
ROUNDS = [
    Say("Let me see.", [("recent_chats", {"n": 2})], reasoning="hm"),
    Say(TEXT, [("recent_chats", {}), ("weather", {"city": "Tromsø"})]),
]
APIS = {
    "chat": (shapes.chat_completion, lambda: CompletionsRelay({}, HIDDEN)),
    "responses": (shapes.response, lambda: ResponsesRelay({}, HIDDEN)),
}


def relayed(relay, rounds):
    """Each round is a list of pieces of bytes."""
    sent = b""
    for pieces in rounds:
        splitter = sse.Splitter()
        events = [event for piece in pieces for event in splitter.feed(piece)] + splitter.end()
        sent += b"".join(relay.take_event(event) for event in events if not relay.over)
        if not (relay.complete and (calls := relay.memory_calls())):
            break
        sent += relay.next_round(["result"] * len(calls))
    return sent + (relay.ending() if relay.complete or relay.failed else relay.failure({"message": "broken"}))


def parsed(sent):
    return [json.loads(line[6:]) for line in sent.split(b"\n") if line.startswith(b"data: {")]


def chunk(delta, finish=None, **fields):
    return shapes.frame({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **fields})


def call(index, name=None, arguments="", **fields):
    return {"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_cut_at_any_bytes_gives_the_client_the_same_reply(api, line_end):
    shape, new_relay = APIS[api]
    rounds = [b": waiting\n\n" + b"".join(shape(STREAM, say)) for say in ROUNDS]
    expected = relayed(whole := new_relay(), [[each] for each in rounds])
    assert whole.text() == f"Let me see.\n\n{TEXT}" and b"recent_chats" not in expected and b"weather" in expected

    rng = random.Random(0)
    rounds = [each.replace(b"\n", line_end) for each in rounds]
    for share in [1, *(rng.random() ** 4 for _ in range(30))]:
        cuts = [[0, *sorted(rng.sample(range(len(each)), int(len(each) * share))), len(each)] for each in rounds]
        pieces = [[each[a:b] for a, b in pairwise(at)] for each, at in zip(rounds, cuts, strict=True)]
        assert relayed(new_relay(), pieces) == expected


def test_an_ordinary_stream_passes_byte_for_byte_and_at_once():
    frames = list(shapes.chat_completion(STREAM, Say(TEXT, [("weather", {"a": 1})], reasoning="hm")))
    relay = CompletionsRelay({}, HIDDEN)
    passed = [relay.take_event(*sse.Splitter().feed(frame)) for frame in frames]
    assert passed == [*frames[:-3], b"", b"", b""] and relay.ending() == b"".join(frames[-3:])


def test_hidden_rounds_leave_one_id_one_role_one_finish_and_summed_usage():
    chunks = parsed(relayed(CompletionsRelay({}, HIDDEN), [shapes.chat_completion(STREAM, say) for say in ROUNDS]))
    choices = [choice for each in chunks for choice in each["choices"]]
    assert len({each["id"] for each in chunks}) == 1
    assert [choice["delta"]["role"] for choice in choices if "role" in choice["delta"]] == ["assistant"]
    assert [choice["finish_reason"] for choice in choices if choice["finish_reason"]] == ["tool_calls"]
    assert {piece["index"] for choice in choices for piece in choice["delta"].get("tool_calls", [])} == {0}
    (usage,) = [each["usage"] for each in chunks if "usage" in each]
    assert (usage["total_tokens"], usage["prompt_tokens_details"]) == (36, {"cached_tokens": 6})


def test_hidden_rounds_leave_one_response_numbered_without_gaps():
    events = parsed(relayed(APIS["responses"][1](), [shapes.response(STREAM, say) for say in ROUNDS]))
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert [event["output_index"] for event in events if event["type"].endswith("item.added")] == [0, 1, 2, 3]
    lifecycle = [event for event in events if "response" in event]
    assert [event["type"][9:] for event in lifecycle] == ["created", "in_progress", "completed"]
    assert len({event["response"]["id"] for event in lifecycle}) == 1
    assert [item["type"] for item in events[-1]["response"]["output"]] == [
        "reasoning",
        "message",
        "message",
        "function_call",
    ]


def test_memory_calls_are_hidden_in_a_response_whose_items_have_no_numbers():
    rounds = [[re.sub(rb'"output_index": \d+, ', b"", each) for each in shapes.response(STREAM, say)] for say in ROUNDS]
    events = parsed(relayed(APIS["responses"][1](), rounds))
    assert [event["name"] for event in events if event["type"].endswith("arguments.done")] == ["weather"]
    assert "recent_chats" not in json.dumps(events)


@pytest.mark.parametrize(
    "frames",
    [
        [chunk(call(0, "recent", id="a")), chunk(call(0, "_chats")), chunk(call(0, None, "{}"), "tool_calls")],
        [chunk(call(None, "recent_chats", "{}", id="a"), "stop")],
        [chunk(call(0, "recent_chats", {}, id="a")), sse.DONE],
        [chunk(call(0, "recent_chats", "{", id="a")), chunk(call(0, "recent_chats", "}", id="a"), "tool_calls")],
    ],
    ids=["name in pieces", "no index", "object for arguments", "name repeated"],
)
def test_a_memory_call_is_known_however_a_server_streams_it(frames):
    relay = CompletionsRelay({}, HIDDEN)
    assert b"recent" not in relayed(relay, [frames, [chunk({"content": "Hi"}, "stop")]])
    assert relay.follow_ups == [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "a", "type": "function", "function": {"name": "recent_chats", "arguments": "{}"}}],
        },
        {"role": "tool", "tool_call_id": "a", "content": "result"},
    ]


def test_a_clients_tool_whose_name_begins_like_ours_still_arrives():
    frames = [chunk(call(0, "recent_chats", "{}", id="a")), chunk(call(0, "recent", id="b")), chunk({}, "tool_calls")]
    first, last = (each["choices"][0] for each in parsed(relayed(CompletionsRelay({}, HIDDEN), [frames])))
    (shown,) = first["delta"]["tool_calls"]
    assert (shown["id"], shown["index"], last["finish_reason"]) == ("b", 0, "tool_calls")


def test_reasoning_and_signatures_go_back_whole():
    def thinking(**fields):
        return chunk({"thinking_blocks": [{"type": "thinking", **fields}], "reasoning_content": fields["thinking"]})

    frames = [thinking(thinking="a"), thinking(thinking="b"), thinking(thinking="", signature="s")]
    frames.append(chunk(call(0, "recent_chats", "{}", id="a", extra_content={"google": "sig"}), "tool_calls"))
    relayed(relay := CompletionsRelay({}, HIDDEN), [frames])
    message = relay.follow_ups[0]
    assert message["thinking_blocks"] == [{"type": "thinking", "thinking": "ab", "signature": "s"}]
    assert (message["reasoning_content"], message["tool_calls"][0]["extra_content"]) == ("ab", {"google": "sig"})


def test_an_error_inside_a_stream_is_its_last_frame():
    error = shapes.frame({"error": {"message": "Overloaded"}})
    relay = CompletionsRelay({}, HIDDEN)
    assert relayed(relay, [[chunk({"content": "Hi"}), error, sse.DONE]]).endswith(error) and not relay.complete


def mutated(value, rng):
    """A copy in which a few values, at any depth, are of another kind or missing."""
    value, places = copy.deepcopy(value), []

    def walk(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            places.append((node, key))
            walk(node[key])

    walk(value)
    for node, key in rng.sample(places, min(len(places), rng.randint(1, 2))):
        if isinstance(node, dict) and rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(
                [None, True, 0, -1, 2**70, 0.5, "", "x\ud83d", "recent_chats", [], [{}], [7], {}, {"a": []}]
            )
    return value


@pytest.mark.parametrize("api", APIS)
def test_no_reply_of_an_upstream_makes_a_relay_raise_or_write_broken_json(api):
    (shape, new_relay), rng = APIS[api], random.Random(1)
    says = [Say("a", [("recent_chats", {})], reasoning="r"), Say("b", [("weather", {})])]
    streams = [parsed(b"".join(shape(STREAM, say))) for say in says]
    wholes = [shape({"model": "m"}, say) for say in says]
    for _ in range(600):
        rounds = [[mutated(each, rng) if rng.random() < 0.2 else each for each in stream] for stream in streams]
        assert parsed(relayed(relay := new_relay(), [map(shapes.frame, each) for each in rounds]))
        assert isinstance(relay.text(), str)

        relay = new_relay()
        first, second = (mutated(whole, rng) for whole in wholes)
        relay.take_whole(first, dumps(first))
        if relay.complete and (calls := relay.memory_calls()):
            relay.next_round(["result"] * len(calls))
            relay.take_whole(second, dumps(second))
        assert isinstance(json.loads(relay.ending()), dict) and isinstance(relay.text(), str)

        if api == "chat":
            bridge = Bridge({}, 0)
            sent = bridge.begin() + b"".join(map(bridge.take, rounds[0])) + bridge.end()
            assert parsed(sent)[-1]["response"]["status"] in ("completed", "incomplete")


def test_a_request_of_any_shape_is_read_or_refused_as_invalid():
    rng, markers = random.Random(2), load_markers()
    parts = [{"type": "text", "text": "a"}, {"type": "input_image", "image_url": "data:,"}]
    said = [
        {"role": "system", "content": parts[:1]},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "b"},
    ]
    function = {"name": "f", "arguments": "{}"}
    chat = {"model": "m", "n": 1, "max_tokens": 5, "tool_choice": "auto", "response_format": {"type": "text"}}
    chat |= {"messages": [*said, {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}]}
    chat |= {"tools": [{"type": "function", "function": function}]}
    items = [{"type": "function_call", **function}, {"type": "function_call_output", "output": "c"}]
    items += [{"type": "reasoning", "summary": [{"text": "d"}], "encrypted_content": "memstrata.e30="}]
    responses = {"model": "m", "instructions": "i", "input": said + items, "tools": [{"type": "function", "name": "f"}]}
    responses |= {
        "text": {"format": {"type": "json_schema"}},
        "tool_choice": {"name": "f"},
        "reasoning": {"effort": "low"},
    }
    ours, accepted = [{"type": "function", "function": {"name": "recent_chats"}}], 0
    for kind, body in [(Completions, chat), (Responses, responses)] * 1000:
        with suppress(Invalid):
            request = kind(mutated(body, rng), markers)
            assert all(isinstance(item.text, str) for item in chat_request(request, Controls(), markers).items)
            outgoing = request.outgoing(Prompt("s", "m", attachment="a"), ours * request.takes_tools(ours))
            accepted += bool(dumps(to_chat(outgoing) if kind is Responses else outgoing))
    assert 500 < accepted < 2000
