import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prompt_layers.language.vocabulary import width

from prompt_layers.records import Message, Summary, Turn
from workers.summaries.summary import SNIPPETS, SNIPPETS_WIDTH, TITLE_WIDTH, summarise


def turns(*texts, start=0):
    return [
        Turn((Message(f"u{at}", "user", text, at), Message(f"a{at}", "assistant", "Try the Bourbon varieties.", at)))
        for at, text in enumerate(texts, start)
    ]


def shown(summary):
    return " | ".join([summary.title, *(snippet.text for snippet in summary.snippets)])


def test_a_short_opening_question_is_the_title_and_small_talk_is_left_out():
    summary = summarise(None, turns("Hi!", "Which roses survive a Norwegian winter?", "Thanks, that's great!"))
    assert summary.title == "Which roses survive a Norwegian winter?"
    assert [(each.message_id, each.text) for each in summary.snippets] == [("u1", summary.title)]


def test_a_long_opening_is_named_by_its_key_phrases():
    said = "Hey, can you help me write a cover letter for a data engineer role at Spotify?"
    summary = summarise(None, turns(said))
    assert "cover letter" in summary.title.lower() and "help" not in summary.title
    assert summary.snippets[0].text.startswith("Can you help me write")


@pytest.mark.parametrize("said", ["Hello", "thanks!!", "ok cool", "Спасибо большое!", "好的，谢谢", "👍"])
def test_small_talk_alone_gives_an_empty_summary(said):
    assert summarise(None, turns(said)) == Summary("")


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Привет! Как рассчитать проценты по ипотеке?", "проценты по ипотеке"),
        ("你好，成都哪家火锅最好吃？", "成都哪家火锅"),
    ],
)
def test_the_users_language_is_kept(said, kept):
    summary = summarise(None, turns(said))
    assert kept in summary.title and "Привет" not in shown(summary) and "你好" not in shown(summary)


@pytest.mark.parametrize(
    ("said", "kept", "dropped"),
    [
        ("Remember that my dog is called Biscuit. Which kibble suits a beagle?", "kibble", "Biscuit"),
        ("Why does pandas raise here?\n```\nframe.quuxify(axis)\n```", "pandas", "quuxify"),
        ("Is the tone of this complaint fine?\n> I am leaving for Peru on Monday.", "complaint", "Peru"),
        ("I was diagnosed with diabetes. Which trails start near Bergen?", "trails", "diagnosed"),
    ],
)
def test_instructions_code_quotations_and_private_matters_stay_out(said, kept, dropped):
    text = shown(summarise(None, turns(said)))
    assert kept in text and dropped not in text


def test_a_message_that_asks_not_to_be_remembered_stays_out():
    assert summarise(None, turns("Don't remember this. Which florists deliver roses in Bergen?")) == Summary("")


def test_words_that_the_privacy_rules_put_in_are_not_quoted_as_the_users():
    assert summarise(None, turns("I have diabetes, what can I eat for breakfast?")).snippets == ()


def test_private_matters_stay_in_for_a_user_who_allows_them():
    assert "diabetes" in shown(summarise(None, turns("I was diagnosed with diabetes."), allow_sensitive=True))


def test_a_value_that_can_be_replaced_has_its_key_and_is_no_title():
    summary = summarise(None, turns("I live in Lyon. Where can I buy fresh oysters?"))
    assert [each.key for each in summary.snippets] == ["home_city", None] and "Lyon" not in summary.title


def test_a_given_title_is_used_unless_it_says_nothing_or_too_much():
    said = turns("Which roses survive a Norwegian winter?")
    assert summarise(None, said, given_title="Hardy roses").title == "Hardy roses"
    for title in ("New chat", "I was diagnosed with diabetes"):
        assert "diagnosed" not in (made := summarise(None, said, given_title=title).title) and made != "New chat"


def test_a_summary_carries_on_from_the_previous_one_alone():
    first = summarise(None, turns("Which roses survive a Norwegian winter?"))
    second = summarise(first, turns("How much mulch does my balcony planter need?", start=1))
    assert second.title == first.title
    assert [each.message_id for each in second.snippets] == ["u0", "u1"]


WORDS = st.sampled_from(
    ["How", "my", "roses", "Oslo", "火锅", "ипотека", "thanks", ".", "?", "\n", "```", "x" * 300, "’s"]
)


@settings(max_examples=60)
@given(st.lists(st.lists(WORDS, max_size=40).map(" ".join) | st.text(max_size=40), max_size=6))
def test_a_summary_of_anything_is_short_and_cites_only_the_user(texts):
    summary = summarise(None, turns(*texts))
    assert len(summary.snippets) <= SNIPPETS and sum(width(each.text) for each in summary.snippets) <= SNIPPETS_WIDTH
    assert len(summary.title) <= TITLE_WIDTH and "Bourbon" not in shown(summary)
    assert all(each.message_id.startswith("u") and each.text for each in summary.snippets)
