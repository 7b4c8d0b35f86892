"""What a preview marks, and that what is unticked in it stays."""

import pytest

from prompt_layers.facts.selection import Selection, parts_of
from prompt_layers.operations.forgetting import deleting

BIRD = "Zanzibar bit me."
ISLAND = "Is Zanzibar warm in May?"


def marked(report):
    """The key of each part, by the words that go."""
    found = {}
    for each in report.passages:
        for part in parts_of(each.conversation.ref, each.message, each.left):
            found["|".join(each.message.text[span.start : span.stop] for span in part.removed)] = part.key
    return found


async def unticking(person, *texts):
    report = await deleting.forget(person.context, person.caller, "Zanzibar", dry_run=True)
    keys = marked(report) | {fact.text: fact.id for fact in report.facts}
    unticked = frozenset(keys[text] for text in texts)
    return Selection(frozenset(keys.values()) - unticked, unticked)


async def forget(person, selection):
    return await deleting.forget(person.context, person.caller, "Zanzibar", selection=selection)


@pytest.mark.parametrize(
    ("text", "going"),
    [
        ("Hello. Zanzibar is well. Thanks.", ["Zanzibar is well."]),
        ("Zanzibar said OK. OK. Zanzibar left.\n\nBye.", ["Zanzibar said OK.", "Zanzibar left."]),
        ("Hi.\n- Zanzibar\n- Pemba\n- Zanzibar City", ["- Zanzibar", "- Zanzibar City"]),
    ],
)
async def test_the_very_sentences_that_go_are_marked(person, text, going):
    await person.post(text, "Fine.")
    assert list(marked(await deleting.forget(person.context, person.caller, "Zanzibar", dry_run=True))) == going


async def test_of_a_sentence_only_the_clause_that_states_the_fact_is_marked(person):
    fact = await person.add("I keep bees.")
    await person.post("I keep bees, and I play the oboe.", "Fine.")
    (words,) = marked(await deleting.delete_fact(person.context, person.caller, fact.id, dry_run=True))
    assert "I keep bees" in words and "oboe" not in words


@pytest.mark.parametrize(
    ("unticked", "left"),
    [
        ([ISLAND], [f"[removed] {ISLAND}", "[removed]"]),
        (["Zanzibar is hot. Pack a hat. Drink. Rest."], ["[removed]", "Zanzibar is hot. Pack a hat. Drink. Rest."]),
    ],
)
async def test_sending_the_same_choice_twice_takes_no_more(person, unticked, left):
    await person.post(f"{BIRD} {ISLAND}", "Zanzibar is hot. Pack a hat. Drink. Rest.")
    selection = await unticking(person, *unticked)
    for _ in range(2):
        await forget(person, selection)
        assert await person.transcripts() == [left]


async def test_what_was_unticked_outlasts_a_regenerated_reply_and_the_rest_stays_deleted(person):
    await person.say("Hello", reply="Hi.", conversation_id="trip")
    await person.say("Hello", "Hi.", ISLAND, reply="Very.", conversation_id="trip")
    await person.say(BIRD, reply="Ouch.")
    await forget(person, await unticking(person, ISLAND, "Very."))

    await person.say("Hello", "Hi.", ISLAND, reply="Zanzibar is at 29 degrees.", conversation_id="trip")
    assert ["Hello", "Hi.", ISLAND, "Zanzibar is at 29 degrees."] in await person.transcripts()
    await person.say(BIRD, "Ouch.", "What do birds eat?", reply="Zanzibar bit you. Seeds.")
    assert "bit " not in await person.raw()


async def test_an_unticked_guess_and_an_unticked_conversation_stay_whole(person):
    await person.add("I plan a trip to Zanzibar.", source="inferred")
    await person.add("My parrot is called Zanzibar.")
    stored = await person.post(ISLAND, "Very.", title="Zanzibar in May")
    selection = await unticking(person, "I plan a trip to Zanzibar.")
    await forget(person, Selection(selection.ticked, selection.unticked | {stored.conversation.ref}))
    assert await person.facts() == ["I plan a trip to Zanzibar."]
    assert await person.store.conversation(stored.conversation.ref) == stored.conversation
