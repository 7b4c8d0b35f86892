import re
from pathlib import Path

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.masking import mask, mask_all
from prompt_layers.language.sensitive.spans import PLACEHOLDER

LINES = Path(__file__).with_name("masking_cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.replace("\\n", "\n") for line in LINES if line and not line.startswith("# ")]
SECRET = re.compile("⟦.*?⟧", re.DOTALL)


def plain(case):
    return case.replace("⟦", "").replace("⟧", "")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[:50])
def test_secrets_are_masked_and_nothing_else(case):
    masked = mask(plain(case))
    assert PLACEHOLDER.sub("█", masked) == SECRET.sub("█", case)
    assert mask(masked) == masked


def test_the_placeholder_names_the_kind():
    said = "Card 4242424242424242, IBAN NL91ABNA0417164300, SSN 536-22-1987, tel +442079460958, PIN 4821, pw: tulip99"
    assert mask(said) == (
        "Card [card number], IBAN [bank account], SSN [id number], tel [phone number], PIN [security code], "
        "pw: [password]"
    )


@pytest.mark.parametrize(
    ("form", "sentence"),
    [
        (phonenumbers.PhoneNumberFormat.INTERNATIONAL, "Try {} first."),
        (phonenumbers.PhoneNumberFormat.NATIONAL, "My phone number is {}."),
    ],
)
def test_the_mobile_numbers_of_every_country_are_masked(form, sentence):
    examples = [phonenumbers.example_number_for_type(region, 1) for region in sorted(phonenumbers.SUPPORTED_REGIONS)]
    numbers = [phonenumbers.format_number(each, form) for each in examples if each and each.national_number > 99_999]
    assert len(numbers) > 200
    assert [each for each in numbers if mask(sentence.format(each)) != sentence.format("[phone number]")] == []


@pytest.mark.parametrize(
    ("said", "stored"),
    [
        (["My password is Tulip-993", "Tulip-993 it is."], ["My password is [password]", "[password] it is."]),
        (["my cell is 4155552671", "Saved 415 555 2671."], ["my cell is [phone number]", "Saved [phone number]."]),
        (["What's your PIN?", "4821", "Got 4821."], ["What's your PIN?", "[security code]", "Got [security code]."]),
        (["Please enter your password.", "it's hunter2"], ["Please enter your password.", "it's [password]"]),
        (["What is your password?", "sunflower"], ["What is your password?", "[password]"]),
        (["What's your phone number?", "sure, 98765432"], ["What's your phone number?", "sure, [phone number]"]),
        (["Назовите пин-код", "4821"], ["Назовите пин-код", "[security code]"]),
        (["你的密码是多少？", "是abc123"], ["你的密码是多少？", "是[password]"]),
    ],
)
def test_a_secret_is_followed_through_a_turn(said, stored):
    assert mask_all(said) == stored
    assert mask_all(stored) == stored


@pytest.mark.parametrize(
    "said",
    [
        ["What's your order number?", "4155552671"],
        ["Which year?", "1984"],
        ["You can reset your password in the settings.", "wonderful"],
        ["What is your password?", "why do you ask?"],
    ],
)
def test_other_answers_stay(said):
    assert mask_all(said) == said


@pytest.mark.parametrize("unit", ["1 ", "1", "(1", "a1", "sk-", "eyJ", "://a:@", "-----BEGIN PRIVATE KEY-----"])
def test_a_secret_is_found_after_a_flood(unit):
    """A search that steps back would not get there within the suite's time limit."""
    assert mask(unit * (100_000 // len(unit)) + " \nMy PIN is 4821").endswith("PIN is [security code]")


PIECES = sorted({piece for case in CASES for piece in re.split(r"[⟦⟧]|(?<=\w) (?=\w{4})", case)})


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8), st.sampled_from([" ", "", ": ", "\n"]))
def test_masking_twice_changes_nothing(pieces, glue):
    masked = mask(glue.join(pieces))
    assert mask(masked) == masked


def test_the_quick_look_at_neighbours_misses_no_secret():
    for case in CASES:
        texts = ["It is a fine day. " * 10, plain(case), "Thank you. " * 20]
        assert mask_all(texts)[1] == mask(plain(case))
