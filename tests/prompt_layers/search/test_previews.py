"""A preview gives the prompt that the same message then really gets."""

import pytest

from prompt_layers.operations.turn.open_turn import open_turn
from tests.support.chat import request

EARLIER = "earlier_in_this_conversation"


async def preview_and_real(user, *texts, window=None, **fields):
    before = await user.raw()
    asked = request(*texts, **fields)
    preview = await open_turn(user.context, user.caller, asked, window, preview=True, search=user.recall)
    assert await user.raw() == before
    return preview.prompt, (await user.open(*texts, window=window, **fields)).prompt


@pytest.fixture
async def known(user, monkeypatch):
    """With more conversations than the layer has places, so that a deletion lets an older one move up."""
    monkeypatch.setattr("prompt_layers.operations.turn.relevance.WAIT_SECONDS", 60)
    for number, topic in enumerate("abcdefghijklmnop"):
        await user.talked(f"I am reading about {topic * 3}ology.", "Fine.", days_ago=20 + number, indexed=False)
    await user.add("I live in Lyon.")
    await user.talked("My parrot is called Quillon.", "What a name for a parrot!", indexed=False)
    await user.add("My parrot is called Quillon.")
    await user.quote_all()
    await user.index()
    return user


async def test_a_previewed_forget_lacks_the_fact_and_the_words_that_state_it(known):
    assert (await known.prompt("What is my parrot called?")).memory.count("Quillon") == 3
    preview, real = await preview_and_real(known, "Forget that my parrot is called Quillon.")
    assert "Quillon" not in preview.memory and "Forgotten as asked" in preview.attachment
    assert (preview.memory, preview.attachment) == (real.memory, real.attachment)


async def test_a_previewed_yes_to_forgetting_a_topic_rebuilds_the_frozen_layers(known):
    texts = ("Forget everything about Quillon.", "Shall I delete everything about Quillon?")
    await known.say(texts[0], reply=texts[1], conversation_id="asked")
    preview, real = await preview_and_real(known, *texts, "Yes", conversation_id="asked")
    assert "Quillon" not in preview.memory and "Lyon" in preview.memory
    assert preview.memory == real.memory


async def test_a_previewed_remember_replaces_the_fact_that_it_contradicts(known):
    preview, real = await preview_and_real(known, "Remember that I live in Porto.")
    assert "Porto" in preview.memory and "Lyon" not in preview.memory
    assert (preview.memory, preview.attachment) == (real.memory, real.attachment)


async def test_a_previewed_forget_reaches_the_summary_of_the_turns_that_are_cut(user):
    texts = ["My parrot is called Quillon.", "Lovely."]
    for number in range(20):
        texts += [f"Question {number} is about tides. " + "word " * 150, "They follow the moon."]
    await user.talked(*texts, id="long")
    await user.add("My parrot is called Quillon.")
    options = {"window": 3_000, "conversation_id": "long"}
    assert "Quillon" in dict((await user.open(*texts, "Go on.", **options)).prompt.layers)[EARLIER]
    preview, real = await preview_and_real(user, *texts, "Forget that my parrot is called Quillon.", **options)
    assert EARLIER in dict(preview.layers) and "Quillon" not in preview.memory
    assert preview.memory == real.memory
