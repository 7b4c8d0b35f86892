"""A history whose middle stays unread must come out as if it had been parsed whole."""

import json
import random

import pytest

from prompt_layers.chat import Prompt
from prompt_layers.errors import Invalid
from prompt_layers.matching import history
from prompt_layers.prompt.assemble import Budget, latest_start, room_in_doubt
from prompt_layers.skimmed import chars_of
from proxy.wire.codec import loads
from proxy.wire.completions.request import Completions
from proxy.wire.headers import Controls
from proxy.wire.markers import load_markers
from proxy.wire.skim import FIRST, dumps_request, skim, unskimmed

MARKERS = load_markers()
USER = b'{"role": "user", "content": %b}'
TEXTS = ("Some plain words. ", 'Привет, "мир" 😀\n', "a[0] = {'type': 1} ", "<think>hm</think>So. ", "你好，世界。")
ODD = (
    {"role": "system", "content": "[CONVERSATION SUMMARY] They spoke of tea."},
    {"role": "user", "content": "[TASK RESUMPTION] Go on."},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function"}]},
    {"role": "tool", "content": "42", "tool_call_id": "1"},
    {"role": "user", "content": "cut \ud83d", "n": 10**30},
)


def chat(count=61, text=TEXTS[0]):
    return [{"role": ("user", "assistant")[at % 2], "content": f"{at}. {text * 20}"} for at in range(count)]


def encoded(messages, **options):
    return json.dumps({"model": "m", "messages": messages, "seed": 1}, **options).encode(errors="backslashreplace")


def any_body(rng):
    messages = chat(rng.randint(20, 70), rng.choice(TEXTS))
    for _ in range(rng.choice((0, 0, 1, 2))):
        messages[rng.randrange(len(messages))] = rng.choice(ODD)
    messages = [{"role": "system", "content": "Be brief."}] * rng.choice((0, 1, 1, 4, 5, 6, 8)) + messages
    messages += [ODD[4]] * rng.choice((0, 0, 0, 8, 9, 12))
    return encoded(messages, ensure_ascii=rng.random() < 0.5, indent=rng.choice((None, 1)))


def test_skimming_changes_neither_what_memory_sees_nor_what_goes_upstream():
    rng, skimmed = random.Random(7), 0
    for _ in range(400):
        data = any_body(rng)
        if (body := skim(data)) is None:
            continue
        skimmed += 1
        whole, count = Completions(loads(data), MARKERS), len(Completions(loads(data), MARKERS).items)
        controls, budget = Controls(conversation_id=rng.choice((None, "c1"))), Budget(rng.randint(5_000, 60_000), 0)
        most, at = rng.randint(1, 9), rng.randrange(-count, count)
        prompt = Prompt("", "Layers", rng.choice((0, latest_start(whole.items) // 2)), rng.choice(("", "A notice")))

        def views(call, controls=controls, budget=budget, most=most, at=at, prompt=prompt):
            yield lambda: loads(dumps_request(call().outgoing(prompt, (), [ODD[at % len(ODD)]])))
            yield lambda: unskimmed(call().outgoing(prompt, ()))
            yield lambda: [getattr(call().inner(controls, MARKERS), name) for name in ("mode", "abridged", "teaches")]
            yield lambda: room_in_doubt(call().inner(controls, MARKERS), budget, ())
            yield lambda: history.exchanges(call().items, most)
            yield lambda: (call().items[at], call().items[at:], call().items[:at], len(call().items))
            yield lambda: (list(call().items), list(reversed(call().items)), call().instructions)

        lazily = views(lambda data=data: Completions(skim(data), MARKERS))
        assert [view() for view in lazily] == [view() for view in views(lambda whole=whole: whole)]
        assert unskimmed(body) == loads(data)
    assert skimmed > 200


def test_a_usual_turn_leaves_the_middle_as_the_bytes_that_came():
    data = encoded(chat(), indent=1)
    call = Completions(body := skim(data), MARKERS)
    request = call.inner(Controls(conversation_id="c1"), MARKERS)
    assert room_in_doubt(request, Budget(128_000, 0), ()) is None
    assert len(history.exchanges(request.items, 3)[0]) == len(history.last_said(request.items, 3, skipped=1)) == 3
    sent = dumps_request(call.outgoing(Prompt(memory="Layers", attachment="A notice"), ()))
    assert body["messages"][FIRST].messages is None
    assert b'"role": "user",\n   "content": "30. ' in sent


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("escaped", [False, True])
def test_the_length_of_what_is_unread_is_estimated_within_a_quarter(text, escaped):
    messages = chat(text=text)
    items = Completions(skim(encoded(messages, ensure_ascii=escaped)), MARKERS).items
    exact = sum(len(message["content"]) for message in messages)
    assert chars_of(items) == pytest.approx(exact, rel=0.25)
    assert len(list(items)) == 61 and chars_of(items) == exact


@pytest.mark.parametrize(
    "data",
    [encoded(chat())[:-1], encoded([*chat(), 1]), b"[%b]" % encoded(chat()), encoded("x" * 10_000), encoded(chat(29))],
    ids=["cut", "no object at the end", "a list", "no list", "few"],
)
def test_a_short_or_faulty_body_is_left_to_the_parser_that_names_the_fault(data):
    assert skim(data) is None


@pytest.mark.parametrize("count", range(30, 34))
def test_repeated_messages_and_copies_in_other_fields_are_not_taken_for_the_middle(count):
    same, messages = chat(1) * count, chat(count)
    for value in ({"messages": same}, {"a": messages, "messages": messages}, {"messages": messages, "z": messages}):
        data = json.dumps(value).encode()
        assert unskimmed(skim(data) or value) == value


def with_entry(entry):
    return encoded([*chat(30), "@", *chat(31)]).replace(b'"@"', entry)


@pytest.mark.parametrize("entry", [b"7", b"null", b'{"content": "a"}', USER % b'"\xff"', USER % b'"\xed\xa0\xbd"'])
def test_a_middle_with_other_things_than_messages_in_utf8_is_not_skimmed(entry):
    assert skim(with_entry(b'{"role": "user"}')) and skim(with_entry(entry)) is None


@pytest.mark.parametrize(("entry", "said"), [(USER % b"5", "`content`"), (USER % b"1e999", "out of range")])
def test_another_fault_in_the_middle_is_named_once_it_is_read(entry, said):
    items = Completions(skim(with_entry(entry)), MARKERS).items
    with pytest.raises(Invalid, match=said):
        list(items)


def test_a_middle_cannot_carry_other_fields_past_the_proxy():
    inside = with_entry(USER % b'"a"' + b'], "model": "other", "messages": [' + USER % b'"b"')
    decoy = json.dumps({"a": chat(), "messages": [*[{}] * FIRST, 0, *[{}] * 9]}).encode()
    assert skim(inside) is None and skim(decoy) is None


def test_the_order_of_a_messages_fields_makes_no_difference():
    messages = [dict(reversed(message.items())) for message in chat(text='So },{"role": "user"} it is },{')]
    messages[5]["content"] += "."
    assert unskimmed(skim(encoded(messages)))["messages"] == messages
