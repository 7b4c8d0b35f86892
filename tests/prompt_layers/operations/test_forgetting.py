import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale
from prompt_layers.operations import forgetting
from prompt_layers.records import Citation, Insight, Origin, Summary
from tests.support.chat import finish

TOLD = "Remember that my parrot is called Quillon."


async def parrot_owner(person):
    told = await person.say(TOLD, reply="Quillon it is.")
    await person.say("Remember that I play the oboe.")
    await person.say("Name a holiday idea.", reply="Try the Azores. Bring Quillon along. Pack light.")
    await person.quote_all()
    return told.conversation_id, next(fact for fact in await person.store.facts() if "Quillon" in fact.text)


async def put_insight(person, text, *sources):
    change = person.store.change(await person.store.account())
    change.put_insights([Insight("ins_1", text, person.caller.scope, "high", 1, 2, False, sources)])
    await change.commit()


@pytest.mark.parametrize("how", ["chat", "fact", "conversation", "topic", "erase"])
async def test_a_deletion_reaches_every_key_and_holds_against_a_resent_history(person, how):
    conversation, fact = await parrot_owner(person)
    await put_insight(person, "Often asks about Quillon.")
    core, caller = person.core, person.caller
    await {
        "chat": lambda: person.say("Forget that my parrot is called Quillon.", reply="Quillon is forgotten."),
        "fact": lambda: forgetting.delete_fact(core, caller, fact.id),
        "conversation": lambda: forgetting.delete_conversation(core, caller, conversation),
        "topic": lambda: forgetting.forget(core, caller, "Quillon"),
        "erase": lambda: forgetting.erase(core, caller),
    }[how]()
    assert "quillon" not in (await person.raw()).lower()

    if how != "erase":
        assert await person.facts() == ["I play the oboe."]
        assert ["Name a holiday idea.", "Try the Azores.  Pack light."] in await person.transcripts()
    await person.say(
        TOLD, "Quillon it is.", "What do birds eat?", reply="Seeds." if how == "erase" else "Quillon: seeds."
    )
    assert "birds" in await person.raw() and "quillon" not in (await person.raw()).lower()

    await person.say(TOLD, reply="Quillon again.")
    assert "Quillon" in "".join(await person.facts()) and [TOLD, "Quillon again."] in await person.transcripts()


async def test_a_dry_run_reports_what_would_go_and_changes_nothing(person):
    _, fact = await parrot_owner(person)
    before = await person.raw()
    planned = await forgetting.delete_fact(person.core, person.caller, fact.id, dry_run=True)
    assert await person.raw() == before
    assert (planned.fact_count, planned.message_count, planned.conversation_count) == (1, 3, 1)
    assert await forgetting.delete_fact(person.core, person.caller, fact.id) == planned


@pytest.mark.parametrize("how", ["fact", "erase"])
async def test_a_reply_on_its_way_cannot_bring_the_thing_back(person, how):
    _, fact = await parrot_owner(person)
    turn = await person.open("How is Quillon?")
    if how == "fact":
        await forgetting.delete_fact(person.core, person.caller, fact.id)
    else:
        await forgetting.erase(person.core, person.caller)
    await finish(turn, Outcome("Quillon is well."))
    assert "Quillon" not in await person.raw()


async def test_a_job_that_read_before_a_deletion_cannot_write_after_it(person):
    _, fact = await parrot_owner(person)
    change = person.store.change(await person.store.account())
    change.set_summary((await person.store.all_conversations())[1], Summary("About Quillon"))
    await forgetting.delete_fact(person.core, person.caller, fact.id)
    with pytest.raises(Stale):
        await change.commit()


async def test_earlier_versions_go_with_a_fact(person):
    await person.say("Remember that I live in Lyon.")
    await person.say("Remember that I live in Porto.")
    await forgetting.delete_fact(person.core, person.caller, (await person.store.facts())[1].id)
    assert "Lyon" not in await person.raw() and "Porto" not in await person.raw()


async def test_a_fact_with_another_origin_outlives_a_conversation(person):
    first, second = [(await person.say("Remember that I juggle.", reply=r)).conversation_id for r in ("Ok.", "Yes.")]
    await forgetting.delete_conversation(person.core, person.caller, first)
    assert await person.facts() == ["I juggle."]
    await forgetting.delete_conversation(person.core, person.caller, second)
    assert not await person.facts()


async def test_the_origin_in_a_request_that_failed_does_not_keep_a_fact_alive(person):
    await person.open("Remember that I juggle.")
    retried = await person.say("Remember that I juggle.")
    await forgetting.delete_conversation(person.core, person.caller, retried.conversation_id)
    assert not await person.facts()


async def test_deleting_a_conversation_spares_what_the_user_said_elsewhere_about_a_guess(person):
    turn = await person.say("I use Neovim. Any tips?")
    await person.add("I use Neovim.", source="inferred", origin=Origin(turn.conversation_id, turn.message.id))
    await person.say("How do I quit Neovim?")
    await forgetting.delete_conversation(person.core, person.caller, turn.conversation_id)
    assert not await person.facts() and await person.transcripts() == [["How do I quit Neovim?", "Noted."]]


async def test_another_fact_of_the_same_sentence_stays_without_the_quote(person):
    await person.say("Remember that I play the oboe and that my parrot is called Quillon.")
    await forgetting.forget(person.core, person.caller, "Quillon")
    assert await person.facts() == ["I play the oboe."] and "Quillon" not in await person.raw()


async def test_an_insight_goes_with_any_of_its_messages(person):
    turn = await person.say("About sourdough")
    await put_insight(person, "Bakes a lot.", Citation(turn.conversation_id, turn.message.id))
    assert (await forgetting.delete_conversation(person.core, person.caller, turn.conversation_id)).insight_count == 1
    assert not await person.store.insights()


async def test_an_unscoped_fact_is_also_swept_from_replies_in_scopes_but_not_the_other_way(person):
    board = person.having(scope="board")
    outside, inside = await person.add("My parrot is called Quillon."), await board.add("My supplier is Halvorsen.")
    await board.say("Any news?", reply="Quillon is well.")
    await person.say("Who is Halvorsen?")
    assert not (await forgetting.delete_fact(person.core, person.caller, outside.id)).passages
    await forgetting.delete_fact(board.core, board.caller, inside.id)
    assert "Quillon" not in await person.raw() and "Who is Halvorsen?" in await person.raw()


async def test_in_chat_a_broad_target_deletes_nothing_and_the_model_is_told_to_ask(person):
    for number in range(7):
        await person.say(f"Question {number} about the Zephyrine merger")
    assert "Ask the user" in (await person.say("Forget what I said about Zephyrine.")).prompt.attachment
    assert len(await person.transcripts()) == 7
    assert (await forgetting.forget(person.core, person.caller, "Zephyrine")).conversation_count == 7


async def test_a_forget_turn_is_not_stored_even_when_it_is_resent(person):
    await person.say("Forget my nickname Wobble.", "Done.", "Hello")
    assert await person.transcripts() == [["Hello", "Noted."]]


async def test_a_deleted_conversation_stays_deleted_when_it_is_posted_again(person):
    await person.post("About bees", "They dance.", id="bees")
    await forgetting.delete_conversation(person.core, person.caller, "bees")
    assert (await person.post("About bees", "They dance.", id="bees")).status == "deleted"
    assert not await person.transcripts()


async def test_retention_takes_guesses_and_leaves_stated_facts(person):
    turn = await person.say("Remember that I juggle. I use Neovim.")
    await person.add("I use Neovim.", source="inferred", origin=Origin(turn.conversation_id, turn.message.id))
    await forgetting.expire_conversations(person.core, person.caller.owner, await person.store.all_conversations())
    assert await person.facts() == ["I juggle."] and "Remember" not in await person.raw()


async def test_erasing_leaves_one_key_that_says_nothing_of_the_user(person):
    await parrot_owner(person)
    await person.having(scope="board").say("About mergers")
    await forgetting.erase(person.core, person.caller)
    assert [line.split()[0] for line in (await person.raw()).splitlines()] == [person.store.keys.account]
    assert person.caller.owner.user not in await person.raw()
