"""What a conversation's opening is given from the user's history."""

import asyncio
import os
import threading

import pytest

from prompt_layers.operations.account import settings
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.turn import relevance
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.search.local import LocalIndex
from prompt_layers.search.query import parse_query
from tests.support.chat import request
from tests.support.recall import Searcher
from tests.support.workers import Desk

KETTLE = ("My kettle arrived broken.", "I refunded $89 for the kettle and opened ticket T-5512.")
REFUND = "Any news on the refund for my broken kettle?"


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(relevance, "WAIT_SECONDS", 30)


def related(turn):
    return dict(turn.prompt.layers).get("related_history", "")


async def test_an_exchange_that_bears_on_the_opening_is_shown_with_its_date(user):
    await user.talked(*KETTLE, days_ago=30)
    await user.talked("Explain Rust lifetimes.", "They name how long a borrow lasts.")
    [line] = related(await user.open(REFUND)).splitlines()[2:-1]
    assert line.startswith("- 2026-") and line.endswith(f' user: "{KETTLE[0]}" you: "{KETTLE[1]}"')


@pytest.mark.parametrize(
    ("said", "opening"),
    [
        ("the boiler shows error F28 and the radiators are cold", "heating is broken again what was that code"),
        ("painted the hallway in pigeon grey, what trim colour goes", "touching up the hall wall, which paint was it"),
    ],
)
async def test_a_question_that_looks_back_needs_no_shared_word(user, said, opening):
    await user.talked(said, "Sure.", days_ago=30)
    assert said in related(await user.open(opening))


@pytest.mark.parametrize("opening", ["Hi!", "What is 17 times 23?", "Who painted the Night Watch?"])
async def test_nothing_is_shown_where_nothing_bears_on_it(user, opening):
    await user.talked(*KETTLE)
    assert not related(await user.open(opening))


async def test_statements_stand_in_the_order_of_time(user):
    await user.talked("I now keep my old sneakers on the shoe rack.", days_ago=2)
    await user.talked("I keep my old sneakers under the bed.", days_ago=50)
    text = related(await user.open("Where do I keep my old sneakers?"))
    assert text.index("bed") < text.index("rack")


async def test_a_sentence_is_found_in_a_message_about_something_else(user):
    filler = "Please list good houseplants for a dark room, with the care that each of them needs. " * 6
    await user.talked(f"{filler}By the way, the concert was at the Xfinity Center.")
    assert "Xfinity" in related(await user.open("Where did I go to the concert?"))


async def test_a_retired_statement_and_its_reply_are_not_shown(user, clock):
    await user.say("Remember that I live in Lisbon.", reply="A fine city to live in, by the Tagus.")
    clock.advance(days=1)
    await user.say("Remember that I live in Oslo.")
    await user.index()
    text = related(await user.open("Which city do I live in?"))
    assert "Oslo" in text and "Lisbon" not in text and "Tagus" not in text


@pytest.mark.parametrize("indexed", [True, False])
async def test_sensitive_words_and_their_reply_are_shown_only_where_allowed(user, indexed):
    await user.talked(
        "I have diabetes and need breakfast ideas.", "Eggs keep a breakfast low in sugar.", indexed=indexed
    )
    assert not related(await user.open("Do you have breakfast ideas?"))
    await settings.change_settings(user.context, user.caller, {"allow_sensitive": True})
    assert "diabetes" in related(await user.open("Do you have breakfast ideas?"))


@pytest.mark.parametrize("indexed", [True, False])
async def test_what_was_off_the_record_is_not_shown(user, indexed):
    await user.talked("Off the record: my kettle arrived broken, and I want a refund.", indexed=indexed)
    assert not related(await user.open(REFUND))


async def test_it_keeps_to_the_scope_and_the_switches(user):
    board = user.having(scope="board")
    await board.talked(*KETTLE)
    assert related(await board.open(REFUND))
    assert not related(await user.open(REFUND))
    await settings.change_settings(user.context, user.caller, {"chat_history": False})
    assert not related(await board.open(REFUND))


async def test_it_is_frozen_until_recall_goes_off_or_its_source_is_deleted(user, monkeypatch):
    await user.talked(*KETTLE, id="kettle")
    first = await user.say(REFUND)
    later = (REFUND, "Noted.", "Are you sure?")
    with monkeypatch.context() as patch:
        patch.setattr(user, "recall", object())
        assert (await user.open(*later)).prompt.memory == first.prompt.memory
    assert not related(await open_turn(user.context, user.caller, request(*later), None, recalls=False))
    await deleting.delete_conversation(user.context, user.caller, "kettle")
    assert "T-5512" not in (await user.open(*later)).prompt.memory + await user.raw()


async def test_an_opening_does_not_wait_for_a_cold_index_and_the_next_turn_has_it(user, monkeypatch):
    await user.talked(*KETTLE)
    loaded, parts = asyncio.Event(), LocalIndex.parts

    async def slow(*arguments):
        await loaded.wait()
        return await parts(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(LocalIndex, "parts", slow)
        patch.setattr(relevance, "WAIT_SECONDS", 0.05)
        assert not related(await user.say(REFUND))
        loaded.set()
    assert "T-5512" in related(await user.say(REFUND, "Noted.", "Are you sure?"))


async def test_facts_over_the_budget_are_chosen_by_meaning(make_recall, caller, clock):
    user = Searcher(await make_recall(memory_tokens=400), caller)
    await user.add("I am allergic to peanuts.")
    clock.advance(days=1)
    for number in range(30):
        await user.add(f"Server rack{number}x has the asset tag {number}.")
    assert "peanuts" not in await user.layer("user_memory", "Tell me about Saturn")
    assert "peanuts" in await user.layer("user_memory", "Which snacks are safe to eat?")


async def test_a_reply_that_follows_a_remark_off_the_record_is_not_shown(user):
    secret = "Don't remember this, but I'm interviewing at Palisade Bank."
    await user.post(secret, "Fine.", "What should I wear to the interview?", "For Palisade Bank, a navy suit.")
    await Desk(user.context, user.caller).work()
    await user.index()
    shown = related(await user.open("What did you say I should wear to my interview?"))
    assert "wear" in shown and "Palisade" not in shown


async def test_over_budget_an_old_guess_at_a_name_outlasts_newer_details(make_recall, caller):
    user = Searcher(await make_recall(memory_tokens=400), caller)
    desk = Desk(user.context, caller)
    await desk.store("My name is Ilse.", "Hello.", days_ago=120)
    for number, tool in enumerate(("Neovim", "Postgres", "Terraform", "Blender", "Figma", "Excel", "Rust", "Docker")):
        await desk.store(f"I use {tool} every day for my side project number {number}.", "Good.", days_ago=9 - number)
    await desk.work()
    shown = await user.layer("user_memory", "Hello")
    assert "Ilse" in shown and "Neovim" not in shown


async def test_a_search_that_has_its_index_is_finished_though_the_wait_is_over(user, monkeypatch):
    await user.talked(*KETTLE)
    await user.open(REFUND)
    rank = user.recall.rank

    async def on_a_busy_process(*arguments):
        await asyncio.sleep(0.1)
        return await rank(*arguments)

    monkeypatch.setattr(user.recall, "rank", on_a_busy_process)
    monkeypatch.setattr(relevance, "WAIT_SECONDS", 0.05)
    assert "T-5512" in related(await user.open(REFUND))


async def open_too_early(user, clock, monkeypatch):
    """The opening goes without its layer, and the index is loaded just after it."""
    await user.talked(*KETTLE, id="kettle")
    with monkeypatch.context() as patch:
        patch.setattr(LocalIndex, "parts", lambda *arguments: asyncio.sleep(1))
        patch.setattr(relevance, "WAIT_SECONDS", 0.01)
        assert not related(await user.say(REFUND))
    clock.advance(seconds=1)
    await user.hits("kettle")


async def test_the_turn_after_a_late_opening_does_not_wait_for_what_was_said_since(user, clock, monkeypatch):
    await open_too_early(user, clock, monkeypatch)
    await user.talked("Explain Rust lifetimes.", indexed=False)
    monkeypatch.setattr(LocalIndex, "_refreshed", lambda *arguments: asyncio.sleep(60))
    monkeypatch.setattr(relevance, "WAIT_SECONDS", 1)
    assert "T-5512" in related(await user.say(REFUND, "Noted.", "Are you sure?"))


async def test_the_turn_after_a_late_opening_is_not_given_what_was_deleted_since(user, clock, monkeypatch):
    await open_too_early(user, clock, monkeypatch)
    await deleting.delete_conversation(user.context, user.caller, "kettle")
    assert "T-5512" not in (await user.say(REFUND, "Noted.", "Are you sure?")).prompt.memory


async def test_a_burst_of_queries_leaves_a_core_to_the_event_loop(make_recall, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    recall = await make_recall()
    threads = set()
    embed = recall.embedder.embed

    def noting_the_thread(texts):
        threads.add(threading.get_ident())
        return embed(texts)

    monkeypatch.setattr(recall.embedder, "embed", noting_the_thread)
    assert all(await asyncio.gather(*(recall.meaning(parse_query(REFUND, 0)) for _ in range(12))))
    assert len(threads) == 1
