import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.loading import load_analyzer
from prompt_layers.language.words import width
from prompt_layers.records import Conversation, Message, Progress, Snippet, Summary, Switches, Turn
from workers.jobs.reading import read_turns
from workers.jobs.summarise import updated_summary
from workers.summaries.excerpts import TITLE_WIDTH
from workers.summaries.summary import SNIPPETS, SNIPPETS_WIDTH

ROSES = "Which roses survive a Norwegian winter?"
DEPRESSION = "tengo depresión y tomo sertralina, puedo beber alcohol?"


def summary_of(*texts, start=0, allow_sensitive=False, teaches=True, **known):
    """`known` are fields of the conversation."""
    turns = [
        Turn((Message(f"u{at}", "user", text, at), Message(f"a{at}", "assistant", "Try Bourbon roses.", at)), teaches)
        for at, text in enumerate(texts, start)
    ]
    analyzer = load_analyzer()
    read = read_turns(analyzer, turns, start, None)
    switches = Switches(allow_sensitive=allow_sensitive)
    return updated_summary(Conversation("ref", "id", "", 0, 0, **known), read, switches, None, analyzer)


def shown(summary):
    return " | ".join([summary.title, *(snippet.text for snippet in summary.snippets)])


def test_a_short_opening_question_is_the_title_and_small_talk_is_left_out():
    summary = summary_of("Hi!", ROSES, "Thanks, that's great!")
    assert summary == Summary(ROSES, (Snippet("u1", ROSES, 1),))


def test_a_long_request_is_a_snippet_and_no_title():
    summary = summary_of("Hey, can you help me write a cover letter for a data engineer role at Spotify?")
    assert summary.title == "" and "cover letter for a data engineer" in summary.snippets[0].text


def test_a_request_that_means_nothing_alone_is_no_title():
    assert summary_of("My landlord sent a long letter about the boiler and the deposit. Do I reply?").title == ""


def test_the_request_at_the_end_of_a_long_sentence_is_kept():
    said = "we drove up the coast all weekend, " * 4 + "which wax protects a windscreen from salt?"
    assert summary_of(said).snippets[0].text.endswith("which wax protects a windscreen from salt?")


@pytest.mark.parametrize(
    "said",
    ["Hello", "thanks!!", "ok cool", "Спасибо большое!", "好的，谢谢", "👍", "merci beaucoup", "ありがとうございます"],
)
def test_small_talk_alone_gives_an_empty_summary(said):
    assert summary_of(said) == Summary("")


@pytest.mark.parametrize(
    ("greeting", "request_"),
    [
        ("Привет! ", "Как рассчитать проценты по ипотеке?"),
        ("你好，", "成都哪家火锅最好吃？"),
        ("Guten Morgen! ", "Wie entkalke ich eine Espressomaschine?"),
        ("Merhaba! ", "Zeytin ağacı ne zaman budanır?"),
    ],
)
def test_the_title_is_the_users_request_in_any_language(greeting, request_):
    summary = summary_of(greeting + request_)
    assert (summary.title, [each.text for each in summary.snippets]) == (request_, [request_])


@pytest.mark.parametrize(
    ("said", "kept", "dropped"),
    [
        ("Remember that my dog is called Biscuit. Which kibble suits a beagle?", "kibble", "Biscuit"),
        ("Forget my trip to Peru. Which kibble suits a beagle?", "kibble", "Peru"),
        ("Why does pandas raise here?\n```\nframe.quuxify(axis)\n```", "pandas", "quuxify"),
        ("Is the tone of this complaint fine?\n> I am leaving for Peru on Monday.", "complaint", "Peru"),
        ("I was diagnosed with diabetes. Which trails start near Bergen?", "trails", "diagnosed"),
        ("Translate this into French: I keep bees in Orkney.", "French", "Orkney"),
        ("I keep bees in Orkney. translate that into German", "German", "Orkney"),
    ],
)
def test_commands_code_other_texts_and_private_matters_stay_out(said, kept, dropped):
    text = shown(summary_of(said))
    assert kept in text and dropped not in text


def test_a_role_is_not_quoted_as_the_users_life():
    said = "I keep a lighthouse in Orkney."
    assert "Orkney" not in shown(summary_of("lets roleplay", said))
    assert "Orkney" not in shown(summary_of(said, teaches=False))


def test_a_message_that_asks_not_to_be_remembered_stays_out():
    assert summary_of("Don't remember this. Which florists deliver roses in Bergen?") == Summary("")


@pytest.mark.parametrize("said", [DEPRESSION, "I have diabetes, what can I eat for breakfast?"])
def test_a_sensitive_sentence_is_kept_only_if_allowed_and_is_marked_then(said):
    assert summary_of(said) == Summary("")
    assert summary_of(said, allow_sensitive=True).snippets == (Snippet("u0", said, 0, sensitive=True),)


def test_a_value_that_can_be_replaced_has_its_key_and_is_no_title():
    summary = summary_of("I live in Lyon. Where can I buy fresh oysters?")
    assert [each.key for each in summary.snippets] == ["home_city", None] and "Lyon" not in summary.title


def test_a_given_title_is_used_unless_it_says_nothing_or_too_much():
    assert summary_of(ROSES, title="Hardy roses").title == "Hardy roses"
    assert summary_of(ROSES, title="New chat").title == ROSES
    assert "sertralina" not in summary_of(ROSES, title="Tengo depresión y tomo sertralina").title


def test_a_summary_carries_on_from_the_previous_one_alone():
    first = summary_of(ROSES)
    progress = Progress(summarised=1, analysed=1)
    second = summary_of("How much mulch does my balcony planter need?", start=1, summary=first, progress=progress)
    assert second.title == first.title
    assert [each.message_id for each in second.snippets] == ["u0", "u1"]


def test_a_summary_from_before_the_analyzer_is_made_anew():
    old = Summary("Winter roses and time", (Snippet("u1", DEPRESSION, 1),))
    assert summary_of(ROSES, DEPRESSION, summary=old, progress=Progress(summarised=2)) == summary_of(ROSES)


def test_an_old_summary_stays_if_a_model_wrote_its_title_or_messages_are_gone():
    progress = Progress(summarised=2)
    by_model = Summary("Hardy roses", (Snippet("u0", "Roses for Norway", 0),), by_model=True)
    assert summary_of(ROSES, "And tulips?", summary=by_model, progress=progress) == by_model
    archived = Summary("Roses", by_model.snippets)
    assert summary_of("And tulips?", start=1, summary=archived, progress=progress, archived=1) == archived


WORDS = st.sampled_from(
    ["How", "my", "roses", "Oslo", "火锅", "ипотека", "thanks", ".", "?", "\n", "```", "x" * 300, "’s"]
)


@settings(max_examples=40, deadline=None)
@given(st.lists(st.lists(WORDS, max_size=40).map(" ".join) | st.text(max_size=40), max_size=6))
def test_a_summary_of_anything_is_short_and_cites_only_the_user(texts):
    summary = summary_of(*texts)
    assert len(summary.snippets) <= SNIPPETS and sum(width(each.text) for each in summary.snippets) <= SNIPPETS_WIDTH
    assert len(summary.title) <= TITLE_WIDTH and "Bourbon" not in shown(summary)
    assert all(each.message_id.startswith("u") and each.text for each in summary.snippets)
