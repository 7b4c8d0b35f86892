import pytest

from prompt_layers.operations.account.settings import change_settings
from prompt_layers.operations.conversations.transcripts import find_conversation
from prompt_layers.operations.forgetting.deleting import forget
from prompt_layers.store.user import UserStore
from tests.support.chat import Person
from workers.jobs import digest, extract
from workers.jobs.lists import Unfinished


async def test_a_conversation_gets_a_summary_and_its_guesses(desk):
    conversation = await desk.store("I prefer green tea. Which kettle holds its heat?", "I live in Oslo. Try steel.")
    assert await desk.run("digest") == "done"
    assert (await desk.summary(conversation)).title == "Which kettle holds its heat?"
    (fact,) = await desk.user.facts()
    assert "green tea" in fact.text and fact.source == "inferred"
    assert (fact.origins[0].conversation_id, fact.confirmed_at) == (conversation.id, conversation.created_at)
    assert await desk.user.pending(10) == []


async def test_a_remember_in_imported_history_is_the_users_own_word_and_never_displaces_a_newer_one(desk):
    await desk.store("Remember that I live in Porto.", days_ago=2)
    await desk.store("Remember that I live in Lyon.", days_ago=300)
    await desk.work()
    assert [(fact.source, fact.superseded_by is None) for fact in await desk.user.facts()] == [
        ("user", False),
        ("user", True),
    ]
    assert "Porto" in (await desk.facts())[0]


async def test_only_new_turns_are_read(desk, monkeypatch):
    history = ["Which kettle holds its heat?", "Steel.", "And which teapot?", "Clay."]
    await desk.store(*history[:2], id="tea")
    await desk.work()
    read, guessed = [], extract.guessed
    monkeypatch.setattr(extract, "guessed", lambda c, new, s: read.extend(new) or guessed(c, new, s))
    await desk.store(*history, id="tea")
    await desk.work()
    assert [each.message.text for each in read] == ["And which teapot?"]


async def test_a_long_conversation_is_read_to_its_end_in_slices(desk):
    await desk.store(*["Next, please.", "Sure."] * 230, "I prefer green tea.")
    await desk.work()
    assert len(await desk.facts()) == 1


@pytest.mark.parametrize("switch", ["infer", "saved_memory"])
async def test_what_was_said_while_a_switch_was_off_teaches_nothing_later(desk, switch):
    await change_settings(desk.context, desk.caller, {switch: False})
    await desk.store("I prefer green tea.")
    await change_settings(desk.context, desk.caller, {switch: True})
    await desk.work()
    assert await desk.facts() == []


async def test_what_a_scope_says_is_learnt_in_that_scope(desk):
    await desk.within("board").store("I prefer green tea.")
    await desk.work()
    assert [fact.scope for fact in await desk.user.facts()] == ["board"]


async def test_an_edit_takes_back_what_the_old_message_taught_and_restores_what_that_displaced(desk):
    await desk.store("I live in Lyon.", days_ago=9)
    person = Person(desk.context, desk.caller)
    await person.say("About markets", reply="Sure.", conversation_id="edited")
    await person.say("About markets", "Sure.", "I live in Porto.", conversation_id="edited")
    await desk.work()
    assert "Porto" in (await desk.facts())[0]
    await person.say("About markets", "Sure.", "Where do they sell oysters?", conversation_id="edited")
    edited = await find_conversation(desk.context, desk.caller, "edited")
    await desk.work()
    assert ["Lyon" in fact.text for fact in await desk.user.facts()] == [True] and await desk.facts()
    assert "Porto" not in str(await desk.summary(edited)) and "oysters" in str(await desk.summary(edited))


async def test_a_deletion_between_a_jobs_read_and_its_write_stays_deleted(desk, monkeypatch):
    conversation = await desk.store("Which kettle holds its heat?", "Steel.", "I prefer Quillon tea.")
    read_facts = UserStore.facts

    async def deleting_meanwhile(user, **options):
        monkeypatch.undo()
        await forget(desk.context, desk.caller, "Quillon")
        return await read_facts(user, **options)

    monkeypatch.setattr(UserStore, "facts", deleting_meanwhile)
    await desk.work()
    summary = str(await desk.summary(conversation))
    assert await desk.user.facts() == [] and "Quillon" not in summary and "kettle" in summary


async def test_a_conversation_that_always_fails_is_set_aside_and_blocks_no_other(desk, monkeypatch, clock):
    summarise, tries = digest.updated_summary, []

    def failing(conversation, *rest):
        if conversation.id == "bad":
            tries.append(1)
            raise ZeroDivisionError
        return summarise(conversation, *rest)

    monkeypatch.setattr(digest, "updated_summary", failing)
    bad, good = await desk.store("About wasps", id="bad"), await desk.store("About bees")
    for _ in range(3):
        await desk.run("digest")
    assert (await desk.summary(good)).title == "About bees" and len(tries) == 1
    with pytest.raises(Unfinished):
        await desk.work()

    monkeypatch.undo()
    clock.advance(days=1)
    await desk.run("digest")
    assert (await desk.summary(bad)).title == "About wasps"
