"""What one process stores of a turn, the next turn finds in any process."""

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import StoreUnavailable
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.turn import inspecting
from prompt_layers.operations.turn.storing import store_turn


async def on_record(person):
    return [each.message for each in (await inspecting.list_requests(person.context, person.caller)).items]


async def test_a_conversation_that_went_on_elsewhere_is_not_taken_for_one_that_ends_here(here, elsewhere):
    twin = await elsewhere.say("hi", reply="Hello!")
    await here.say("hi", reply="Hello!")
    await elsewhere.say("hi", "Hello!", "About bees")
    assert (await here.open("hi", "Hello!", "About tides")).conversation_id == twin.conversation_id


async def test_of_two_conversations_with_one_end_the_newer_goes_on(here, elsewhere):
    await here.say("Plan my trip", "Sure.", "go on", "More.", "go on", reply="Done.")
    history = ["Fix my code", "Ok.", "go on", "Patched.", "go on", "Done."]
    newer = await elsewhere.say(*history[:-1], reply="Done.")
    assert (await here.open(*history, "Now add tests")).conversation_id == newer.conversation_id


async def test_a_named_conversation_is_not_taken_for_another_with_the_same_end(here):
    await here.say("hi", reply="Hello!", conversation_id="one")
    assert (await here.open("hi", "Hello!", "About bees", conversation_id="two")).conversation_id == "two"


async def test_a_conversation_that_redis_has_lost_is_stored_again(server, here):
    await here.say("a", reply="A")
    server.client.delete(*server.client.keys("ms:*"))
    await here.say("a", "A", "b", reply="B")
    assert await here.transcripts() == [["a", "A", "b", "B"]]


async def test_layers_that_redis_has_dropped_are_stored_again(server, here):
    await here.say("a", reply="A")
    server.client.delete(here.store.keys.named("layers"))
    await here.say("a", "A", "b")
    assert server.client.hlen(here.store.keys.named("layers")) == 1


async def test_each_turn_keeps_the_layers_frozen_for_another_hour(here, elsewhere, clock):
    first = await here.say("a", reply="A")
    clock.advance(3_000)
    await here.say("a", "A", "b", reply="B")
    clock.advance(3_000)
    await elsewhere.say("About walruses")
    await elsewhere.quote_all()
    assert "walruses" in (await elsewhere.prompt()).memory
    assert (await elsewhere.open("a", "A", "b", "B", "c")).prompt.memory == first.prompt.memory


async def test_what_another_process_deleted_is_in_no_later_prompt(here, elsewhere):
    await here.add("My dog is called Biscuit.")
    assert "Biscuit" in (await here.say("a", reply="A")).prompt.memory
    await deleting.forget(elsewhere.context, elsewhere.caller, "Biscuit")
    assert "Biscuit" not in (await here.say("a", "A", "b")).prompt.memory


async def test_a_write_that_is_tried_again_leaves_one_debug_record_and_counts_its_model_once(here, elsewhere):
    await here.say("a", reply="A")
    turn = await here.open("a", "A", "b")
    await elsewhere.say("a", "A", "c")
    await store_turn(turn, Outcome("B"))
    assert await on_record(here) == ["b", "c", "a"]
    assert (await here.store.usage([""])).models == (("some-model", 3),)


async def test_a_turn_that_was_not_stored_leaves_no_debug_record(server, here):
    await here.say("a", reply="A")
    turn = await here.open("a", "A", "b")
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable):
        await store_turn(turn, Outcome("B"))
    assert await on_record(here) == ["a"]


async def test_each_day_of_a_conversation_counts_as_active(here, clock):
    await here.say("a", reply="A")
    clock.advance(86_400)
    await here.say("a", "A", "b")
    assert len((await here.store.usage([""])).days) == 2
