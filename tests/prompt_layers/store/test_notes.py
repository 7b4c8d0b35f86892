"""What a turn writes after its reply's last byte."""

from functools import partial

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import StoreUnavailable
from prompt_layers.operations.account.settings import change_settings
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.turn import inspecting
from tests.support.chat import Person


async def recorded(person, *texts):
    turn = await person.open(*texts)
    await turn.record(Outcome("Noted."))
    return turn


async def on_record(person):
    return [each.message for each in (await inspecting.list_requests(person.context, person.caller)).items]


async def test_a_turn_is_whole_without_its_notes(here, elsewhere):
    await here.say("a", reply="A")
    turn = await recorded(here, "a", "A", "b")
    assert await elsewhere.transcripts() == [["a", "A", "b", "Noted."]]
    assert (await elsewhere.open("a", "A", "b", "Noted.", "c")).conversation_id == turn.conversation_id
    assert await on_record(elsewhere) == ["a"]


async def test_notes_are_written_once(here):
    await here.say("a", reply="A")
    turn = await recorded(here, "a", "A", "b")
    await turn.close()
    await turn.close()
    assert await on_record(here) == ["b", "a"]
    assert (await here.store.usage([""])).models == (("some-model", 2),)


async def test_notes_of_a_write_that_was_tried_again_are_written_once(here, elsewhere):
    await here.say("a", reply="A")
    turn = await here.open("a", "A", "b")
    await elsewhere.say("a", "A", "c")
    await turn.record(Outcome("B"))
    await turn.close()
    assert await on_record(here) == ["b", "c", "a"]


async def test_new_layers_are_stored_with_the_turn(here, elsewhere):
    first = await recorded(here, "a")
    await elsewhere.say("About walruses")
    await elsewhere.quote_all()
    assert "walruses" in (await elsewhere.prompt()).memory
    assert (await elsewhere.open("a", "Noted.", "b")).prompt.memory == first.prompt.memory


async def test_notes_keep_the_layers_frozen_for_every_process(here, elsewhere, clock):
    first = await here.say("a", reply="A")
    clock.advance(3_000)
    await here.say("a", "A", "b", reply="B")
    clock.advance(3_000)
    await elsewhere.say("About walruses")
    await elsewhere.quote_all()
    assert (await elsewhere.open("a", "A", "b", "B", "c")).prompt.memory == first.prompt.memory


@pytest.mark.parametrize(
    "delete",
    [
        partial(deleting.forget, text="Biscuit"),
        erasing.erase,
        partial(change_settings, switches={"chat_history": False}),
    ],
)
async def test_a_deletion_before_the_notes_keeps_them_out(server, here, elsewhere, delete):
    await here.add("My dog is called Biscuit.")
    await here.say("a", reply="A")
    turn = await recorded(here, "a", "A", "Is Biscuit too fat?")
    await delete(elsewhere.context, elsewhere.caller)
    before = server.client.info("persistence")["rdb_changes_since_last_save"]
    await turn.close()
    assert server.client.info("persistence")["rdb_changes_since_last_save"] == before
    assert "Biscuit" not in repr(vars(here.context.foresight))


async def test_a_turn_that_was_not_stored_leaves_no_notes(server, here):
    await here.say("a", reply="A")
    turn = await here.open("a", "A", "b")
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable):
        await turn.record(Outcome("B"))
    server.client.config_set("maxmemory", 0)
    await turn.close()
    assert await on_record(here) == ["a"]


async def test_each_day_of_a_conversation_counts_as_active(here, clock):
    await here.say("a", reply="A")
    await here.say("a", "A", "b", reply="B")
    clock.advance(86_400)
    await here.say("a", "A", "b", "B", "c")
    assert len((await here.store.usage([""])).days) == 2


async def test_late_notes_leave_the_layers_of_a_newer_turn_frozen(here, elsewhere):
    await here.say("a", reply="A")
    slow = await recorded(here, "a", "A", "b")
    await elsewhere.add("My dog is called Biscuit.")
    newer = await elsewhere.say("a", "A", "b", reply="B")
    await slow.close()
    await elsewhere.say("About walruses")
    await elsewhere.quote_all()
    assert (await here.open("a", "A", "b", "B", "c")).prompt.memory == newer.prompt.memory


async def test_notes_that_redis_does_not_take_leave_no_copy_of_erased_layers(server, here):
    await here.add("My dog is called Biscuit.")
    await here.say("a", reply="A")
    turn = await recorded(here, "a", "A", "b")
    await erasing.erase(here.context, here.caller)
    server.kill()
    with pytest.raises(StoreUnavailable):
        await turn.close()
    assert "Biscuit" not in repr(vars(here.context.foresight))


async def test_through_redis_py_the_notes_go_with_the_turn(make_context, server, caller):
    person = Person(await make_context(redis_url=f"{server.url}?socket_keepalive=true"), caller)
    await person.say("a", reply="A")
    await recorded(person, "a", "A", "b")
    assert await on_record(person) == ["b", "a"]
