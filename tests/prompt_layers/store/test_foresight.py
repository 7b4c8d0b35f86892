import asyncio
import signal
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from prompt_layers.chat import Outcome
from prompt_layers.errors import StoreUnavailable
from prompt_layers.operations.account.settings import change_settings
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.turn.open_turn import open_turn
from prompt_layers.records import Owner
from prompt_layers.store.foresight import Foresight
from tests.support.chat import TOOL_CALL, TOOL_RESULT, Person, finish, request


async def reads_in_full(server, person, *texts, **fields):
    server.client.config_resetstat()
    await person.open(*texts, **fields)
    return "cmdstat_hgetall" in server.client.info("commandstats")


@pytest.mark.parametrize("fields", [{}, {"conversation_id": "c"}])
async def test_only_the_process_that_stored_the_last_turn_is_spared_the_read(server, here, elsewhere, fields):
    await here.say("a", reply="A", **fields)
    await here.say("a", "A", "b", reply="B", **fields)
    await elsewhere.quote_all()
    assert await reads_in_full(server, elsewhere, "a", "A", "b", "B", "c", **fields)
    assert not await reads_in_full(server, here, "a", "A", "b", "B", "c", **fields)


@pytest.mark.parametrize("counter", ["generation", "epoch", "revision", "name", "email"])
async def test_any_change_of_the_account_is_noticed(server, here, counter):
    await here.say("a", reply="A")
    server.client.hincrby(here.store.keys.account, counter, 1)
    assert await reads_in_full(server, here, "a", "A", "b")


async def test_a_turn_that_was_added_elsewhere_is_noticed(server, here, elsewhere):
    await here.say("a", reply="A")
    await elsewhere.say("a", "A", "b")
    assert await reads_in_full(server, here, "a", "A", "b, edited")


async def test_a_conversation_that_went_on_elsewhere_is_not_taken_for_one_that_ends_here(here, elsewhere):
    twin = await elsewhere.say("hi", reply="Hello!")
    await here.say("hi", reply="Hello!")
    await Person(replace(elsewhere.context, foresight=Foresight()), here.caller).say("hi", "Hello!", "About bees")
    assert (await here.open("hi", "Hello!", "About tides")).conversation_id == twin.conversation_id


async def test_of_two_conversations_with_one_end_the_newer_goes_on(here, elsewhere):
    await here.say("Plan my trip", "Sure.", "go on", "More.", "go on", reply="Done.")
    history = ["Fix my code", "Ok.", "go on", "Patched.", "go on", "Done."]
    newer = await elsewhere.say(*history[:-1], reply="Done.")
    assert (await here.open(*history, "Now add tests")).conversation_id == newer.conversation_id


async def test_a_named_conversation_is_not_taken_for_another_with_the_same_end(here):
    await here.say("hi", reply="Hello!", conversation_id="one")
    assert (await here.open("hi", "Hello!", "About bees", conversation_id="two")).conversation_id == "two"


async def test_layers_that_redis_has_dropped_are_stored_again(server, here):
    await here.say("a", reply="A")
    server.client.delete(here.store.keys.named("layers"))
    await here.say("a", "A", "b")
    assert server.client.hlen(here.store.keys.named("layers")) == 1


async def test_processes_that_take_turns_need_no_third_trip(server, here, elsewhere):
    history = []
    for number in range(8):
        server.client.config_resetstat()
        turn = await (here, elsewhere)[number % 2].open(*history, f"q{number}", conversation_id="c")
        await turn.record(Outcome(f"a{number}"))
        history += [f"q{number}", f"a{number}"]
        assert server.client.info("commandstats")["cmdstat_evalsha"]["calls"] == 2
        await turn.close()


async def test_a_tool_round_is_foreseen_too(server, here):
    await here.say("a", "A", "b", reply="", finished=False)
    assert not await reads_in_full(server, here, "a", "A", "b", TOOL_CALL, TOOL_RESULT)


@pytest.mark.parametrize("said", ["b", "Remember that I juggle."])
async def test_what_another_process_deleted_is_in_no_later_prompt(here, elsewhere, said):
    await here.add("My dog is called Biscuit.")
    assert "Biscuit" in (await here.say("a", reply="A")).prompt.memory
    await deleting.forget(elsewhere.context, elsewhere.caller, "Biscuit")
    assert "Biscuit" not in (await here.say("a", "A", said)).prompt.memory
    assert await here.facts() == ([] if said == "b" else ["I juggle."])


@pytest.mark.parametrize(
    "delete", [partial(deleting.forget, text="Biscuit"), partial(change_settings, switches={"chat_history": False})]
)
async def test_a_deletion_drops_this_processs_copies(here, delete):
    await here.add("My dog is called Biscuit.")
    await here.say("a", reply="A")
    assert "Biscuit" in repr(vars(here.context.foresight))
    await delete(here.context, here.caller)
    assert "Biscuit" not in repr(vars(here.context.foresight))


async def test_copies_go_by_themselves(here):
    here = Person(replace(here.context, foresight=Foresight(seconds=0.2)), here.caller)
    await here.add("My dog is called Biscuit.")
    await here.say("a", reply="A")
    assert "Biscuit" in repr(vars(here.context.foresight))
    while "Biscuit" in repr(vars(here.context.foresight)):
        await asyncio.sleep(0.05)


async def test_a_copy_is_not_used_while_redis_is_silent(server, here):
    await here.say("a", reply="A")
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreUnavailable):
        await here.open("a", "A", "b")
    server.process.send_signal(signal.SIGCONT)


async def test_a_copy_is_not_used_once_redis_has_lost_the_conversation(server, here):
    await here.say("a", reply="A")
    server.client.delete(*server.client.keys("ms:*"))
    await here.say("a", "A", "b", reply="B")
    assert await here.transcripts() == [["a", "A", "b", "B"]]


STEPS = [
    "go on",
    "go on",
    "go on",
    "edit",
    "other chat",
    "twin",
    "add",
    "forget",
    "erase",
    "switch",
    "summarise",
    "wait",
]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.tuples(st.sampled_from(STEPS), st.booleans()), max_size=12), named=st.booleans())
async def test_a_turn_gets_what_a_full_read_would_give(here, elsewhere, clock, steps, named):
    owner = Owner("default", f"{here.caller.owner.user}-{clock()}")
    fields, history = {"conversation_id": "c"} if named else {}, []
    for number, (step, away) in enumerate([("go on", False), *steps, ("go on", False)]):
        person = (elsewhere if away else here).having(owner=owner)
        context, caller = person.context, person.caller
        if step in ("go on", "edit"):
            history = [*(history[:-2] if step == "edit" else history), f"Question {number}"]
            stored = [each.id for each in await person.store.all_conversations()]
            read = await open_turn(context, caller, request(*history, **fields), None, preview=True)
            turn = await person.open(*history, **fields)
            assert (turn.prompt, turn.position, turn.switches) == (read.prompt, read.position, read.switches)
            assert turn.conversation_id == read.conversation_id or read.conversation_id not in stored
            await finish(turn, Outcome(f"Answer {number}"))
            history.append(f"Answer {number}")
        elif step == "other chat":
            await person.say(f"Topic {number}")
        elif step == "twin":
            await person.post(*history)
        elif step == "add":
            await person.add(f"I own parrot number {number}.")
        elif step == "forget":
            await deleting.forget(context, caller, "parrot")
        elif step == "erase":
            await erasing.erase(context, caller)
        elif step == "switch":
            await change_settings(context, caller, {"infer": bool(number % 2)})
        elif step == "summarise":
            await person.quote_all()
        else:
            clock.advance(3_700)
