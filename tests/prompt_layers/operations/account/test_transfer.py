import json
from dataclasses import replace

import pytest

from prompt_layers.errors import Invalid
from prompt_layers.operations.account import merging, restoring, settings
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Fact, Owner, Turn
from tests.support.clock import DAY


async def restore(person, text):
    document = json.loads(text)
    await restoring.restore_profile(person.context, person.caller, document)
    return [
        (await restoring.restore_conversation(person.context, person.caller, e)).status
        for e in document["conversations"]
    ]


def twin(person):
    return person.having(owner=Owner("default", f"{person.caller.owner.user}-twin"))


async def merge(source, target):
    return await merging.merge_users(target.context, target.caller, source.caller.owner)


async def lived_in(person):
    await person.say("Remember that I live in Lyon.")
    await person.say("Remember that I live in Porto.")
    await person.say("Call +1 202 555 0143 for me", "Sorry.", "Fine")
    await person.having(scope="board").say("Remember that my supplier is Halvorsen.")
    await settings.change_settings(person.context, person.caller, {"infer": False})


async def test_an_export_restores_whole_and_once(person):
    await lived_in(person)
    exported, other = await person.export(), twin(person)
    assert set(await restore(other, exported)) == {"created"}
    assert json.loads(await other.export()) == json.loads(exported) | {"user": other.caller.owner.user}
    assert set(await restore(person, exported)) == {"unchanged"} and await person.export() == exported


async def test_an_export_does_not_undo_a_later_deletion(person):
    await lived_in(person)
    exported = await person.export()
    await deleting.forget(person.context, person.caller, "Porto")
    await restore(person, exported)
    assert "Porto" not in await person.raw()


async def test_an_archived_conversation_keeps_its_summary(person):
    await person.say("About bees", "They dance.", "And wasps?")
    await person.quote_all()
    [conversation] = await person.store.all_conversations()
    change = person.store.change(await person.store.account())
    change.rewrite(replace(conversation, archived=1), {0: Turn(())}, bury=False)
    await change.commit()
    await restore(twin(person), await person.export())
    assert "About bees" in await twin(person).layer("recent_conversations")
    assert await twin(person).transcripts() == [["And wasps?", "Noted."]]


async def test_a_file_cannot_smuggle_in_a_system_fact_or_a_secret(person):
    await person.add("The card is 4111 1111 1111 1111.", source="system")
    exported, other = await person.export(), twin(person).having(authority="user")
    await restore(other, exported)
    await restore(other, exported.replace('"system"', '"user"'))
    assert not await other.facts()


async def test_a_later_format_and_a_damaged_record_are_named(person):
    with pytest.raises(Invalid, match="Upgrade"):
        await restore(person, '{"format": "memstrata", "version": 3}')
    with pytest.raises(Invalid, match=r"facts\[0\]"):
        await restore(person, '{"format": "memstrata", "version": 1, "facts": [{"id": 7}]}')


async def test_a_merge_moves_everything_and_the_newer_fact_wins(person):
    other = twin(person)
    await other.say("Remember that I live in Oslo.")
    await lived_in(person)
    assert (await merge(person, other)).conversations == 4
    assert await other.facts() == ["I live in Porto."] and len(await other.transcripts()) == 4
    assert "Halvorsen" in "".join(await other.having(scope="board").facts())
    assert (await person.store.account()).created_at is None


async def test_a_merge_keeps_words_that_the_target_deleted_from_a_conversation_of_its_own(person):
    other = twin(person)
    await person.post("How do I prune a fig tree?", "In winter.", id="mine")
    await other.post("How do I prune a fig tree?", "In winter.", id="theirs")
    await deleting.delete_conversation(other.context, other.caller, "theirs")
    await merge(person, other)
    assert await other.transcripts() == [["How do I prune a fig tree?", "In winter."]]


async def test_a_merge_says_what_the_target_had_forgotten(person):
    other = twin(person)
    await person.post("Is Zebulon a good employer? And why is the sky blue?", id="c")
    await other.post("Tell me about Zebulon.")
    await deleting.forget(other.context, other.caller, "Zebulon")
    assert (await merge(person, other)).skipped == {("message", "deleted or forgotten here earlier"): 1}
    assert "Zebulon" not in await other.raw()


async def test_a_merge_that_would_lose_a_conversation_is_refused(person):
    other = twin(person)
    await person.post("About bees", id="c")
    await other.post("About tides", id="c")
    with pytest.raises(Invalid, match="Both users"):
        await merge(person, other)
    await deleting.delete_conversation(other.context, other.caller, "c")
    with pytest.raises(Invalid, match="has deleted a conversation"):
        await merge(person, other)
    assert await person.transcripts() == [["About bees"]]


async def test_a_merge_that_would_lose_facts_is_refused(person):
    other = twin(person)
    change = other.store.change(await other.store.account())
    change.put_facts(Fact(f"fact_{number}", f"Shelf {number} holds maps.") for number in range(1_000))
    await change.commit()
    await person.add("I keep bees.")
    with pytest.raises(Invalid, match="Delete 1 first"):
        await merge(person, other)
    assert await person.facts() == ["I keep bees."]


async def test_a_merge_spares_the_source_if_the_copy_turns_out_to_lack_a_message(person):
    other = twin(person)
    await person.post("About bees", "They dance.", id="c", created_at=1)
    conversation = (await other.post("About bees", "They dance.", id="c", created_at=1)).conversation
    change = other.store.change(await other.store.account())
    change.rewrite(conversation, {0: Turn(())}, bury=False)
    await change.commit()
    with pytest.raises(Invalid, match="was not erased"):
        await merge(person, other)
    assert await person.transcripts() == [["About bees", "They dance."]]


async def test_a_merge_carries_over_every_deleted_turn(person):
    other = twin(person)
    await person.post(*(f"Message {number}" for number in range(1_600)), id="long")
    await deleting.delete_conversation(person.context, person.caller, "long")
    batches = [batch async for batch in person.store.all_buried()]
    await merge(person, other)
    carried = {name async for batch in other.store.all_buried() for name in batch}
    assert len(batches) > 1 and carried == {name for batch in batches for name in batch}


async def test_conversations_of_one_moment_are_paged_without_loss(person, clock):
    moment, board = clock() - DAY, person.having(scope="board")
    for number in range(7):
        await (person, board)[number % 2].post(f"text {number}", id=f"c{number}", created_at=moment - number // 5)
    seen, page = [], None
    while page is None or page.has_more:
        page = await transcripts.list_conversations(
            board.context, board.caller, limit=2, after=seen[-1] if seen else None
        )
        seen += [each.id for each in page.items]
    assert sorted(seen) == [f"c{number}" for number in range(7)] and set(seen[5:]) == {"c5", "c6"}


async def test_a_given_title_is_screened_like_any_other(person):
    await person.post("How are doses timed?", title="My diabetes treatment")
    await person.post("Which rose?", title="Roses for the north")
    assert "diabetes" not in await person.raw() and "Roses for the north" in await person.raw()
