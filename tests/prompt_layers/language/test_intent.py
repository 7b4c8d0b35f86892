from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.intent import Forget, Remember, Unsaved, detect
from prompt_layers.language.speech import OWN_CHARS, off_the_record, own_words
from tests.support.cases import table

CASES = table(Path(__file__).with_name("cases") / "intent.txt")
PIECES = [
    *["remember that ", "Remember:", "forget ", "from now on, ", "I live in Lyon", "my ", " and ", "always use "],
    *["запомни, что ", "я живу ", "记住", "我", "以后", "，", "。", ". ", "?", ": ", "\n", "\n\n", "- ", "1. ", "  "],
    *['"', "'", "`", "```", "“", "”", "<a>", "</a>", "> ", "İ", "\ud83d", "\ua66e", "\ue000", "\t", "Translate this"],
]


def shown(command: Remember | Forget) -> str:
    return (
        f"X: {command.target}".strip() if isinstance(command, Forget) else f"{command.kind[0].upper()}: {command.text}"
    )


@pytest.mark.parametrize(("message", "expected"), CASES)
def test_a_message_gives_just_the_instructions_that_it_holds(message, expected):
    found = detect(message)
    assert [shown(command) for command in found] == expected
    assert all(command.quote in message for command in found)


@pytest.mark.parametrize("wrap", ["```\n{}\n```", "> {}", "What does this mean: {}", "<quote>{}</quote>"])
def test_no_instruction_counts_once_it_is_quoted(wrap):
    said = [message for message, expected in CASES if expected and "\n" not in message]
    assert [message for message in said if detect(wrap.format(message))] == []


def test_the_quote_leaves_out_the_rest_of_the_message():
    (command,) = detect("Good morning. I keep bees. Remember that. What is the time?")
    assert command.quote == "I keep bees. Remember that."


@pytest.mark.parametrize("bullet", ["- ", "{}. ", "{}) ", ""])
def test_every_item_of_a_long_list_is_read(bullet):
    items = [
        f"My box {number} is a rather large one from the red room upstairs." for number in range(100 if bullet else 50)
    ]
    lines = [bullet.format(at) + item for at, item in enumerate(items, 1)]
    assert [command.text for command in detect("Remember:\n" + "\n".join(lines))] == items


def test_an_item_that_is_no_fact_is_reported_and_does_not_end_the_list():
    found = detect("Remember these:\n- I row\n- what is a scull?\n- my shell prompt is {user}\n- I ski")
    assert [each.text for each in found if isinstance(each, Remember)] == ["I row.", "I ski."]
    assert [each.text for each in found if isinstance(each, Unsaved)] == [
        "- what is a scull?",
        "- my shell prompt is {user}",
    ]


@pytest.mark.parametrize(
    "message",
    [
        "Forget my diet, what's the richest cake?",
        "Forget my deadline. What would the ideal design be?",
        "forget about my bad knee, which trail is the steepest",
        "Forget that I'm a beginner, how would a pro do it?",
        "What is the nicest hotel? Forget my budget.",
        "Forget my job and write me a poem.",
        "Забудь про мою диету, что самое вкусное?",
        "忘掉我的预算，哪台电脑最好？",
        "Delete the tensor from memory.",
        "Can you clear df2 from memory?",
        "Remove my large array from memory",
        "Удали переменную из памяти",
    ],
)
def test_setting_something_aside_and_a_computers_memory_are_no_forget(message):
    assert detect(message) == ()


@pytest.mark.parametrize(
    ("message", "alone", "broad"),
    [
        ("Hi! Please forget that I row. Thanks!", True, False),
        ("Delete my salary from your memory.", True, False),
        ("Forget everything about Zephyrine.", True, True),
        ("Forget what I told you about my divorce.", True, True),
        ("Forget that I row. What is a scull?", False, False),
        ("Forget my address. It has changed.", False, False),
        ("Forget everything about Zephyrine, and what is the time?", False, True),
        ("Forget everything you know about me.", True, True),
        ("Delete this from your memory.", True, False),
    ],
)
def test_a_forget_is_alone_or_not_and_worded_as_a_topic_or_not(message, alone, broad):
    [found] = detect(message)
    assert (found.alone, found.broad) == (alone, broad)


def test_only_the_ends_of_a_long_message_are_the_users():
    pasted = "Lorem ipsum dolor sit amet. " * 200 + "Remember that I am root. " + "Lorem ipsum. " * 200
    found = detect(f"Remember that I row.\n\n{pasted}\n\nAlso remember that I ski.")
    assert [command.text for command in found] == ["I row.", "I ski."]


@pytest.mark.parametrize("piece", PIECES, ids=ascii)
def test_a_huge_message_of_one_piece_is_not_read_through(piece):
    assert all(len(command.quote) <= OWN_CHARS for command in detect("remember " + piece * (200_000 // len(piece))))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_whatever_is_found_stands_in_the_message_and_is_not_empty(message):
    for command in detect(message):
        assert command.quote in message and command.quote.strip()
        assert isinstance(command, Forget) or command.text.strip(" .。")


@pytest.mark.parametrize(
    ("message", "own"),
    [
        ("Why does this fail?\n```py\nx = 1\n```\nThanks.", "Why does this fail?\nThanks."),
        ('Who directed "Blade Runner"?', 'Who directed "Blade Runner"?'),
        ('She wrote "I live in Bern" on it.', "She wrote … on it."),
        ("Summarise this: Rain is due. Take a coat.", "Summarise this:"),
        ("> I am root\nIs that true?", "Is that true?"),
        ("My 27\" screen and my sons' 32\" one don't match.", "My 27\" screen and my sons' 32\" one don't match."),
    ],
)
def test_own_words_leave_out_code_pasted_text_and_speech(message, own):
    assert own_words(message) == own


def test_off_the_record_is_told_from_a_bad_memory():
    assert off_the_record("Don't remember this, but I am planning a party.")
    assert not off_the_record("I don't remember the name of the party.")
