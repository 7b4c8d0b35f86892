"""Remembering, forgetting and offers, from the message to the store, in each language that has a phrasebook."""

from pathlib import Path
from typing import NamedTuple

import pytest

from prompt_layers.language.phrasebooks import phrasebooks
from tests.support.cases import lines


class Script(NamedTuple):
    language: str
    place: str
    remember: str
    acknowledgement: str
    other_fact: str
    forget: str
    gossip: str
    forget_topic: str
    question: str
    other_question: str
    yes: str
    no: str


SCRIPTS = [Script(*line.split(" | ")) for line in lines(Path(__file__).with_name("languages.txt"))]
in_each_language = pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.language)


def test_every_language_has_a_script():
    assert {script.language for script in SCRIPTS} == {book.name for book in phrasebooks()}


@in_each_language
async def test_a_forgotten_fact_leaves_nothing_in_the_export(person, script):
    await person.say(script.remember, reply=script.acknowledgement)
    [fact] = await person.facts()
    assert script.place in fact
    assert "Forgotten" in (await person.say(script.forget)).prompt.attachment
    assert script.place not in await person.export()


@in_each_language
async def test_what_only_shares_words_with_a_forgotten_fact_stays(person, script):
    await person.add(script.other_fact)
    await person.say(script.other_fact)
    await person.say(script.remember)
    await person.say(script.forget)
    assert await person.facts() == [script.other_fact]
    assert [script.other_fact, "Noted."] in await person.transcripts()


@in_each_language
async def test_a_topic_goes_after_a_yes_to_a_question_about_it(person, script):
    await person.say(script.gossip)
    await person.say(script.other_fact)
    offered = await person.say(script.forget_topic, reply=script.question)
    assert "Nothing was deleted yet" in offered.prompt.attachment
    await person.say(script.forget_topic, script.question, script.yes)
    export = await person.export()
    assert "Zebulon" not in export and script.place in export


@in_each_language
async def test_a_no_and_a_yes_to_another_question_delete_nothing(person, script):
    await person.say(script.gossip)
    for question, answer in ((script.question, script.no), (script.other_question, script.yes)):
        await person.say(script.forget_topic, reply=question)
        await person.say(script.forget_topic, question, answer)
        assert script.gossip in await person.export()


async def test_a_hindi_topic_is_a_whole_word_and_not_its_letters(person):
    ask, question = "दिल्ली के बारे में सब कुछ भूल जाओ।", "क्या मैं दिल्ली के बारे में सब कुछ हटा दूँ?"
    await person.add("मुझे दाल पसंद है।")
    await person.say("दिल्ली में गर्मी है।")
    await person.say("दाल कैसे बनाते हैं?")
    await person.say(ask, reply=question)
    await person.say(ask, question, "हाँ")
    export = await person.export()
    assert "दिल्ली" not in export and "दाल कैसे" in export and await person.facts() == ["मुझे दाल पसंद है।"]
