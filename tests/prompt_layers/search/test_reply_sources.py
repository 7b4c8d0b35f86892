"""What a stored reply says that it was given."""

import json

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.tools.memory_tools import run_tool
from prompt_layers.operations.turn import reply_sources
from prompt_layers.operations.turn.open_turn import open_turn, with_recall
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.prompt.tool_definitions import NAMES
from tests.support.chat import request

FILLER = "Bread needs flour, water and patience. " * 60


@pytest.fixture(autouse=True)
def _patient_search(monkeypatch):
    monkeypatch.setattr("prompt_layers.operations.turn.relevance.WAIT_SECONDS", 60)
    monkeypatch.setattr("prompt_layers.operations.tools.inline.WAIT_SECONDS", 60)


async def given_to(user, turn):
    """For each reply of the turn's conversation that has a debug record."""
    conversation, messages = await transcripts.get_conversation(user.context, user.caller, turn.conversation_id)
    records = await reply_sources.records_by_reply(user.context, user.caller, conversation)
    found = [records[each.id] for each in messages if each.id in records]
    return await reply_sources.sources_of(user.context, user.caller, found)


async def test_a_reply_has_the_facts_sentences_and_chats_of_its_layers(user):
    await user.add("I live in Lyon.")
    await user.add("I live in Porto.", replace=True)
    old = await user.talked(f"{FILLER}I bought a Norda standing desk last week.", "Enjoy the desk.")
    await user.quote_all()
    turn = await user.say("Which standing desk did I buy?")
    [given] = await given_to(user, turn)
    assert [fact.text for fact in given.facts] == ["I live in Porto."]
    assert [each.conversation.id for each in given.conversations] == [old.id]
    said = given.passages[0]
    assert "Norda standing desk" in said.text and len(said.text) < 800
    assert said.offset > 1_000 and said.message.text[said.offset :].startswith(said.text[:20])


async def test_facts_that_did_not_fit_are_not_named(user):
    for number in range(30):
        await user.add(f"Project {number} has the code name Heron{number}.")
    turn = await user.say("Hello", window=1_600)
    [given] = await given_to(user, turn)
    held = {text for text in await user.facts() if text in turn.prompt.memory}
    assert {fact.text for fact in given.facts} == held and 0 < len(held) < 30


async def test_a_later_reply_has_what_a_tool_or_inline_recall_found_for_it_alone(user):
    await user.talked("Which desk is steady?", f"{FILLER}The Norda standing desk is steady.")
    await user.say("Hi", reply="Hello.")
    texts = ["Hi", "Hello.", "And the desk?"]
    turn = await user.open(*texts)
    await run_tool(user.recall, user.caller, NAMES[0], json.dumps({"query": "Norda desk"}), turn)
    await store_turn(turn, Outcome("Norda.", memory_tools=frozenset(NAMES)))
    turn = await user.open(*texts, "Norda.", "What did you say about the Norda standing desk?")
    turn = await with_recall(turn, turn.request, await inline_recall(user.recall, user.caller, turn))
    await store_turn(turn, Outcome("That it is steady."))

    first, by_tool, inline = await given_to(user, turn)
    assert first.passages == []
    for given in (by_tool, inline):
        assert [each.message.role for each in given.passages] == ["user", "assistant"]
        assert given.passages[1].text.endswith("is steady.") and given.passages[1].offset > 1_000


async def test_a_retired_fact_shows_as_such_and_a_deletion_leaves_nothing(user):
    bees = await user.add("I keep bees.")
    turn = await user.say("Hello")
    await editing.retire_fact(user.context, user.caller, bees.id)
    [given] = await given_to(user, turn)
    assert given.facts[0].status(user.context.clock()) == "retired"
    await deleting.delete_fact(user.context, user.caller, bees.id)
    assert await given_to(user, turn) == []


async def test_a_passage_that_an_edit_has_replaced_is_not_shown(user):
    await user.say("Hi", reply="Hello.", conversation_id="old")
    await user.say("Hi", "Hello.", "I bought a Norda standing desk.", conversation_id="old")
    await user.index()
    turn = await user.say("Which standing desk did I buy?")
    assert (await given_to(user, turn))[0].passages
    await user.say("Hi", "Hello.", "I bought a lamp.", conversation_id="old")
    assert (await given_to(user, turn))[0].passages == []


async def test_a_key_bound_to_a_scope_sees_no_sources_of_an_unscoped_reply(user):
    await user.add("I keep bees.")
    turn = await open_turn(user.context, user.caller, request("Hello"), None)
    await store_turn(turn, Outcome("Hi."))
    assert await given_to(user.having(scope="work"), turn)
    assert await given_to(user.having(scope="work", confined=True), turn) == []
