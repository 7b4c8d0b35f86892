"""Commands in the languages that have a phrasebook."""

from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.answers import asks_about, is_yes, offer_for
from prompt_layers.language.files import LanguageError
from prompt_layers.language.intent import Command, Forget, detect
from prompt_layers.language.phrasebooks import ListName, Phrasebook, phrasebooks
from prompt_layers.language.speech import off_the_record
from tests.support.cases import table

CASES = table(Path(__file__).with_name("cases") / "commands.txt")
PIECES = [
    *["merk dir ", "vergiss ", "dass ", "ich ", "alles über ", "und ", "olvida ", "que ", "ab jetzt ", "bitte "],
    *[
        "覚えて",
        "忘れて",
        "ことを",
        "私は",
        "기억해",
        "다는",
        "تذكّر ",
        "أنني ",
        "ש",
        "תשכח ",
        "จำไว้",
        "याद रखो ",
        "unut",
    ],
    *[", ", ". ", "?", ": ", "\n", "- ", '"', "'", "İ", "ß", "\ud83d", "Bonn "],
]


def shown(command: Command) -> str:
    if isinstance(command, Forget):
        return f"X: {command.target or ('*' if command.broad else '')}".strip()
    return f"{getattr(command, 'kind', 'unsaved')[0].upper()}: {command.text}"


@pytest.mark.parametrize(("message", "expected"), CASES)
def test_a_message_gives_just_the_commands_that_it_holds(message, expected):
    found = detect(message)
    assert [shown(command) for command in found] == expected
    assert all(command.quote in message for command in found)


@pytest.mark.parametrize("wrap", ["```\n{}\n```", "> {}", "What does this mean: {}", "«{}»"])
def test_no_command_counts_once_it_is_quoted(wrap):
    said = [message for message, expected in CASES if expected and "\n" not in message]
    assert [message for message in said if detect(wrap.format(message))] == []


@pytest.mark.parametrize(
    ("message", "is_order"),
    [
        ("Hallo! Vergiss bitte, dass ich rudere. Danke!", True),
        ("Vergiss, dass ich rudere. Was ist ein Skiff?", False),
        ("Vergiss alles über Zebulon.", False),
        ("olvide que tengo una cita", False),
        ("ลืมไปเลยว่าฉันมีนัด", False),
    ],
)
def test_only_a_clear_forget_that_stands_alone_may_delete_unasked(message, is_order):
    assert any(found.is_order(opens_chat=True) for found in detect(message)) == is_order


@pytest.mark.parametrize(
    "message",
    [
        "Merk dir das bitte nicht, aber ich kündige bald.",
        "Ne retiens pas ça : je cherche un autre emploi.",
        "no guardes esto pero estoy buscando trabajo",
        "Nie zapamiętuj tego, ale zmieniam pracę.",
        "Bunu kaydetme ama işten ayrılıyorum.",
        "これは覚えないでください。転職を考えています。",
        "이건 기억하지 마. 나 이직할 거야.",
        "لا تحفظ هذا، أنا أبحث عن عمل",
        "इसे याद मत रखना, मैं नौकरी बदल रहा हूँ।",
    ],
)
def test_what_is_off_the_record_gives_no_command(message):
    assert off_the_record(message) and not detect(message)


@pytest.mark.parametrize("message", ["Je ne retiens pas les noms.", "Ich kann mir das nicht merken."])
def test_a_bad_memory_is_not_off_the_record(message):
    assert not off_the_record(message)


@pytest.mark.parametrize(
    "answer", ["si pero solo los mensajes", "ja und wie ist das Wetter", "はいはい、もういい", "네가 해"]
)
def test_what_only_begins_like_a_yes_is_none(answer):
    assert not is_yes(answer, offer_for("Zebulon"))


@pytest.mark.parametrize(
    "reply",
    [
        "Soll ich die Datei löschen?",
        "Soll ich Zebulon nicht löschen?",
        "¿Quieres que borre o que guarde lo de Zebulon?",
    ],
)
def test_a_question_that_a_yes_would_not_settle_is_no_offer(reply):
    assert not asks_about(reply, offer_for("Zebulon"))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_whatever_is_found_stands_in_the_message_and_is_not_empty(message):
    for command in detect(message):
        assert command.quote in message and command.quote.strip()
        assert isinstance(command, Forget) or command.text.strip(" .。")


@pytest.mark.parametrize("book", phrasebooks(), ids=lambda book: book.name)
def test_every_list_can_be_used_and_none_that_a_command_needs_is_missing(book):
    optional = {"maybe_forget", "endings", "cases", "relatives", "i_verbs"}
    for name in get_args(ListName):
        assert not book[name].search("") and not book[name].enclosed("")
        assert book[name].phrases or name in optional
    assert all(cue.strip() for cue in book.cues())


def test_a_misspelt_list_is_refused(tmp_path):
    (tmp_path / "commands.toml").write_text('[words]\nremeber = "x"')
    with pytest.raises(LanguageError, match="no list named remeber"):
        Phrasebook(tmp_path / "commands.toml")
