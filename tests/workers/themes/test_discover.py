import random

import pytest

from prompt_layers.language.encoder.loading import load_encoder
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Snippet
from tests.support.clock import DAY
from tests.support.workers import POSTGRES, SCATTERED, SOURDOUGH
from workers.themes.discover import discover
from workers.themes.notes import take_notes
from workers.themes.wording import describe

BAKING = [
    "Why is my sourdough loaf so dense?",
    "Can I feed my sourdough starter with rye flour?",
    "Can sourdough proof overnight in the fridge?",
    "My sourdough starter smells like acetone, is it dead?",
    "How do I get a crispier crust on my sourdough bread?",
]
PROJECT = [
    "im building an app called plantpal, does this schema look sane",
    "why do the plantpal tests hang on async fixtures",
    "how should i price plantpal, subscription or one-off?",
    "write a landing page headline for plantpal",
    "push notifications in plantpal arrive twice on android",
    "whats the cheapest way to host the plantpal backend",
]
BY_NAME = {
    "masa madre": [
        "¿Por qué mi masa madre no sube?",
        "¿Puedo alimentar la masa madre con centeno?",
        "Mi masa madre huele a acetona",
        "¿Cuánto dura la masa madre en la nevera?",
    ],
    "ипотек": [
        "Какая сейчас ставка по ипотеке?",
        "Как досрочно погасить ипотеку?",
        "Нужна ли страховка для ипотеки?",
        "Какой первый взнос требует ипотека?",
    ],
    "火锅": ["怎么做火锅底料？", "哪里买火锅底料？", "如何保存火锅底料？", "火锅蘸料怎么调？"],
    "盆栽": ["盆栽の水やりは毎日必要？", "盆栽の剪定はいつ？", "盆栽に合う肥料を教えて", "松の盆栽の葉が黄色い"],
}


def themes(texts, today=None, days_apart=1):
    """Each text is the snippet of one conversation."""
    said = [(f"c{at}", Snippet(f"m{at}", text, at * days_apart * DAY)) for at, text in enumerate(texts)]
    notes = take_notes(said, load_encoder(), allow_sensitive=False)
    return discover(notes, load_encoder(), (today or len(texts) * days_apart) * DAY)


def sentences(texts, templates=None, days_apart=1):
    found = themes(texts, days_apart=days_apart)
    return [describe(theme, templates or Templates(), allow_sensitive=False) for theme in found]


@pytest.mark.parametrize("others", [[], SCATTERED])
def test_an_insight_gives_the_theme_its_parts_and_its_length(others):
    (sentence,) = sentences(BAKING + others, days_apart=3)
    assert sentence.startswith("About sourdough: starter, ") and sentence.endswith(". 5 conversations over two weeks")


@pytest.mark.parametrize(
    ("days_apart", "length"),
    [(0.1, "within a day or two"), (1, "over four days"), (30, "over four months"), (300, "over three years")],
)
def test_the_length_of_a_theme_is_given_in_a_fitting_unit(days_apart, length):
    assert sentences(POSTGRES, days_apart=days_apart)[0].endswith(length)


def test_unlike_chats_on_one_project_make_a_theme_by_its_name():
    found = {theme.phrases[0].text: theme.conversations for theme in themes(PROJECT + SCATTERED + BAKING)}
    assert found == {"plantpal": 6, "sourdough": 5}


def test_unrelated_chats_make_none():
    assert themes([*SCATTERED, BAKING[0], PROJECT[0], POSTGRES[0]]) == []


@pytest.mark.parametrize("name", BY_NAME)
def test_a_theme_is_named_in_the_users_language(name):
    assert [sentence.startswith(f"About {name}") for sentence in sentences(BY_NAME[name] + SCATTERED)] == [True]


def test_a_sensitive_snippet_that_was_never_marked_makes_no_theme():
    assert themes(["tengo depresión y tomo sertralina"] * 6) == []


def test_near_repeats_hide_no_theme():
    subjects = ["Postgres index", "Spanish verbs", "balcony tomatoes", "road bike", "sourdough starter", "tax return"]
    forms = ("How do I improve my {} in {}?", "What usually goes wrong with a {} around {}?", "Compare my {} with {}.")
    places = ("winter", "Lisbon", "a hurry", "the office", "spring")
    rng = random.Random(0)
    texts = [rng.choice(forms).format(rng.choice(subjects), rng.choice(places)) for _ in range(900)]
    assert sorted(theme.phrases[0].text for theme in themes(texts)) == subjects


def test_an_operators_template_can_quote_a_typical_sentence(tmp_path):
    (tmp_path / "workers").mkdir()
    (tmp_path / "workers/theme.j2").write_text("{{ asks }}|{{ script }}|{{ phrases[0] }}|{{ example }}")
    *values, example = sentences(POSTGRES, Templates(tmp_path))[0].split("|")
    assert values == ["True", "latin", "Postgres index"] and example in POSTGRES


def test_a_theme_is_open_ended_only_while_it_goes_on():
    (going,), (ended,) = themes(SOURDOUGH, today=8), themes(SOURDOUGH, today=40)
    assert (going.ongoing, ended.ongoing) == (True, False)
    assert (ended.first_seen, ended.last_seen) == (0, 5 * DAY)


def test_confidence_grows_with_the_evidence():
    assert [themes(texts)[0].confidence for texts in (SOURDOUGH[:1] * 3, SOURDOUGH * 3)] == ["low", "high"]
