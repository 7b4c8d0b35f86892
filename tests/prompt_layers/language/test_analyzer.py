"""The classifiers are fitted, so a table is held to a share. `examples/` is where a single miss is mended."""

import random
from pathlib import Path

import pytest

from prompt_layers.language.analyzer import Analyzer
from prompt_layers.language.classifiers import relation_classifier
from prompt_layers.language.files import LanguageError
from prompt_layers.language.fitting.examples import read_examples, unmarked
from prompt_layers.language.loading import load_analyzer
from prompt_layers.language.subjects import GROUPS
from prompt_layers.language.tagger import load_tagger
from prompt_layers.search.embedder import MultilingualEmbedder
from tests.support.cases import table

SUBJECTS = {subject for subjects in GROUPS.values() for subject in subjects}


@pytest.fixture(scope="module")
def analyzer():
    return load_analyzer()


def stated(analyzer, message):
    return [each.text for each in analyzer.analyze(message).statements]


def test_most_remarks_give_a_statement_and_most_chatter_gives_none(analyzer):
    cases = table(Path(__file__).with_name("cases") / "remarks.txt")
    for lasting in (True, False):
        own = [message for message, expected in cases if bool(expected) == lasting]
        wrong = [message for message in own if bool(stated(analyzer, message)) != lasting]
        assert len(wrong) <= 0.15 * len(own), wrong


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "i live in ghent and i have two kids, whats a good weekend trip",
            ["I live in ghent.", "I have two kids."],
        ),
        ("im a paramedic how do i sleep better after nights", ["Im a paramedic."]),
        ("im a nurse need good shoes", ["Im a nurse."]),
        ("i drive a volvo, wiper size?", ["I drive a volvo."]),
        ("im Runa, i teach history in Kiel", ["Im Runa.", "I teach history in Kiel."]),
        ("Ich wohne in Graz, wo kann ich gut klettern?", ["Ich wohne in Graz."]),
        ("我是护士，推荐一双舒服的鞋", ["我是护士。"]),
        ("Soy profesora de química. ¿Qué experimento me recomiendas?", ["Soy profesora de química."]),
    ],
)
def test_a_statement_is_cut_to_its_clause(analyzer, message, expected):
    assert stated(analyzer, message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "For a novel I'm working on: I am a sailor and I live in Bergen.",
        "Übersetze das ins Englische: Ich wohne in Ulm.",
        "my colleague sent me this\nI live in Perth and I have three dogs.",
        "worth replying?\n\nHi Oda, I'm a talent partner at Norcott, based in Perth.",
        "```\nI live in Perth.\n```\nwhat does this print",
        "Don't remember this, but I live in Perth.",
        "Remember that I live in Perth.",
        "never return null from loadInvoice",
        "if i lived in oslo and worked as a baker how much would i need",
    ],
)
def test_fiction_pastes_commands_and_orders_about_code_give_none(analyzer, message):
    assert stated(analyzer, message) == []


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("is fencing hard on the hips, i do it three times a week", ["fencing", "three times a week"]),
        ("write a birthday toast for my sister Ragna, she turns 50", ["sister Ragna"]),
        ("What time is it in Lima? Our son Eero lives there and I keep waking him.", ["son Eero"]),
        ("we moved to ghent last weekend, who collects the bins", ["moved to ghent"]),
    ],
)
def test_a_statement_has_the_words_that_it_needs_to_make_sense(analyzer, message, words):
    assert any(all(word in text for word in words) for text in stated(analyzer, message))


def test_a_sensitive_statement_is_marked_without_a_listed_word(analyzer):
    [statement] = analyzer.analyze("I have dialysis three times a week.").statements
    assert statement.topic == "health"


def test_a_criminal_record_in_everyday_words_is_sensitive(analyzer):
    assert analyzer.is_sensitive("did 3 years inside for burglary how do i explain the gap on my cv")


def test_a_part_of_what_is_sensitive_only_as_a_whole_is_sensitive(analyzer):
    said = "my papers ran out 2 years ago and im still in the country, can i rent a flat"
    assert [each.text for each in analyzer.analyze(said).statements if not each.is_sensitive] == []


def test_a_figure_of_speech_does_not_make_a_hobby_sensitive(analyzer):
    said = "been drawing a devanagari typeface on weekends, 2 yrs in and the conjuncts are killing me."
    assert [each.is_sensitive for each in analyzer.analyze(said).statements] == [False]


def test_a_phrase_of_no_clear_subject_in_a_request_is_no_statement(analyzer):
    assert analyzer.analyze("Send the minutes to our Tartu office.").statements == ()
    assert analyzer.analyze("im a backend dev and postgres keeps ignoring my index on this query, why").statements


def test_any_text_is_read_and_each_quote_stands_in_it(analyzer):
    chance = random.Random(0)
    pieces = [
        "i live in oslo",
        "İ",
        "我有一只猫",
        "，",
        ", ",
        " and ",
        "\n",
        "?",
        "(",
        ")",
        "🙂",
        "  ",
        "\u200d",
        "ß",
        "ﬁ",
    ]
    for length in [*range(30), 400]:
        message = "".join(chance.choices(pieces, k=length))
        for statement in analyzer.analyze(message).statements:
            assert statement.quote in " ".join(message.split())


def test_the_examples_have_only_labels_that_the_shipped_weights_know():
    known = set(load_tagger().labels)
    assert {label.removeprefix("subject:") for label in known if "subject:" in label} == SUBJECTS - {"answers"}
    for example in read_examples("clauses"):
        assert f"kind:{example.label}" in known and example.subject in SUBJECTS | {""}, example
    for example in read_examples("sensitive"):
        assert f"topic:{example.label}" in known, example
    for example in read_examples("pairs"):
        assert example.label in relation_classifier().labels and example.text.count(" => ") == 1, example
    for example in read_examples("messages"):
        assert {mark.subject for mark in unmarked(example.text)[1]} <= SUBJECTS | {""}, example


def test_a_file_of_examples_without_a_label_is_refused_by_name(tmp_path):
    (tmp_path / "clauses").mkdir()
    (tmp_path / "clauses/en.txt").write_text("\ufeff# mine\r\nI row\r\n", "utf-8")
    with pytest.raises(LanguageError, match=r"en\.txt, line 2"):
        read_examples("clauses", tmp_path)


@pytest.mark.parametrize(
    "text", ["I moved to Lisbon.", "i have asthma", "we walked along the river and " * 30 + "sang"]
)
def test_a_text_reads_the_same_whatever_was_read_before(text: str) -> None:
    encoder = load_analyzer().encoder
    used = Analyzer(encoder)
    used.analyze(text.upper())

    again = used.read(text)
    fresh = Analyzer(encoder).read(text)

    assert (again.text, again.kinds, again.topics) == (fresh.text, fresh.kinds, fresh.topics)


def test_a_sentence_with_one_sensitive_clause_is_sensitive():
    sentences = [
        "I need a lawyer for my visa, I overstayed and I'm undocumented now",
        "I need a visa for Japan, I fly in May",
    ]
    assert MultilingualEmbedder().read(sentences)[1] == [True, False]
