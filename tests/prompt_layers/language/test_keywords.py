from pathlib import Path

import pytest

from prompt_layers.facts.conflicts import derive_key
from prompt_layers.language.keywords import aim, content_terms, holds, topic_traces, traces
from prompt_layers.language.words import terms
from prompt_layers.records import Fact
from tests.support.cases import table

CASES = table(Path(__file__).with_name("cases") / "keywords.txt")
TEXTS = [
    *["My parrot is called Quillon.", "My cat is called Pilot.", "I moved to Lyon.", "My sister lives in Lyon."],
    *["My name is Sam.", "I am allergic to peanuts.", "I love jazz.", "I work at Initech.", "Answer in German."],
    *["Моего пса зовут Шарик.", "我的兔子叫团子。", "我的狗叫旺财。"],
]
FACTS = [Fact(str(at), text, key=derive_key(text)) for at, text in enumerate(TEXTS)]


@pytest.mark.parametrize(("fact", "passages"), CASES)
def test_a_mention_of_a_fact_holds_its_distinctive_words(fact, passages):
    found = traces(fact)
    assert [("+ " if holds(found, each[2:]) else "- ") + each[2:] for each in passages] == passages
    assert holds(found, fact)


def test_the_prefilter_never_hides_a_term():
    words = "happy dying lying hoping skies flies possibility generously university relational news ﬁnal ЁЛКИ Straße"
    for word in [*words.split(), *(passage for _, passages in CASES for passage in passages)]:
        assert holds([frozenset(terms(word))], word), word


@pytest.mark.parametrize(
    ("topic", "named", "other"),
    [
        ("Mateo's school", "The school of Mateo is far.", "Mateo is my brother."),
        ("Lucia goes to ballet", "Lucia goes to ballet on Mondays.", "Lucia has a peanut allergy."),
        ("the Berlin wall", "When did the Berlin wall fall?", "I live in Berlin."),
        ("my trip to Japan", "Plan my Japan trip.", "How tall is Japan's highest peak?"),
        ("my dog's name", "A name for a dog?", "My dog is ill."),
        ("my parrot Quillon", "Quillon likes mango.", "What do parrots eat?"),
        ("Tom and Anna", "Anna called.", "Tomatoes and ananas."),
        ("Ивана", "Подарок Ивану", "Подарок сыну"),
    ],
)
def test_a_topic_is_all_of_its_words_and_not_a_name_among_them(topic, named, other):
    assert holds(topic_traces(topic), named) and not holds(topic_traces(topic), other)


@pytest.mark.parametrize("target", ["", "it", "everything", "about that", "это", "这个", "?!"])
def test_a_target_that_names_nothing_has_no_traces_and_hits_no_fact(target):
    assert topic_traces(target) == () and aim(target, FACTS) == ()


def test_a_named_topic_counts_even_if_its_word_is_common():
    assert holds(topic_traces("my dog"), "The dog is ill.")
    assert not holds(topic_traces("where I live"), "I love live music.")


@pytest.mark.parametrize(
    ("target", "hit"),
    [
        ("my parrot", "My parrot is called Quillon."),
        ("quillon", "My parrot is called Quillon."),
        ("my cat's name", "My cat is called Pilot."),
        ("where I live", "I moved to Lyon."),
        ("that I live in Lyon", "I moved to Lyon."),
        ("my name", "My name is Sam."),
        ("my peanut allergy", "I am allergic to peanuts."),
        ("I like jazz", "I love jazz."),
        ("where I work", "I work at Initech."),
        ("my job", "I work at Initech."),
        ("answering in German", "Answer in German."),
        ("где я живу", "I moved to Lyon."),
        ("моего пса", "Моего пса зовут Шарик."),
        ("我的兔子", "我的兔子叫团子。"),
        ("我的狗", "我的狗叫旺财。"),
        ("that my dog is called Rex", None),
        ("that I live in Porto", None),
        ("my brother", None),
    ],
)
def test_a_target_hits_the_fact_that_it_names(target, hit):
    assert [fact.text for fact in aim(target, FACTS)] == ([hit] if hit else [])


def test_content_terms_leave_out_stop_words_in_every_language():
    assert content_terms("What is my sourdough? Это моя закваска. 我的酵母") == set(terms("sourdough закваска 酵母"))
