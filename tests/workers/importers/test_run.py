import asyncio
import json
from dataclasses import replace

import pytest

from prompt_layers.errors import Forbidden, Invalid
from prompt_layers.operations.account import exporting, settings
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.facts import listing, saving
from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Owner
from tests.support.exports import START, chatgpt, claude, said, write
from workers.importers.run import import_history

DAY = 86_400


@pytest.fixture
def bring(context, caller, tmp_path):
    async def run(document, to=caller, **options):
        return await import_history(
            context, to, write(tmp_path / "export.json", document), name="export.json", **options
        )

    return run


async def stored_texts(context, caller):
    listed = (await transcripts.list_conversations(context, caller)).items
    read = [await transcripts.get_conversation(context, caller, each.id) for each in listed]
    return {conversation.id: [message.text for message in messages] for conversation, messages in read}


async def held(context, caller):
    return [fact.text for fact in (await listing.list_facts(context, caller)).items]


async def exported(context, caller):
    return b"".join([piece async for piece in exporting.export_user(context, caller)])


def chat_that_saves(name, memory, at=START):
    return chatgpt(name, "Note this.", said("assistant", memory, recipient="bio"), said("assistant", "Done."), at=at)


async def test_history_comes_in_with_its_own_dates_and_a_count(context, caller, bring):
    steps = []
    export = [chatgpt("figs", "How?", "So."), chatgpt("private", "Hush", is_do_not_remember=True), claude("none")]
    report = await bring(export, progress=lambda done, total: steps.append(done / total))
    conversation, messages = await transcripts.get_conversation(context, caller, "figs")
    assert (conversation.title, conversation.created_at, messages[1].created_at) == ("Figs", START, START + 1)
    assert steps[-1] == 1
    assert report.lines() == [
        "Imported from ChatGPT and Claude: 1 conversation, 2 messages, 0 facts.",
        "Skipped 1 conversation: marked in ChatGPT as not to be remembered.",
        "Skipped 1 conversation: empty.",
    ]


async def test_importing_again_adds_nothing(context, caller, bring):
    export = [chat_that_saves("new", "I live in Porto.", START + DAY), chat_that_saves("old", "I live in Lyon.")]
    await bring(export)
    before = await exported(context, caller)
    report = await bring(export)
    assert (report.conversations, report.unchanged, report.messages, report.facts) == (0, 2, 0, 0)
    assert await exported(context, caller) == before


async def test_a_later_export_adds_what_is_new(context, caller, bring):
    await bring([chatgpt("figs", "How?", "So.")])
    report = await bring([chatgpt("figs", "How?", "So.", "When?", "Now.")])
    assert (report.updated, report.messages) == (1, 2)
    assert await stored_texts(context, caller) == {"figs": ["How?", "So.", "When?", "Now."]}


async def test_a_cut_file_keeps_what_came_before_the_cut_and_says_so(context, caller, bring):
    export = [chatgpt("figs", "How?", "So."), chatgpt("plums", "When?", "Now.")]
    with pytest.raises(Invalid, match=r"export\.json: is cut short.*conversations: 1"):
        await bring(json.dumps(export).encode()[:-30])
    report = await bring(export)
    assert (report.unchanged, report.conversations) == (1, 1)


async def test_a_cancelled_import_resumes(context, caller, bring):
    export = [chat_that_saves(f"chat{number}", "Plays the oboe.") for number in range(10)]
    running = asyncio.create_task(bring(export, progress=lambda *_: running.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await running
    report = await bring(export)
    assert report.unchanged >= 1 and report.conversations >= 1 and len(await stored_texts(context, caller)) == 10
    assert await held(context, caller) == ["Plays the oboe."]


async def test_a_saved_memory_becomes_a_fact_with_its_date_and_origin(context, caller, bring):
    assert (await bring([chat_that_saves("oboe", "Plays the oboe.")])).facts == 1
    [fact] = (await listing.list_facts(context, caller)).items
    assert (fact.source, fact.created_at) == ("user", START + 1)
    assert [(origin.conversation_id, origin.message_id) for origin in fact.origins] == [("oboe", "oboe-0")]


async def test_an_old_memory_never_displaces_a_newer_fact(context, caller, bring):
    await saving.add_fact(context, caller, "I live in Porto.")
    report = await bring([chat_that_saves("old", "User lives in Lyon.")])
    assert await held(context, caller) == ["I live in Porto."]
    assert report.skipped == {"saved memory: contradicted by a newer or more trusted fact": 1}


async def test_a_memory_that_chatgpt_later_forgot_stays_out(context, caller, bring):
    forgets = chat_that_saves("later", "Forget that the user has a parrot called Quillon.", START + DAY)
    await bring(
        [
            forgets,
            chat_that_saves("oboe", "Plays the oboe."),
            chat_that_saves("parrot", "User has a parrot called Quillon."),
        ]
    )
    assert await held(context, caller) == ["Plays the oboe."]


@pytest.mark.parametrize("forgotten", ["the user's sister Anna lives in Lyon", "the user works as a nurse in Lyon"])
async def test_a_forget_takes_no_memory_that_only_shares_words_with_it(context, caller, bring, forgotten):
    kept = ["User lives in Lyon.", "User's sister Anna plays the oboe."]
    memories = [chat_that_saves(f"chat{number}", text) for number, text in enumerate(kept)]
    await bring([chat_that_saves("later", f"Forget that {forgotten}.", START + DAY), *memories])
    assert sorted(await held(context, caller)) == kept


async def test_an_older_export_does_not_replace_a_newer_one_and_says_so(context, caller, bring):
    older = chatgpt("figs", "How?", "So.")
    await bring([older])
    report = await bring([chatgpt("figs", "How?", said("assistant", "Better so.", create_time=START + DAY))])
    assert report.lines()[-1] == "Replaced by a newer reply to the same message: 1 reply."
    report = await bring([older])
    assert report.lines()[-1] == "Skipped 2 messages: older than the stored version of the conversation."
    assert await stored_texts(context, caller) == {"figs": ["How?", "Better so."]}


async def test_the_privacy_rules_apply(context, caller, bring):
    told = chatgpt("card", "Charge 4242 4242 4242 4242.", "Done.")
    await bring(
        [told, chat_that_saves("pin", "User's PIN is 4821."), chat_that_saves("home", "Lives at 5 King Street, Leeds.")]
    )
    assert (await stored_texts(context, caller))["card"][0] == "Charge [card number]."
    assert await held(context, caller) == ["Lives in Leeds."]


async def test_what_was_deleted_does_not_come_back(context, caller, bring):
    export = [chat_that_saves("oboe", "Plays the oboe."), chat_that_saves("parrot", "Has a parrot called Quillon.")]
    await bring(export)
    await deleting.delete_conversation(context, caller, "oboe")
    await deleting.forget(context, caller, "Quillon")
    report = await bring(export)
    assert await held(context, caller) == [] and "oboe" not in await stored_texts(context, caller)
    assert report.skipped["conversation: deleted or forgotten here earlier"] >= 1


async def test_an_import_is_refused_while_chat_history_is_off(context, caller, bring):
    await settings.change_settings(context, caller, {"chat_history": False})
    with pytest.raises(Forbidden, match="switched off"):
        await bring([chatgpt("figs", "How?")])


@pytest.mark.parametrize("sort_keys", [False, True])
async def test_our_own_export_moves_a_user_whole(context, caller, bring, sort_keys):
    await bring([chat_that_saves("oboe", "Plays the oboe.")])
    await bring([chatgpt("figs", "How?", "So.")], to=replace(caller, scope="garden"))
    await settings.change_settings(context, caller, {"infer": False})
    before = json.loads(await exported(context, caller))
    moved = replace(caller, owner=Owner("default", caller.owner.user + "-moved"))
    report = await bring(json.dumps(before, sort_keys=sort_keys).encode("utf-16"), to=moved)
    assert report.lines() == ["Imported from Memstrata: 2 conversations, 4 messages, 1 fact.", "Guesses are now off."]
    assert json.loads(await exported(context, moved)) == before | {"user": moved.owner.user}


async def test_our_own_export_may_hold_facts_alone(context, caller, bring):
    await saving.add_fact(context, caller, "I play the oboe.")
    moved = replace(caller, owner=Owner("default", caller.owner.user + "-moved"))
    assert (await bring(await exported(context, caller), to=moved)).facts == 1


async def test_an_export_of_a_later_release_is_refused_before_anything_comes_in(context, caller, bring):
    conversation = {"id": "a", "created_at": "2024-01-01T00:00:00Z", "messages": [{"role": "user", "content": "Hi"}]}
    with pytest.raises(Invalid, match=r"export\.json: .*Upgrade"):
        await bring({"conversations": [conversation], "format": "memstrata", "version": 99})
    assert await stored_texts(context, caller) == {}
