import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_layers.language.loading import load_analyzer
from workers.model.parsing import parse
from workers.model.prose import grounded

FACT = {"text": "I keep bees", "quote": "I keep bees."}
WHOLE = json.dumps({"facts": [FACT]})


@pytest.mark.parametrize(
    "answer",
    [
        WHOLE,
        f"```json\n{WHOLE}\n```",
        f'<think>Perhaps {{"facts": []}}?</think>{WHOLE}',
        f'Perhaps {{"facts": []}}?</think>{WHOLE}',
        f"Here you are {{as asked}}: {WHOLE} Anything else?",
        WHOLE.replace("}]", "},]"),
        WHOLE[:-2],
        WHOLE.replace('"', "'"),
        WHOLE[:-2] + ', {"text": "I also ke',
        json.dumps([FACT]),
        json.dumps({"result": {"facts": [FACT]}}),
    ],
)
def test_a_complete_fact_is_read_from_an_untidy_answer(answer):
    assert parse(answer, "facts")["facts"][0] == FACT


@pytest.mark.parametrize("answer", ["", "null", "<think>" + WHOLE, "No facts.", '{"other": 1}', '{"a":' * 50_000])
def test_an_answer_without_the_wanted_object_is_none(answer):
    assert parse(answer, "facts") is None


@given(st.lists(st.sampled_from([*'{}[]",:\\\ud83d', '"facts"', "<think>", "```", "1e999"]), max_size=30).map("".join))
def test_no_answer_raises(answer):
    assert (found := parse(answer, "facts")) is None or "facts" in found


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("Varnishing a wooden paddle", True),
        ("Wooden Paddle Varnish Basics", True),
        ("Buying a yacht", False),
        ("Varnishing a wooden paddle in Norway", False),
        ("Varnishing 3 wooden paddles", False),
        ("Some questions", False),
    ],
)
def test_a_models_prose_must_keep_to_the_users_words(text, holds):
    assert grounded(text, ["How do I varnish a wooden paddle?"], load_analyzer()) == holds
