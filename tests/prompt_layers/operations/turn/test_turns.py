import asyncio

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from prompt_layers.chat import Client, Item, Outcome
from prompt_layers.operations.account import settings as switches
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.turn import inspecting
from prompt_layers.operations.turn.open_turn import with_recall
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Owner
from tests.support.chat import TOOL_CALL, TOOL_RESULT


async def test_a_resent_history_is_stored_once(person):
    await person.say("hi", reply="Hello!")
    await person.say("hi", "Hello!", "About bees", reply="Bees dance.")
    assert await person.transcripts() == [["hi", "Hello!", "About bees", "Bees dance."]]


async def test_of_two_conversations_with_one_opening_the_one_that_ends_there_goes_on(person):
    await person.say("hi", reply="Hello!")
    await person.say("hi", reply="Hello!")
    await person.say("hi", "Hello!", "About bees")
    await person.say("hi", "Hello!", "About tides")
    assert [each[2] for each in await person.transcripts()] == ["About bees", "About tides"]


async def test_two_such_conversations_that_go_on_at_the_same_moment_both_survive(person):
    await person.say("hi", reply="Hello!")
    await person.say("hi", reply="Hello!")
    turns = [await person.open("hi", "Hello!", topic) for topic in ("About bees", "About tides")]
    for turn in turns:
        await store_turn(turn, Outcome("Noted."))
    assert [each[2] for each in await person.transcripts()] == ["About bees", "About tides"]


async def test_a_shared_pleasantry_does_not_cut_a_strangers_tail(person):
    bees = ["About bees", "They dance.", "Thanks", "Welcome.", "Why?"]
    await person.say(*bees)
    await person.say("About tides", "The moon.", "Thanks", "Welcome.", "When?")
    assert [*bees, "Noted."] in await person.transcripts()


async def test_turns_that_the_store_missed_are_added(person):
    await person.say("a", reply="A")
    await person.say(*["a", "A", "b", "B", "c", "C", "d", "D", "e", "E", "f", "F", "g"], reply="G")
    assert await person.transcripts() == [["a", "A", "b", "B", "c", "C", "d", "D", "e", "E", "f", "F", "g", "G"]]


async def test_a_reply_that_broke_off_is_replaced_by_what_the_client_kept(person):
    await person.say("Tell a story", reply="Once upon a time there", finished=False)
    await person.say("Tell a story", "Once upon", "Go on")
    assert await person.transcripts() == [["Tell a story", "Once upon", "Go on", "Noted."]]


async def test_a_constant_first_message_does_not_join_conversations(person):
    preamble = Item("user", "Context: a shop.", "Context: a shop.")
    for question in ("Hats?", "Coats?"):
        await person.say(preamble, Item("user", question, question))
    assert len(await person.transcripts()) == 2


async def test_tool_rounds_are_one_turn_with_one_prefix(person):
    first = await person.say("Fix it", reply="Looking.", finished=False)
    last = await person.say("Fix it", Item("assistant", "Looking.", "Looking."), TOOL_RESULT, reply="Fixed.")
    assert last.prompt.memory == first.prompt.memory
    assert await person.transcripts() == [["Fix it", "Looking.\n\nFixed."]]
    await person.say("Fix it", "Fixed.", "Thanks")
    assert len(await person.transcripts()) == 1


async def test_a_tool_round_does_not_obey_again(person):
    await person.say("Remember that I juggle.", reply="", finished=False)
    [fact] = await person.store.facts()
    await deleting.delete_fact(person.context, person.caller, fact.id)
    await person.say("Remember that I juggle.", TOOL_CALL, TOOL_RESULT)
    assert "juggle" not in await person.raw()


async def test_a_history_held_by_the_upstream_is_continued_in_place(person):
    first = await person.say("Weather?", reply="", finished=False)
    held = {"conversation_id": first.conversation_id}
    second = await person.say(TOOL_RESULT, reply="Sunny.", resumes_at=first.position, **held)
    await person.say("Tomorrow?", resumes_at=second.position, **held)
    assert await person.transcripts() == [["Weather?", "Sunny.", "Tomorrow?", "Noted."]]


STEP = st.tuples(st.sampled_from(["go on", "go on", "regenerate", "edit", "unseen", "same"]), st.integers(1, 6))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEP, max_size=10), named=st.booleans(), data=st.data())
async def test_the_store_ends_with_what_the_client_has(person, steps, named, data):
    person = person.having(owner=Owner("default", f"{person.caller.owner.user}-{person.context.clock()}"))
    fields = {"conversation_id": "c"} if named else {}
    history = ["q", "a", "q0", "a0"]
    await person.say("q", reply="a", **fields)
    await person.say(*history[:-1], reply="a0", **fields)
    for number, (step, window) in enumerate([*steps, ("go on", 6)], 1):
        if step == "unseen":
            # The turn after a missed one is not certainly edited, so another follows it.
            history += [f"q{number}", f"a{number}", f"q{number}-", f"a{number}-"]
            await person.say(*history[:-1], reply=history[-1], **fields)
        elif step == "same":
            history += history[-2:]
            await person.say(*history[:-1], reply=history[-1], **fields)
        if step in ("regenerate", "edit"):
            history[-2:] = [history[-2] if step == "regenerate" else f"e{number}", f"r{number}"]
        else:
            history += [f"q{number}+", f"a{number}+"]
        trims = step == "go on" and data.draw(st.booleans())
        await person.say(*history[-2 * window - 2 if trims else 0 : -1], reply=history[-1], **fields)
    assert await person.transcripts() == [history]


async def test_layers_hold_still_until_an_edit_or_an_hour_of_silence(person, clock):
    history = ["Plan a trip."]

    async def go_on():
        turn = await person.say(*history)
        history.extend(["Noted.", f"Day {len(history)}?"])
        return turn.prompt.memory

    first = await go_on()
    await person.say("About sourdough")
    await person.quote_all()
    clock.advance(3000)
    assert await go_on() == first
    clock.advance(3000)
    assert await go_on() == first
    clock.advance(3700)
    assert "sourdough" in await go_on()
    await person.add("My dog is called Biscuit.")
    second = await go_on()
    assert "Biscuit" in second
    await person.say("About kefir")
    await person.quote_all()
    await person.add("My dog is called Biscuit.")
    assert await go_on() == second


async def test_device_and_language_reach_the_model_and_are_never_kept(person):
    agent = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Version/17.5 Mobile/15E148 Safari/604.1"
    turn = await person.say("Hi", client=Client(agent, "pt-BR,pt;q=0.9"))
    assert "Safari on iPhone (mobile)" in turn.prompt.memory and "pt-BR" in turn.prompt.memory
    assert "iPhone" not in await person.raw() and "pt-BR" not in await person.raw()


async def test_secrets_are_masked_in_the_turn_the_reply_and_the_debug_record(person):
    await person.say("Charge 4111 1111 1111 1111 please", reply="Charging 4111 1111 1111 1111.")
    assert "Charge" in await person.raw() and "4111 1111" not in await person.raw()


async def test_read_mode_stores_nothing_and_tells_the_model(person):
    turn = await person.say("Remember that I juggle.", mode="read")
    assert "NOT saved" in turn.prompt.attachment
    assert not await person.raw()


async def test_without_chat_history_only_the_fact_is_kept(person):
    await switches.change_settings(person.context, person.caller, {"chat_history": False})
    await person.say("Remember that I juggle. Any tips on walruses?")
    assert "juggle" in "".join(await person.facts())
    assert "walrus" not in await person.raw()
    assert not (await inspecting.list_requests(person.context, person.caller)).items


async def test_a_turn_in_flight_respects_a_switch_that_went_off(person):
    await person.say("Hello")
    turn = await person.open("About walruses")
    await switches.change_settings(person.context, person.caller, {"chat_history": False})
    await store_turn(turn, Outcome("They have tusks."))
    assert "walrus" not in await person.raw()


async def test_parallel_remembers_are_all_kept(person):
    await asyncio.gather(*(person.say(f"Remember that I own a boat called Nautilus{n}.") for n in range(12)))
    assert len(await person.facts(everything=True)) == 12


async def test_a_debug_record_is_of_the_prompt_that_was_sent_last(person):
    turn = await person.open("a", "A", "b", "B", "c", window=1_000)
    turn = await with_recall(turn, turn.request, "word " * 900)
    await store_turn(turn, Outcome("C"))
    [record] = (await inspecting.list_requests(person.context, person.caller)).items
    assert record.dropped == turn.prompt.dropped == 4 and record.attachment.startswith("word word")


async def test_a_debug_record_shows_the_layers_and_the_reused_prefix(person):
    await person.add("My dog is called Biscuit.")
    await person.say("First question", instructions="A private preamble.")
    turn = await person.say("First question", "Noted.", "Second", instructions="A private preamble.")
    past = await inspecting.get_request(person.context, person.caller, turn.given.request_id)
    layers = {layer.name: layer for layer in past.explanation.layers}
    assert "Biscuit" in layers["user_memory"].text and layers["latest_message"].text == "Second"
    assert layers["developer"].tokens > 0 and "preamble" not in await person.raw()
    assert 0.9 < past.prefix_reused < 1
    assert not (await inspecting.list_requests(person.context, person.having(scope="other").caller)).items


async def test_nothing_is_added_for_a_user_who_has_switched_memory_off(person):
    await switches.change_settings(person.context, person.caller, {"saved_memory": False, "chat_history": False})
    assert (await person.open("Who are you?")).prompt.memory == ""
