"""Turns that no longer fit the window, and follow-ups."""

import json

import pytest

from prompt_layers.operations.account import settings
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.tools.inline import inline_recall
from prompt_layers.operations.tools.memory_tools import run_tool

EARLIER = "earlier_in_this_conversation"
WINDOW = 4_096


def history(turns, first="The cabin is Birchwood 7."):
    texts = [first]
    for number in range(turns):
        texts += ["Noted.", f"Box{number}x holds the gear. " + "Packing notes. " * 100]
    return texts


def earlier(turn):
    return dict(turn.prompt.layers).get(EARLIER, "")


async def test_the_account_comes_with_the_cut_and_changes_only_when_it_moves(user):
    accounts = {}
    for turns in range(20):
        turn = await user.say(*history(turns), window=WINDOW)
        assert accounts.setdefault(turn.prompt.dropped, earlier(turn)) == earlier(turn)
        assert user.context.tokens.count(turn.prompt.memory) <= turn.given.budget.memory
    assert accounts.pop(0) == ""
    assert len(set(accounts.values())) > 1 and all("Birchwood 7" in each for each in accounts.values())
    assert turn.prompt.layers[-1][0] == EARLIER


async def test_history_that_the_store_lacks_is_accounted_for_without_its_secrets(user):
    turn = await user.say(*history(14, "The cabin is Birchwood 7. My password is hunter2!x9."), window=WINDOW)
    assert "Birchwood" in earlier(turn) and "hunter2" not in await user.raw()


async def test_what_was_deleted_does_not_come_back_from_the_clients_copy(user):
    await user.say(*history(14), window=WINDOW)
    await deleting.forget(user.context, user.caller, "Birchwood")
    turn = await user.say(*history(15), window=WINDOW)
    assert earlier(turn) and "Birchwood" not in turn.prompt.memory + await user.raw()


async def test_there_is_no_account_without_chat_history(user):
    await settings.change_settings(user.context, user.caller, {"chat_history": False})
    turn = await user.say(*history(14), window=WINDOW)
    assert turn.prompt.dropped and not earlier(turn)


@pytest.mark.parametrize(("window", "reached"), [(WINDOW, True), (None, False)])
async def test_recall_reaches_the_conversations_own_turns_once_they_are_cut(user, window, reached):
    said = ["The cabin is Birchwood 7."]
    for number in range(14):
        # The replies fill the window, since only their start is embedded.
        said += ["Packing notes. " * 100, f"Box{number}x holds the gear."]
    await user.say(*said, window=window)
    await user.index()
    turn = await user.open(*said, "Noted.", "Which cabin did I mention?", window=window)
    found = await run_tool(user.recall, user.caller, "conversation_search", json.dumps({"query": "cabin"}), turn)
    assert ("Birchwood" in found) == reached
    assert ("Birchwood" in await inline_recall(user.recall, user.caller, turn)) == reached


async def test_a_follow_up_is_read_with_the_turns_before_it(user):
    await user.talked("Find me a cheaper standing desk.", "The Norda desk is cheaper.")
    follow_up = "Find some other cheaper ones."
    about_rice = await user.open("Find me a rice cooker.", "The Kome 5.", follow_up)
    about_desks = await user.open("Find me a standing desk.", "The Alto 5.", follow_up)
    assert await inline_recall(user.recall, user.caller, about_rice) == ""
    assert "Norda" in await inline_recall(user.recall, user.caller, about_desks)
