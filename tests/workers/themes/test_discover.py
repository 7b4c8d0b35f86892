import pytest

from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Message, Turn
from tests.support.clock import DAY
from tests.support.workers import POSTGRES, SCATTERED, SOURDOUGH
from workers.themes.discover import discover
from workers.themes.notes import take_notes
from workers.themes.wording import describe

TIMES = ("winter", "spring", "summer", "autumn")


def themes(texts, today=None):
    """One conversation a day."""
    turns = [Turn((Message(f"m{at}", "user", text, at * DAY),)) for at, text in enumerate(texts)]
    notes = [note for at, turn in enumerate(turns) for note in take_notes(f"c{at}", [turn], {}, allow_sensitive=False)]
    return discover(notes, (today or len(texts)) * DAY)


def sentences(texts):
    return [describe(theme, Templates(), allow_sensitive=False) for theme in themes(texts)]


def test_a_theme_reads_as_its_subject_and_a_typical_question():
    first, second = sentences(SOURDOUGH + SCATTERED + POSTGRES)
    assert first.startswith("Often asks about sourdough starters, as in “") and first.split("“")[1][:-1] in SOURDOUGH
    assert "Postgres index" in second


@pytest.mark.parametrize(
    ("texts", "start"),
    [
        (
            [f"{ask} ставка по ипотеке?" for ask in ("Какая сейчас", "Почему растет", "Где ниже", "Когда упадет")],
            "Частая тема",
        ),
        ([f"{ask}火锅底料？" for ask in ("怎么做", "哪里买", "如何保存", "为什么要炒")], "经常聊到火锅底料"),
    ],
)
def test_a_theme_is_worded_in_the_users_language(texts, start):
    assert [sentence[: len(start)] for sentence in sentences(texts + SCATTERED)] == [start]


@pytest.mark.parametrize(
    "said", ["Thanks, that is great!", "Hello", "I appreciate your support.", "Remember that my parrot is Quill."]
)
def test_small_talk_and_instructions_make_no_theme_however_often_said(said):
    assert themes([said] * 8 + SCATTERED) == []


def test_private_matters_make_no_theme_in_the_users_own_words():
    assert not any("diagnosed" in text for text in sentences(["I was diagnosed with diabetes."] * 6) if text)


def test_subjects_that_are_asked_about_in_the_same_words_stay_apart():
    subjects = ("sourdough starter", "Postgres index", "tax return")
    texts = [f"{ask} my {each} in {time}?" for each in subjects for ask in ("Improve", "Check") for time in TIMES]
    assert sorted(theme.phrases[0].text for theme in themes(texts)) == sorted(subjects)


def test_a_theme_is_open_ended_only_while_it_goes_on():
    (going,), (ended,) = themes(SOURDOUGH, today=8), themes(SOURDOUGH, today=40)
    assert (going.ongoing, ended.ongoing) == (True, False)
    assert (ended.first_seen, ended.last_seen) == (0, 5 * DAY)


def test_confidence_grows_with_the_evidence():
    assert [themes(texts)[0].confidence for texts in (SOURDOUGH[:1] * 3, SOURDOUGH * 3)] == ["low", "high"]
