"""No request destroys stored turns unless it is certainly an edit of that conversation."""

import pytest

from prompt_layers.chat import Item, Outcome
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.store.change import Change
from tests.support.chat import TOOL_RESULT

EXAMPLES = ["2 + 2", "four", "3 + 3", "six"]


async def talk(person, *texts, before=(), **fields):
    """Each text is a turn that is answered "Noted.". Returns the client's history."""
    history = list(before)
    for text in texts:
        await person.say(*history, text, **fields)
        history += [text, "Noted."]
    return history


@pytest.mark.parametrize("turns", [1, 2])
@pytest.mark.parametrize("examples", [EXAMPLES[:2], EXAMPLES])
async def test_chats_that_begin_with_the_same_examples_are_all_kept(person, examples, turns):
    chats = [await talk(person, *[f"{n} + {at}" for at in range(turns)], before=examples) for n in range(5, 9)]
    assert await person.transcripts() == chats


async def test_without_an_id_the_last_turn_is_edited_in_place(person):
    history = await talk(person, "a", "b", "c")
    edited = await talk(person, "c, edited", before=history[:4])
    assert await person.transcripts() == [edited]


async def test_without_an_id_an_earlier_edit_is_a_conversation_of_its_own_and_both_go_on(person):
    history = await talk(person, "a", "b", "c")
    edited = await talk(person, "b, edited", "e", before=history[:2])
    history = await talk(person, "d", before=history)
    assert await person.transcripts() == [history, edited]


async def test_an_edit_that_could_be_of_either_of_two_chats_replaces_nothing(person):
    chats = [await talk(person, "hi", topic) for topic in ("bees", "tides")]
    third = await talk(person, "wasps", before=chats[0][:2])
    assert await person.transcripts() == [*chats, third]


@pytest.mark.parametrize("name", ["mine", "conv_0123456789abcdef"])
async def test_a_request_without_an_id_never_joins_a_named_conversation(person, name):
    named = await talk(person, "hi", "bees", conversation_id=name)
    unnamed = await talk(person, "tides", before=named)
    named = await talk(person, "wasps", before=named, conversation_id=name)
    assert await person.transcripts() == [unnamed, named]


async def test_a_chat_that_ends_alike_after_other_words_is_not_joined(person):
    bees = await talk(person, "bees", "thanks")
    tides = await talk(person, "when?", before=["tides", "Noted.", "thanks", "Noted."])
    bees = await talk(person, "why?", before=bees)
    assert await person.transcripts() == [bees, tides]


async def test_a_client_that_alters_every_reply_does_not_multiply_its_conversation(person):
    history = []
    for number in range(6):
        await person.say(*history, f"q{number}", reply=f"a{number}")
        history += [f"q{number}", f"a{number} (edited)"]
    assert len(await person.transcripts()) == 2


async def test_with_an_id_an_edit_replaces_the_tail(person):
    history = await talk(person, "a", "b", "c", "d", conversation_id="c")
    edited = await talk(person, "c, edited", before=history[:4], conversation_id="c")
    assert await person.transcripts() == [edited]


@pytest.mark.parametrize("resends_all", [False, True])
async def test_with_an_id_the_first_message_again_is_no_restart(person, resends_all):
    fields = {"conversation_id": "c", "resends_all": resends_all}
    history = await talk(person, "hi", "a", "b", **fields)
    again = await talk(person, "hi", "c", **fields)
    assert await person.transcripts() == [history + again]


async def test_with_an_id_the_only_turn_is_regenerated_or_edited(person):
    await person.say("one", reply="A poor answer.", conversation_id="c")
    await person.say("one", conversation_id="c")
    assert await person.transcripts() == [["one", "Noted."]]
    await person.say("two", conversation_id="c", resends_all=True)
    assert await person.transcripts() == [["two", "Noted."]]


async def test_a_bot_may_put_the_same_examples_before_each_lone_message(person):
    for text in "abc":
        await person.say(*EXAMPLES, text, conversation_id="bot")
    assert await person.transcripts() == [[*EXAMPLES, "a", "Noted.", "b", "Noted.", "c", "Noted."]]


async def test_one_common_exchange_does_not_cut_a_named_conversation(person):
    history = await talk(person, "a", "ok", "b", "c", conversation_id="c")
    await person.say("ok", "Noted.", "d", conversation_id="c")
    assert await person.transcripts() == [[*history, "d", "Noted."]]


@pytest.mark.parametrize("fields", [{}, {"conversation_id": "c"}])
async def test_two_requests_in_flight_from_one_history_are_both_kept(person, fields):
    history = await talk(person, "a", "b", **fields)
    turns = [await person.open(*history, text, **fields) for text in ("left", "right")]
    for turn in turns:
        await store_turn(turn, Outcome("Noted."))
    assert {"left", "right"} <= {text for each in await person.transcripts() for text in each}


@pytest.mark.parametrize("held_upstream", [True, False])
async def test_a_branch_from_an_earlier_response_leaves_the_later_ones(person, held_upstream):
    name = (await person.say("a")).conversation_id

    async def after(position, text, *history):
        fields = {"resumes_at": position} if held_upstream else {}
        await person.say(*(() if held_upstream else history), text, conversation_id=name, follows=position, **fields)

    await after(1, "b", "a", "Noted.")
    await after(2, "c", "a", "Noted.", "b", "Noted.")
    await after(1, "other", "a", "Noted.")
    found = await person.transcripts()
    assert ["a", "Noted.", "b", "Noted.", "c", "Noted."] in found and found[1][-2:] == ["other", "Noted."]


async def test_deleting_one_chat_does_not_take_its_examples_from_the_next(person):
    await talk(person, "a", before=EXAMPLES)
    deleted = await person.say(*EXAMPLES, "b")
    await deleting.delete_conversation(person.context, person.caller, deleted.conversation_id)
    third = await talk(person, "c", before=EXAMPLES)
    assert third in await person.transcripts()


async def run_rounds(person, count, text):
    history = ["Fix the build."]
    for number in range(count):
        reply = f"Round {number}. {text}".strip()
        await person.say(*history, reply=reply, finished=False)
        history += [Item("assistant", reply, reply), TOOL_RESULT]
    return history


async def test_a_long_agent_run_keeps_every_round_and_its_conclusion(person):
    history = await run_rounds(person, 40, "Still looking. " * 300)
    await person.say(*history, reply="It was the lockfile.")
    [transcript] = await person.transcripts()
    assert "".join(transcript).count("Round ") == 40 and transcript[-1].endswith("It was the lockfile.")


async def test_a_round_writes_only_its_own_reply_and_an_abandoned_run_is_kept(person, monkeypatch):
    written, step = [], Change.step

    def counted(self, name, *arguments):
        written.append(sum(each.count(b"Round ") for each in arguments if isinstance(each, bytes)))
        step(self, name, *arguments)

    monkeypatch.setattr(Change, "step", counted)
    await run_rounds(person, 10, "")
    assert sum(written) == 10
    assert await person.transcripts() == [["Fix the build.", *(f"Round {number}." for number in range(10))]]


async def test_a_deletion_reaches_the_rounds_of_an_open_turn_and_holds_when_it_ends(person):
    history = await run_rounds(person, 3, "Zebulon broke it.")
    await deleting.forget(person.context, person.caller, "Zebulon")
    assert "Zebulon" not in await person.raw()
    await person.say(*history, reply="Done.")
    assert "Zebulon" not in await person.raw() and "Round 2" in await person.raw()
    assert (await person.transcripts())[0][-1] == "Done."
