from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_layers.facts import cuts, statements, tombstones
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.records import Message
from tests.support.cases import table

CASES = [
    (fact, *passage.split(" ", 1))
    for fact, passages in table(Path(__file__).with_name("cases") / "statements.txt")
    for passage in passages
]


def without(text, fact, kind="fact"):
    message = Message("m", "user", text, 0)
    return cuts.shown(cuts.cut(message, statements.stating_spans(text, statements.wordings(fact, kind), "user"))).text


@pytest.mark.parametrize(("fact", "label", "text"), CASES)
def test_a_sentence_states_a_fact_or_only_shares_its_words(fact, label, text):
    role, wordings, fingerprinter = (
        "assistant" if "a" in label else "user",
        statements.wordings(fact),
        Fingerprinter("secret"),
    )
    assert statements.states(text, wordings, role) == label.startswith("+")
    hashed = tombstones.Tombstones(fingerprinter, [tombstones.for_fact(fingerprinter, wordings, (), "", 0)])
    assert bool(hashed.found_in(text, role)) == label.startswith("+")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("I live in Ghent. Where can I swim?", "[removed] Where can I swim?"),
        ("i live in ghent, where can i swim?", "[removed] where can i swim?"),
        ("I live in Ghent and I'm allergic to latex.", "[removed] and I'm allergic to latex."),
        ("I live in Ghent, which pool is warmest", "[removed] which pool is warmest"),
        ("so yeah i live in ghent and the air is damp", "[removed] and the air is damp"),
        ("I live in Ghent, Belgium.", "[removed]"),
        ("Because I live in Ghent, the form is due in July.", "[removed] the form is due in July."),
        ("I keep bees and live in Ghent.", "I keep bees [removed]"),
        ("Hi!\n\nI live in Ghent.\nIs it flat?", "Hi!\n\n[removed] Is it flat?"),
    ],
)
def test_only_the_clause_that_states_it_goes(text, left):
    assert without(text, "I live in Ghent.") == left


def test_the_reason_goes_too_if_it_is_part_of_the_fact():
    fact = "I am vegan because of my kidneys."
    assert without("I am vegan because of my kidneys, so no cheese.", fact) == "[removed] so no cheese."


def test_a_trait_goes_without_the_question_that_it_introduces():
    assert without("As a vegan, what should I cook?", "I am vegan.") == "[removed] what should I cook?"


def test_a_standing_instruction_is_not_stated_by_a_one_off_order():
    assert without("From now on, use Python.", "Use Python.", "instruction") == "[removed]"
    for text in ("Use Python to sort this.", "How do I use Python?", "Use Python."):
        assert without(text, "Use Python.", "instruction") == text


@given(
    st.lists(st.sampled_from([" ", "\n", "\n\n"]), min_size=6, max_size=6), st.permutations(range(6)), st.integers(1, 6)
)
def test_cutting_sentences_one_by_one_leaves_the_others_and_marks_each_gap(spaces, order, count):
    message = Message("m", "user", "".join(f"Line {at} ends.{space}" for at, space in enumerate(spaces)).strip(), 0)
    for at in order[:count]:
        start = message.text.index(f"Line {at}")
        message = cuts.cut(message, [range(start, start + len("Line 0 ends."))])
    expected = []
    for at in range(6):
        if at not in order[:count]:
            expected.append(f"Line {at} ends.")
        elif expected[-1:] != [cuts.REMOVED]:
            expected.append(cuts.REMOVED)
    assert cuts.shown(message).text.split() == " ".join(expected).split()
