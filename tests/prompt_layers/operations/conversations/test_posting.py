"""Posting adds what is missing. It drops nothing without saying so, and brings back nothing that was deleted."""

import pytest

from prompt_layers.operations.conversations.histories import DELETED, FORGOTTEN, OUTDATED
from prompt_layers.operations.conversations.posting import TOO_LONG, Posted, PostedMessage, put_conversation
from prompt_layers.operations.forgetting import deleting
from prompt_layers.store.change import MOST_TURNS, Change
from tests.support.chat import items

PARROT = "My parrot is called Quillon. Why is the sky blue?"


async def post_dated(person, *messages):
    """Each message is a text with its time."""
    roles = items(*(text for text, _ in messages))
    posted = [PostedMessage(item.role, item.text, None, at) for item, (_, at) in zip(roles, messages, strict=True)]
    return await put_conversation(person.context, person.caller, Posted(posted, "c"))


@pytest.mark.parametrize(
    ("stored", "posted", "result"),
    [
        ("a A", "a", "a A"),
        ("a", "a A", "a A"),
        ("a A", "a Aa", "a Aa"),
        ("a A", "a A b B", "a A b B"),
        ("a A b B", "a A", "a A b B"),
        ("a A", "x X", "a A x X"),
        ("a A", "a X", "a A a X"),
        ("a A b B c C", "a A x X", "a A b B c C x X"),
        ("a A b B c C", "a A b X c C", "a A b B c C b X"),
        ("a A b B c C", "b B c C d D", "a A b B c C d D"),
        ("a A b B", "b B c C", "a A b B c C"),
        ("a A b B", "x X a A b B", "a A b B x X"),
        ("a A", "a A a A", "a A a A"),
        ("a A k K b B", "x X k K", "a A k K b B x X k K"),
        ("a A k K b B", "k K x X", "a A k K b B k K x X"),
    ],
)
async def test_undated_messages_are_added_once_and_replace_none(person, stored, posted, result):
    await person.post(*stored.split(), id="c")
    assert (await person.post(*posted.split(), id="c")).added == len(result.split()) - len(stored.split())
    assert (await person.post(*posted.split(), id="c")).status == "unchanged"
    assert await person.transcripts() == [result.split()]
    [conversation] = await person.store.all_conversations()
    ids = [message.id for turn in await person.store.turns(conversation.ref) for message in turn.messages]
    assert len(set(ids)) == len(ids)


async def test_a_newer_reply_replaces_the_last_one_and_an_older_does_not(person):
    await post_dated(person, ("a", 1), ("first", 2))
    newer = await post_dated(person, ("a", 1), ("second", 3))
    older = await post_dated(person, ("a", 1), ("first", 2))
    assert (newer.added, newer.replaced, older.status, older.skipped) == (1, 1, "unchanged", {OUTDATED: 2})
    assert await person.transcripts() == [["a", "second"]]


async def test_an_older_branch_stays_out_and_a_newer_one_is_added(person):
    await post_dated(person, ("a", 1), ("A", 2), ("b", 10), ("B", 11))
    assert (await post_dated(person, ("a", 1), ("A", 2), ("old", 3), ("OLD", 4))).skipped == {OUTDATED: 2}
    await post_dated(person, ("a", 1), ("A", 2), ("new", 20), ("NEW", 21))
    assert await person.transcripts() == [["a", "A", "b", "B", "new", "NEW"]]


async def test_the_same_words_at_a_later_time_are_new(person):
    await post_dated(person, ("a", 1), ("A", 2), ("ok", 3), ("Good.", 4))
    assert (await post_dated(person, ("ok", 5), ("Good.", 6))).added == 2
    assert (await post_dated(person, ("ok", 5), ("Good.", 6))).added == 0


async def test_what_was_said_through_the_proxy_since_stays_beside_a_later_export(person):
    await post_dated(person, ("a", 1), ("A", 2))
    await person.say("a", "A", "here", conversation_id="c")
    stored = await post_dated(person, ("a", 1), ("A", 2), ("there", 3), ("T", 4))
    assert await person.transcripts() == [["a", "A", "here", "Noted.", "there", "T"]]
    assert stored.conversation.live_from is None


async def test_posting_the_old_text_neither_restores_a_sentence_nor_wipes_the_rest(person):
    await person.post(PARROT, "Light scatters.", id="c")
    await deleting.forget(person.context, person.caller, "Quillon")
    await person.post(PARROT, "Light scatters.", "And at dusk?", id="c")
    assert await person.transcripts() == [["[removed] Why is the sky blue?", "Light scatters.", "And at dusk?"]]


@pytest.mark.parametrize("created_at", [None, 1])
async def test_a_deleted_conversation_stays_deleted_though_another_shares_its_turns(person, created_at):
    for name in ("kept", "deleted"):
        await person.post("About bees", "They dance.", id=name, created_at=created_at)
    await deleting.delete_conversation(person.context, person.caller, "deleted")
    assert (await person.post("About bees", "They dance.", id="deleted", created_at=created_at)).status == "deleted"


async def test_the_id_of_a_deleted_conversation_takes_new_messages_only(person):
    await person.post("About bees", "They dance.", id="c")
    await deleting.delete_conversation(person.context, person.caller, "c")
    stored = await person.post("About bees", "They dance.", "About tides", id="c")
    assert stored.skipped == {DELETED: 2} and await person.transcripts() == [["About tides"]]


async def test_what_a_forget_in_the_history_takes_is_counted(person):
    stored = await person.post(PARROT, "Light scatters.", "Forget that my parrot is called Quillon.", "Done.")
    assert stored.skipped == {FORGOTTEN: 3} and "Quillon" not in await person.raw()


async def test_a_message_that_is_cut_to_the_limit_is_counted(person):
    assert (await person.post("word " * 20_001)).skipped == {TOO_LONG: 1}


@pytest.mark.parametrize(("turns", "words"), [(2 * MOST_TURNS + 1, 1), (30, 16_000)])
async def test_a_long_conversation_is_written_in_pieces(person, monkeypatch, turns, words):
    splice, pieces = Change.splice, []

    def noting(change, conversation, position, added, marks):
        pieces.append(len(added))
        return splice(change, conversation, position, added, marks)

    monkeypatch.setattr(Change, "splice", noting)
    await person.post(*(text for number in range(turns) for text in (f"Question {number}", "word " * words)))
    assert len(pieces) == 3 and sum(pieces) == turns and max(pieces) <= MOST_TURNS
