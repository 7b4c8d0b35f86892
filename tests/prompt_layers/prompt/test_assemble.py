from hypothesis import given
from hypothesis import strategies as st

from prompt_layers.chat import ChatRequest, Item
from prompt_layers.config import Config
from prompt_layers.prompt.assemble import MESSAGE_TOKENS, Budget, assemble, latest_start, room_for_prompt, room_in_doubt
from tests.support.chat import TOOL_CALL, TOOL_RESULT, request

LAYERS = [
    ("session_metadata", "today " * 20),
    ("user_memory", "fact " * 50),
    ("user_insights", "theme " * 50),
    ("recent_conversations", "chat " * 50),
]


def build(tokens, chat, window, layers=LAYERS):
    room = room_in_doubt(chat, Budget(window, 500), [text for _, text in layers])
    return assemble(chat, "", layers, (), "", room, tokens)


def turn(words, tool_rounds=0):
    text = "word " * words
    return [Item("user", text, text), *[TOOL_CALL, TOOL_RESULT] * tool_rounds, Item("assistant", "Fine.", "Fine.")]


@given(st.lists(st.tuples(st.integers(1, 150), st.integers(0, 3)), min_size=1, max_size=60), st.integers(1000, 3000))
def test_a_cut_fits_falls_between_turns_and_leaves_half_of_the_room_filled(tokens, shape, window):
    items = [item for words, rounds in shape for item in turn(words, rounds)][:-1]
    chat = ChatRequest("m", "Be terse.", items, reply_tokens=100)
    prompt = build(tokens, chat, window)

    room = room_for_prompt(chat, Budget(window, 500)) - tokens.count(prompt.memory) - tokens.count("Be terse.")
    used = sum(tokens.count(item.text) + MESSAGE_TOKENS for item in items[prompt.dropped :])
    assert used <= room
    assert items[prompt.dropped].role == "user" and prompt.dropped <= latest_start(items)
    assert list(prompt.layers) == LAYERS
    assert not prompt.dropped or used >= room / 2 - 10


def test_the_cut_stays_in_place_for_many_turns(tokens):
    items, cuts = [], []
    for _ in range(200):
        items += turn(100)
        cuts.append(build(tokens, ChatRequest("m", "", items[:-1]), 8000).dropped)
    assert cuts == sorted(cuts)
    assert 3 <= len(set(cuts)) <= 8


def test_past_the_last_old_turn_recent_conversations_go_then_insights_then_facts(tokens):
    seen = []
    for words in range(650, 950, 10):
        prompt = build(tokens, request("Hi", "Hello", "word " * words, reply_tokens=100), 1000)
        assert len(prompt.layers) == len(LAYERS) or prompt.dropped == 2
        assert list(prompt.layers) == LAYERS[: len(prompt.layers)]
        seen.append(len(prompt.layers))
    assert sorted(set(seen)) == [0, 1, 2, 3, 4]


def test_nothing_is_cut_for_an_unknown_window_or_a_history_that_the_upstream_holds(tokens):
    texts = ("word " * 5000, "Hello", "Hi")
    assert build(tokens, request(*texts), None).dropped == 0
    assert build(tokens, request(*texts, resumes_at=1), 1000).dropped == 0
    assert build(tokens, request(*texts), 1000).dropped == 2


def test_the_memory_budget_follows_the_window():
    assert [Budget.of(Config(), window).memory for window in (None, 4000, 128_000)] == [1500, 1000, 3000]
    assert Budget.of(Config(context_tokens=2000, memory_tokens=70), 128_000) == Budget(2000, 70)


def test_special_tokens_and_long_runs_are_counted_as_text(tokens):
    assert tokens.count("<|endoftext|>") > 1
    assert tokens.count(" " * 100_000) > 0
    assert tokens.count("Hello world") == 2
