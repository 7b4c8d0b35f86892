from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.privacy import Kept, Refused, screen_fact, screen_passage
from prompt_layers.language.sensitive.languages import LANGUAGES
from prompt_layers.language.sensitive.topics import TOPICS

LINES = Path(__file__).with_name("privacy_cases.txt").read_text(encoding="utf-8").splitlines()
KEPT = [line[2:] for line in LINES if line.startswith("= ")]
DROPPED = [line[2:] for line in LINES if line.startswith("- ")]
REDUCED = [line.split(" => ") for line in LINES if " => " in line and not line.startswith("#")]
INTERESTS = sorted({language.text(f"{topic}.interest") for language in LANGUAGES for topic in TOPICS} - {""})


def screen(text, allow_sensitive=False):
    return screen_fact(text, allow_sensitive=allow_sensitive)


@pytest.mark.parametrize("text", KEPT + INTERESTS)
def test_an_ordinary_fact_is_kept_as_said(text):
    assert screen(text) == Kept(text)
    assert screen_passage(text, allow_sensitive=False) == text


@pytest.mark.parametrize("text", DROPPED)
def test_a_sensitive_fact_leaves_at_most_an_interest(text):
    result = screen(text)
    assert isinstance(result, Refused) or (result.text in INTERESTS and result.note)


@pytest.mark.parametrize(("text", "rest"), REDUCED)
def test_the_safe_part_of_a_fact_is_kept(text, rest):
    result = screen(text)
    assert isinstance(result, Kept) and result.text == rest and result.note


@pytest.mark.parametrize(
    ("text", "interest"),
    [
        ("I have asthma.", "Interested in health topics."),
        ("Я принимаю Zoloft.", "Интересуется темой здоровья."),
        ("我信佛教", "对宗教话题感兴趣。"),
    ],
)
def test_the_interest_is_in_the_users_language(text, interest):
    assert screen(text).text == screen_passage(text, allow_sensitive=False) == interest


@pytest.mark.parametrize("text", ["I'm gay.", "My sister is getting divorced."])
def test_not_even_an_interest_is_kept_where_it_would_give_somebody_away(text):
    assert isinstance(screen(text), Refused)
    assert screen_passage(text, allow_sensitive=False) is None


def test_allow_sensitive_lifts_addresses_and_topics_but_not_secrets():
    for text in ("I have asthma.", "I live at 5 King Street, Leeds.", "My sister is getting divorced."):
        assert screen(text, allow_sensitive=True) == Kept(text)
        assert screen_passage(text, allow_sensitive=True) == text
    assert isinstance(screen("My PIN is 4821.", allow_sensitive=True), Refused)
    assert screen_passage("My PIN is 4821.", allow_sensitive=True) == "My PIN is [security code]."


def test_a_passage_keeps_placeholders():
    said = "Send it to 5 King Street and charge 4242424242424242."
    assert screen_passage(said, allow_sensitive=False) == "Send it to [address] and charge [card number]."


TEXTS = KEPT + DROPPED + [text for text, _ in REDUCED]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(TEXTS).map(lambda text: text.rstrip(".")) | st.text(max_size=4), max_size=4),
    st.sampled_from([". ", " and ", ", ", " ", "，", "\n"]),
    st.booleans(),
)
def test_screening_twice_changes_nothing(parts, glue, allowed):
    if isinstance(fact := screen(glue.join(parts), allowed), Kept):
        assert screen(fact.text, allowed) == Kept(fact.text)
    if passage := screen_passage(glue.join(parts), allow_sensitive=allowed):
        assert screen_passage(passage, allow_sensitive=allowed) == passage
