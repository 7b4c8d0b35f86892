"""What must not be lost, and what must not come back, on the less travelled ways."""

import json

import pytest

from prompt_layers import limits
from prompt_layers.chat import Outcome, ToolUse
from prompt_layers.errors import FactRefused
from prompt_layers.operations.account import restoring, settings, syncing
from prompt_layers.operations.account.syncing import SyncRecord
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting, erasing, sweeping
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Citation, Insight
from tests.support.chat import TOOL_CALL, TOOL_RESULT
from tests.support.workers import work

TOLD = "Remember that my parrot is called Quillon."


async def sync(person, key, text):
    record = SyncRecord(person.caller.owner.user, key, text, person.context.clock())
    await syncing.sync_facts(person.context, person.caller, [record])


async def test_a_missed_turn_that_repeats_an_earlier_one_cuts_nothing_off(person):
    history = []
    for text in ("A story, please.", "Go on.", "Add a dragon."):
        await person.say(*history, text)
        history += [text, "Noted."]
    history += ["Go on.", "Noted."]
    await person.say(*history, "The end?")
    assert await person.transcripts() == [[*history, "The end?", "Noted."]]


async def test_an_edit_does_not_take_back_what_was_saved(person):
    await person.say("Hello.")
    told = await person.say("Hello.", "Noted.", TOLD)
    await work(person)
    await person.say("Hello.", "Noted.", "Is it raining?")
    await work(person)
    assert await person.facts() == ["My parrot is called Quillon."]
    await deleting.delete_conversation(person.context, person.caller, told.conversation_id)
    assert await person.facts() == []


async def test_what_is_remembered_in_a_forget_turn_outlives_the_next_job(person):
    history = []
    for text in ("Hello.", TOLD, "Forget that my parrot is called Quillon. Remember that I play the oboe.", "Thanks."):
        await person.say(*history, text)
        history += [text, "Noted."]
    await work(person)
    assert "I play the oboe." in await person.facts()


async def test_a_copy_of_an_old_conversation_does_not_undo_a_newer_fact(person, clock):
    await person.say("Remember that I live in Lyon.", conversation_id="old")
    await person.say("Remember that I live in Porto.")
    clock.advance(days=1)
    await person.say("Remember that I live in Lyon.", "Noted.", "Any markets?", conversation_id="copy")
    await work(person)
    assert await person.facts() == ["I live in Porto."]


async def test_a_statement_dated_in_the_future_does_not_block_corrections(person, clock):
    await person.post("Remember that I live in Lyon.", "Noted.", created_at=clock() + 86_400)
    await work(person)
    await person.say("Remember that I live in Porto.")
    assert await person.facts() == ["I live in Porto."]


@pytest.mark.parametrize(
    ("gone", "stays", "forget"),
    [
        ("I live in Lyon.", "My sister lives in Lyon.", "Forget that I live in Lyon."),
        ("I work at Acme.", "My invoice email is ann@acme.example.", "Forget that I work at Acme."),
        ("My dog is called Biscuit.", "My dog is afraid of thunder.", "Forget my dog's name."),
        ("我住在杭州。", "我的猫叫团子。", "忘掉我住在哪里。"),
    ],
)
async def test_forgetting_one_fact_spares_another_that_shares_a_word(person, gone, stays, forget):
    await person.add(gone)
    await person.add(stays)
    await person.say(forget)
    assert await person.facts() == [stays]


@pytest.mark.parametrize("target", ["my parrot Quillon", "my parrot is called Quillon"])
async def test_a_forgotten_name_goes_from_every_fact(person, target):
    await person.say(TOLD)
    await person.add("Quillon likes mango.")
    await deleting.forget(person.context, person.caller, target)
    assert await person.facts() == []


async def test_common_words_far_apart_in_a_long_text_are_not_the_thing(person):
    essay = "The green hills lay ahead. " + "We walked on for a while. " * 30 + "I would like some tea."
    fact = await person.add("I like green tea.")
    await person.say(essay, reply=essay)
    await deleting.delete_fact(person.context, person.caller, fact.id)
    assert await person.transcripts() == [[essay, essay]]


async def test_an_interest_goes_with_the_words_that_it_stood_for(person):
    await person.say("Remember that I have diabetes.")
    assert await person.facts()
    await deleting.forget(person.context, person.caller, "I have diabetes")
    assert await person.facts() == []


@pytest.mark.parametrize("forget", ["Forget that I live in Lyon.", "Forget where I live."])
@pytest.mark.parametrize("way", ["last", "earlier", "posted"])
async def test_history_that_was_taken_back_before_we_saw_it_teaches_nothing(person, forget, way):
    history = ["Remember that I live in Lyon.", "Noted.", "Remember that I play the oboe.", "Noted.", forget]
    history += [] if way == "last" else ["Done.", "Thanks."]
    await (person.post if way == "posted" else person.say)(*history)
    await work(person)
    assert await person.facts() == ["I play the oboe."]
    assert "Lyon" not in await person.raw()


async def test_a_deleted_turn_is_known_again_with_a_reply_that_the_client_changed(person):
    asked = "How do I sue Zebulon Ltd over the lease?"
    turn = await person.say(asked, reply="<think>Hm.</think>Ask a lawyer.")
    await deleting.delete_conversation(person.context, person.caller, turn.conversation_id)
    await person.say(asked, "Ask a lawyer.", "Thanks.")
    assert await person.transcripts() == [["[removed]", "[removed]", "Thanks.", "Noted."]]


async def test_an_undated_history_that_has_grown_does_not_teach_it_again(person):
    await person.say(TOLD)
    await deleting.forget(person.context, person.caller, "Quillon")
    await person.post(TOLD, "Noted.", "Is it raining?", "No.")
    assert await person.transcripts() == [["Is it raining?", "No."]]


async def test_an_export_does_not_bring_back_a_masked_turn_of_a_deleted_conversation(person):
    turn = await person.say("Zebulon charged my card 4111 1111 1111 1111 twice.")
    exported = json.loads(await person.export())
    await deleting.delete_conversation(person.context, person.caller, turn.conversation_id)
    await restoring.restore_conversation(person.context, person.caller, exported["conversations"][0])
    assert await person.transcripts() == []


async def test_an_export_does_not_bring_back_an_insight_from_a_deleted_conversation(person):
    turn = await person.say("How do I prune figs?")
    sources = (Citation(turn.conversation_id, turn.message.id),)
    change = person.store.change(await person.store.account())
    change.put_insights([Insight("ins_1", "Often asks about figs.", "", "high", 1, 2, False, sources)])
    await change.commit()
    exported = json.loads(await person.export())
    await deleting.delete_conversation(person.context, person.caller, turn.conversation_id)
    await restoring.restore_profile(person.context, person.caller, exported)
    assert "figs" not in await person.raw()


async def test_deleted_words_that_are_said_anew_outlast_a_tool_round(person):
    asked = "How do I sue Zebulon Ltd over the lease?"
    await deleting.delete_conversation(person.context, person.caller, (await person.say(asked)).conversation_id)
    await store_turn(await person.open(asked), Outcome("", False))
    await person.say(asked, TOOL_CALL, TOOL_RESULT, reply="Ask a lawyer.")
    assert await person.transcripts() == [[asked, "Ask a lawyer."]]


async def test_a_tool_round_does_not_bring_back_its_turn_after_an_erasure(person):
    await store_turn(await person.open(TOLD), Outcome("", False))
    await erasing.erase(person.context, person.caller)
    await person.say(TOLD, TOOL_CALL, TOOL_RESULT)
    assert "Quillon" not in await person.raw()


async def test_a_summary_that_is_written_during_a_deletion_goes_too(person, monkeypatch):
    await person.say("Which kettle holds its heat?")
    await person.say("Which kettle holds its heat?", "Noted.", "Where can I buy Quillon tea?")
    sweep_derived = sweeping.sweep_derived

    async def summarised_meanwhile(*arguments):
        await person.quote_all()
        await sweep_derived(*arguments)

    monkeypatch.setattr(sweeping, "sweep_derived", summarised_meanwhile)
    await deleting.forget(person.context, person.caller, "Quillon")
    assert "Quillon" not in await person.raw()


async def test_a_topic_forgotten_from_a_scope_stays_out_of_unscoped_replies_too(person):
    await person.say("Tell me about Zebulon.")
    await deleting.forget(person.context, person.having(scope="board").caller, "Zebulon")
    await person.say("Tell me about Zebulon.", "Noted.", "And then?", reply="Rest. Call Zebulon.")
    assert await person.transcripts() == [["[removed]", "[removed]", "And then?", "Rest. [removed]"]]


async def test_a_listed_title_does_not_state_a_superseded_fact(person):
    turn = await person.say("I live in Lyon.")
    await work(person)
    await person.say("Remember that I live in Porto.")
    listed = (await transcripts.list_conversations(person.context, person.caller)).items
    one, _ = await transcripts.get_conversation(person.context, person.caller, turn.conversation_id)
    assert "Lyon" not in str([transcripts.title_of(each) for each in (*listed, one)])


async def test_a_trusted_address_hides_another_one_however_that_was_worded(person):
    await person.say("Our accounts team is at old@acme.example, invoices should go there.")
    await person.say("Draft an email to bob@acme.example about the picnic.")
    await person.add("Reads old@acme.example daily because of the invoices.", source="inferred")
    await person.quote_all()
    await sync(person, "invoice_email", "new@acme.example")
    memory = (await person.prompt()).memory
    assert "old@" not in memory and "bob@" in memory


async def test_a_record_that_changed_while_memory_was_off_is_not_trusted_afterwards(person):
    await sync(person, "plan", "The plan is Gold.")
    await settings.change_settings(person.context, person.caller, {"saved_memory": False})
    await sync(person, "plan", "The plan is Free.")
    await settings.change_settings(person.context, person.caller, {"saved_memory": True})
    assert await person.facts() == []


async def test_a_scope_lists_its_own_facts_first(person):
    board = person.having(scope="board")
    await person.add("I play the oboe.")
    await board.add("I chair the board.")
    assert await board.facts() == ["I chair the board.", "I play the oboe."]


async def test_a_correction_resolves_dates_in_the_users_zone(person):
    fact = await person.add("I am away.")
    edited = await editing.edit_fact(
        person.context, person.caller, fact.id, text="I am away until tomorrow.", timezone="Pacific/Kiritimati"
    )
    assert "2026-03-06" in edited.text


@pytest.mark.parametrize("way", ["say", "post"])
async def test_a_secret_that_a_later_reply_repeats_is_masked(person, way):
    history = ["My password is hunter2xyz", "Noted.", "Is it strong?", "No.", "What was it?"]
    if way == "say":
        await person.say(*history[:3], reply="No.")
        await person.say(*history, reply="You chose hunter2xyz earlier.")
    else:
        await person.post(*history, "You chose hunter2xyz earlier.")
    assert (await person.transcripts())[0][-1] == "You chose [password] earlier."


async def test_a_secret_that_a_tool_call_repeats_is_masked_in_the_debug_record(person):
    turn = await person.open("My password is hunter2xyz")
    await store_turn(
        turn, Outcome("Noted.", True, tool_uses=(ToolUse("conversation_search", '["hunter2xyz"]', "", 1),))
    )
    held = await person.raw()
    assert "conversation_search" in held and "hunter2xyz" not in held


async def test_a_scope_that_denies_an_unscoped_fact_is_shown_only_its_own(person):
    trip = person.having(scope="trip")
    await person.add("I am vegetarian.")
    await trip.add("I am not vegetarian.")
    assert "I am vegetarian" not in await trip.layer("user_memory")
    assert "I am vegetarian" in await person.layer("user_memory")


async def test_deleting_a_conversation_spares_other_talk_of_a_value_that_it_replaced(person):
    await person.say("Remember that I live in Lyon.")
    await person.say("Good bakeries in Lyon?")
    moved = await person.say("Remember that I live in Porto.")
    await deleting.delete_conversation(person.context, person.caller, moved.conversation_id)
    assert await person.facts() == [] and await person.facts(everything=True) == ["I live in Lyon."]
    assert [each[0] for each in await person.transcripts()] == [
        "Good bakeries in Lyon?",
        "Remember that I live in Lyon.",
    ]


async def test_a_scope_makes_no_room_for_itself_at_the_cost_of_another(person, monkeypatch):
    monkeypatch.setattr(limits, "ACTIVE_FACTS", 1)
    await person.add("I like jazz.", source="inferred")
    with pytest.raises(FactRefused):
        await person.having(scope="board", confined=True).add("I chair the board.")
    assert await person.facts() == ["I like jazz."]
