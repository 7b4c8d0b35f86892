import math
from dataclasses import replace

import pytest

from prompt_layers.chat import Outcome
from prompt_layers.errors import Stale
from prompt_layers.operations.facts import editing
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.operations.turn.storing import store_turn
from prompt_layers.records import Citation, Insight, Origin, Summary
from tests.support.workers import SOURDOUGH, work

TOLD = "Remember that my parrot is called Quillon."


async def parrot_owner(person):
    told = await person.say(TOLD, reply="Quillon it is.")
    await person.say("Remember that I play the oboe.")
    await person.say("Name a holiday idea.", reply="Try the Azores. Bring your parrot Quillon along. Pack light.")
    await person.quote_all()
    return told.conversation_id, next(fact for fact in await person.store.facts() if "Quillon" in fact.text)


async def put_insight(person, text, *sources):
    change = person.store.change(await person.store.account())
    change.put_insights([Insight("ins_1", text, person.caller.scope, "high", 1, 2, False, sources)])
    await change.commit()


@pytest.mark.parametrize("how", ["chat", "fact", "conversation", "topic", "erase"])
async def test_a_deletion_reaches_every_key_and_holds_against_a_resent_history(person, how):
    conversation, fact = await parrot_owner(person)
    await put_insight(person, "Often asks about Quillon.", Citation(conversation, fact.origins[0].message_id))
    if how == "conversation":
        await deleting.delete_conversation(person.context, person.caller, (await person.store.listed([""], 1))[0].id)
    context, caller = person.context, person.caller
    await {
        "chat": lambda: person.say("Forget that my parrot is called Quillon.", reply="Quillon is forgotten."),
        "fact": lambda: deleting.delete_fact(context, caller, fact.id),
        "conversation": lambda: deleting.delete_conversation(context, caller, conversation),
        "topic": lambda: deleting.forget(context, caller, "Quillon"),
        "erase": lambda: erasing.erase(context, caller),
    }[how]()
    assert "quillon" not in (await person.raw()).lower()

    if how != "erase":
        assert await person.facts() == ["I play the oboe."]
        holiday = ["Name a holiday idea.", "Try the Azores. [removed] Pack light."]
        assert how == "conversation" or holiday in await person.transcripts()
    await person.say(
        TOLD, "Quillon it is.", "What do birds eat?", reply="Seeds." if how == "erase" else "Quillon: seeds."
    )
    assert "birds" in await person.raw() and "quillon" not in (await person.raw()).lower()

    await person.say(TOLD, reply="Quillon again.")
    assert "Quillon" in "".join(await person.facts()) and [TOLD, "Quillon again."] in await person.transcripts()


async def test_a_dry_run_reports_what_would_go_and_changes_nothing(person):
    _, fact = await parrot_owner(person)
    before = await person.raw()
    planned = await deleting.delete_fact(person.context, person.caller, fact.id, dry_run=True)
    assert await person.raw() == before
    assert (planned.fact_count, planned.message_count, planned.conversation_count) == (1, 3, 1)
    done = await deleting.delete_fact(person.context, person.caller, fact.id)
    assert replace(done, facts=()) == replace(planned, facts=()) and done.facts == planned.facts == [fact]


@pytest.mark.parametrize("how", ["fact", "erase"])
async def test_a_reply_on_its_way_cannot_bring_the_thing_back(person, how):
    _, fact = await parrot_owner(person)
    turn = await person.open("How is my bird?")
    if how == "fact":
        await deleting.delete_fact(person.context, person.caller, fact.id)
    else:
        await erasing.erase(person.context, person.caller)
    await store_turn(turn, Outcome("Quillon is well."))
    assert "Quillon" not in await person.raw()


async def test_a_job_that_read_before_a_deletion_cannot_write_after_it(person):
    _, fact = await parrot_owner(person)
    change = person.store.change(await person.store.account())
    change.set_summary((await person.store.all_conversations())[1], Summary("About Quillon"))
    await deleting.delete_fact(person.context, person.caller, fact.id)
    with pytest.raises(Stale):
        await change.commit()


async def test_earlier_versions_go_with_a_fact(person):
    await person.say("Remember that I live in Lyon.")
    await person.say("Remember that I live in Porto.")
    await deleting.delete_fact(person.context, person.caller, (await person.store.facts())[1].id)
    assert "Lyon" not in await person.raw() and "Porto" not in await person.raw()


async def test_a_fact_with_another_origin_outlives_a_conversation(person):
    first, second = [(await person.say("Remember that I juggle.", reply=r)).conversation_id for r in ("Ok.", "Yes.")]
    await deleting.delete_conversation(person.context, person.caller, first)
    assert await person.facts() == ["I juggle."]
    await deleting.delete_conversation(person.context, person.caller, second)
    assert not await person.facts()


async def test_the_origin_in_a_request_that_failed_does_not_keep_a_fact_alive(person):
    await person.open("Remember that I juggle.")
    retried = await person.say("Remember that I juggle.")
    await deleting.delete_conversation(person.context, person.caller, retried.conversation_id)
    assert not await person.facts()


async def test_deleting_a_conversation_spares_what_the_user_said_elsewhere_about_a_guess(person):
    turn = await person.say("I use Neovim. Any tips?")
    await person.guess("I use Neovim.", Origin(turn.conversation_id, turn.message.id))
    await person.say("How do I quit Neovim?")
    await deleting.delete_conversation(person.context, person.caller, turn.conversation_id)
    assert not await person.facts() and await person.transcripts() == [["How do I quit Neovim?", "Noted."]]


async def test_another_fact_of_the_same_sentence_stays_without_the_quote(person):
    await person.say("Remember that I play the oboe and that my parrot is called Quillon.")
    await deleting.forget(person.context, person.caller, "Quillon")
    assert await person.facts() == ["I play the oboe."] and "Quillon" not in await person.raw()


async def test_an_insight_goes_with_any_of_its_messages(person):
    turn = await person.say("About sourdough")
    await put_insight(person, "Bakes a lot.", Citation(turn.conversation_id, turn.message.id))
    assert (await deleting.delete_conversation(person.context, person.caller, turn.conversation_id)).insight_count == 1
    assert not await person.store.insights()


async def test_an_unscoped_fact_is_also_swept_from_replies_in_scopes_but_not_the_other_way(person):
    board = person.having(scope="board")
    outside, inside = await person.add("My parrot is called Quillon."), await board.add("My supplier is Halvorsen.")
    await board.say("Any news?", reply="Your parrot Quillon is well.")
    await person.say("Who is Halvorsen?")
    assert not (await deleting.delete_fact(person.context, person.caller, outside.id)).passages
    await deleting.delete_fact(board.context, board.caller, inside.id)
    assert "Quillon" not in await person.raw() and "Who is Halvorsen?" in await person.raw()


async def test_a_fact_goes_without_what_only_shares_its_words_and_the_report_counts_that(person):
    others = ["Is the Lyon metro driverless?", "My aunt lives in Lyon."]
    for text in (*others, "I live in Lyon, which market is best?"):
        await person.say(text, reply="Let me see. Try the one by the river.")
    report = await deleting.delete_fact(person.context, person.caller, (await person.add("I live in Lyon.")).id)
    said = [each[0] for each in await person.transcripts()]
    assert said == [*others, "[removed] which market is best?"] and (report.message_count, report.mentions) == (1, 2)


async def test_a_fact_never_takes_a_guess_from_the_same_sentence(person):
    await person.say("I live in Lyon and I am allergic to latex.")
    await work(person)
    await person.say("Forget that I live in Lyon.")
    await work(person)
    assert await person.facts() == ["I am allergic to latex."] and "Lyon" not in await person.raw()


async def test_a_reworded_fact_takes_the_clause_that_it_came_from(person):
    turn = await person.say("Busy week. Been a Neovim person for years, and I keep bees.")
    origin = Origin(turn.conversation_id, turn.message.id, "Been a Neovim person for years")
    fact = await person.guess("Edits code in Neovim.", origin)
    await deleting.delete_fact(person.context, person.caller, fact.id)
    assert await person.transcripts() == [["Busy week. [removed] and I keep bees.", "Noted."]]


async def test_deleting_a_guess_spares_the_stated_fact_that_it_retired(person):
    await person.say("Remember that I live in Lyon.")
    await person.say("I live in Narnia.")
    await work(person)
    await person.say("Forget that I live in Narnia.")
    [lyon] = await person.store.facts()
    assert (await editing.restore_fact(person.context, person.caller, lyon.id)).text == "I live in Lyon."


async def test_deleting_a_conversation_changes_no_other(person):
    await person.say("Where should I run?", reply="Since you live in Lyon, along the Rhone.")
    told = await person.say("Remember that I live in Lyon.")
    await deleting.delete_conversation(person.context, person.caller, told.conversation_id)
    kept = [
        "Where should I run?",
        "Since you live in Lyon, along the Rhone.",
        "And swim?",
        "You live in Lyon, so there.",
    ]
    await person.say(*kept[:-1], reply=kept[-1])
    assert await person.transcripts() == [kept] and not await person.facts()


async def test_a_topic_takes_the_sentences_that_name_it_and_those_that_go_on_from_them(person):
    await person.say("I keep bees. Zebulon rang. He wants the hive back. What do wasps eat?", reply="Sugar.")
    await person.say("Is Zebulon right?", reply="Hardly.")
    await deleting.forget(person.context, person.caller, "Zebulon")
    assert await person.transcripts() == [["I keep bees. [removed] What do wasps eat?", "Sugar."]]


async def test_a_pronoun_for_someone_else_does_not_go_with_a_topic(person):
    await person.say("My aunt was in Zebulonia. She is a vet.")
    await deleting.forget(person.context, person.caller, "Zebulonia")
    assert await person.transcripts() == [["[removed] She is a vet.", "Noted."]]


async def test_the_guard_acts_only_where_the_history_holds_the_words(person):
    old = ["Who is Zebulon?", "A sailor.", "And the weather?", "Fine."]
    await person.say(*old[:1], reply=old[1])
    await person.say(*old[:3], reply=old[3])
    await deleting.forget(person.context, person.caller, "Zebulon")
    await person.say(*old, "Sum up.", reply="Zebulon sails. It is fine.")
    new = ["Name a son of Jacob.", "Zebulon.", "Spell it.", "Zebulon is spelt with a Z."]
    await person.say(*new[:1], reply=new[1])
    await person.say(*new[:3], reply=new[3])
    assert await person.transcripts() == [new, ["[removed]", "[removed]", *old[2:], "Sum up.", "[removed] It is fine."]]


async def test_a_deletion_in_one_scope_censors_no_other(person):
    board, sales = person.having(scope="board"), person.having(scope="sales")
    history = ["What do we know about Zebulon Ltd?", "Zebulon is a rival."]
    await board.say(history[0], reply=history[1])
    await deleting.forget(board.context, board.caller, "Zebulon")
    await sales.say(*history, "Go on.", reply="Zebulon is growing.")
    assert await sales.transcripts() == [[*history, "Go on.", "Zebulon is growing."]]


async def test_a_scope_that_holds_the_same_fact_keeps_its_words(person):
    board = person.having(scope="board")
    await board.say("Remember that I live in Lyon.")
    await deleting.delete_fact(person.context, person.caller, (await person.add("I live in Lyon.")).id)
    assert await board.facts() == ["I live in Lyon."] and await board.transcripts() == [
        ["Remember that I live in Lyon.", "Noted."]
    ]


async def test_an_insight_that_other_conversations_bear_out_only_loses_a_source(person):
    turns = [await person.say(text) for text in SOURDOUGH[:5]]
    sources = [Citation(turn.conversation_id, turn.message.id) for turn in turns]
    await put_insight(person, f"Often asks about sourdough, as in “{SOURDOUGH[1]}”", *sources)
    await deleting.delete_conversation(person.context, person.caller, turns[4].conversation_id)
    assert [each.sources for each in await person.store.insights()] == [tuple(sources[:4])]
    await deleting.delete_conversation(person.context, person.caller, turns[1].conversation_id)
    assert not await person.store.insights()


async def test_a_conversation_deleted_in_mid_reply_stays_deleted(person):
    for fields in ({}, {"conversation_id": "c"}):
        first = await person.say("Is Zebulon a good employer?", **fields)
        turn = await person.open("Is Zebulon a good employer?", "Noted.", "Sum up.", **fields)
        await deleting.delete_conversation(person.context, person.caller, first.conversation_id)
        await store_turn(turn, Outcome("You asked about Zebulon."))
        assert await person.transcripts() == []


async def test_an_old_erasure_costs_no_turn_that_meets_another_deletion(person):
    await person.say("Hello.")
    await erasing.erase(person.context, person.caller)
    old = await person.say("An old chat.")
    turn = await person.open("A new one.")
    await deleting.delete_conversation(person.context, person.caller, old.conversation_id)
    await store_turn(turn, Outcome("Indeed."))
    assert await person.transcripts() == [["A new one.", "Indeed."]]


async def test_a_deleted_conversation_stays_deleted_when_it_is_posted_again(person):
    await person.post("About bees", "They dance.", id="bees")
    await deleting.delete_conversation(person.context, person.caller, "bees")
    assert (await person.post("About bees", "They dance.", id="bees")).status == "deleted"
    assert not await person.transcripts()


async def test_retention_takes_guesses_and_leaves_stated_facts(person):
    turn = await person.say("Remember that I juggle. I use Neovim.")
    await person.guess("I use Neovim.", Origin(turn.conversation_id, turn.message.id))
    await deleting.expire_conversations(
        person.context, person.caller.owner, await person.store.all_conversations(), math.inf
    )
    assert await person.facts() == ["I juggle."] and "Remember" not in await person.raw()


async def test_erasing_leaves_one_key_that_says_nothing_of_the_user(person):
    await parrot_owner(person)
    await person.having(scope="board").say("About mergers")
    await erasing.erase(person.context, person.caller)
    assert [line.split()[0] for line in (await person.raw()).splitlines()] == [person.store.keys.account]
    assert person.caller.owner.user not in await person.raw()
