import random
import struct

import pytest

from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Owner
from prompt_layers.search import entries, local, passages
from prompt_layers.search.reading import Reader
from prompt_layers.search.service import SearchService
from tests.support.chat import TOOL_CALL, TOOL_RESULT
from tests.support.recall import Searcher

WORDS = ["amber", "birch", "cedar", "dune", "ember", "fjord", "grove", "heath"]


@pytest.fixture
def built(monkeypatch):
    """The number of turns in each build."""
    sizes, build = [], local.build

    def counted(blocks):
        sizes.append(sum(len(each.entries) for each in blocks))
        return build(blocks)

    monkeypatch.setattr(local, "build", counted)
    return sizes


@pytest.mark.parametrize("seed", range(2))
async def test_a_cache_that_followed_every_change_answers_like_a_fresh_one(make_recall, caller, monkeypatch, seed):
    monkeypatch.setattr(local, "BLOCK_TURNS", 2)
    chance, chats = random.Random(seed), {}
    warm, cold = Searcher(await make_recall(), caller), Searcher(await make_recall(), caller)
    for step in range(40):
        action = chance.choice(["start", "add", "add", "add", "edit", "index", "delete", "forget"])
        name = chance.choice(sorted(chats)) if chats and action != "start" else f"chat{step}"
        if action == "index":
            await cold.index()
        elif action == "delete" and name in chats:
            await deleting.delete_conversation(cold.context, caller, name)
            del chats[name]
        elif action == "forget" and len(chats.get(name, ())) > 4:
            await deleting.forget(cold.context, caller, chats.pop(name)[2].split()[-1])
        else:
            kept = chats.get(name, [])[: -2 if action == "edit" else None]
            chats[name] = kept + [f"{' '.join(chance.sample(WORDS, 2))} mark{step}x{at}" for at in range(4)]
            await cold.talked(*chats[name], id=name, indexed=chance.random() < 0.5)
        fresh, query = Searcher(SearchService(cold.context), caller), " ".join(chance.sample(WORDS, 2))
        fresh.recall.embedder = cold.recall.embedder
        answers = [await each.hits(query, limit=1000) for each in (warm, fresh)]
        scores = [{(hit.conversation_id, hit.text): hit.score for hit in hits} for hits in answers]
        assert scores[0] == pytest.approx(scores[1], abs=0.001)


async def test_a_new_message_costs_one_block_of_one_conversation(make_recall, caller, built):
    user = Searcher(await make_recall(embedder="none"), caller)
    texts = [f"line {at}" for at in range(2 * (3 * local.BLOCK_TURNS + 5))]
    await user.talked(*texts, id="long")
    await user.talked("Something else.")
    await user.found("line")
    await user.found("line")
    await user.talked(*texts, "A walrus.", id="long")
    assert await user.found("walrus", limit=1) == ["A walrus."]
    assert built == [3 * local.BLOCK_TURNS + 6, 6]


async def test_the_cache_gives_up_the_user_who_searched_longest_ago(make_recall, caller, built):
    recall = await make_recall(embedder="none", search_cache_mb=1)
    users = [Searcher(recall, caller).having(owner=Owner("default", caller.owner.user + name)) for name in "abc"]
    for user in users:
        await user.talked(*["word " + " ".join(f"w{at}" for at in range(part, 48_000, 4)) for part in range(4)])
    for at in (0, 1, 0, 2, 0):
        assert await users[at].found("word")
    assert len(built) == 3
    assert await users[1].found("word")
    assert len(built) == 4


async def test_a_cold_index_reads_only_the_text_that_no_worker_has_indexed(user, make_recall, monkeypatch):
    await user.talked("My parrot talks.", "What does it say?")
    await user.talked("Boil the rice.", indexed=False)
    read, entry = [], Reader.entry
    monkeypatch.setattr(Reader, "entry", lambda self, said: read.append(said[0].text) or entry(self, said))
    cold = Searcher(await make_recall(), user.caller)
    assert (await cold.found("parrot"))[0] == "My parrot talks."
    assert read == ["Boil the rice."]


async def test_a_later_round_of_an_indexed_turn_is_found(user):
    await user.say("Check the logs.", reply="Looking.", finished=False, conversation_id="agent")
    await user.index()
    assert await user.found("logs")
    await user.say(
        "Check the logs.", TOOL_CALL, TOOL_RESULT, reply="A walrus!", finished=False, conversation_id="agent"
    )
    assert "A walrus!" in await user.found("walrus")


async def test_an_entry_holds_no_text_and_one_vector_for_a_long_reply(user):
    conversation = await user.talked("My parrot Zephyrine talks.", "Parrots copy what they hear. " * 100)
    [value] = await user.store.vectors(conversation.ref)
    assert b"arrot" not in value and b"ephyrine" not in value
    assert len(entries.unpack(value).vector_rows()) == 2


async def test_entries_of_the_earlier_format_are_passed_over_and_made_again(user):
    conversation = await user.talked("My parrot talks.", indexed=False)
    old = struct.pack("<IH", passages.fingerprint(["My parrot talks."]), 384) + b"\x7f" * 384
    change = user.store.change(await user.store.account())
    change.put_vectors(conversation, 0, [old], "multilingual")
    await change.commit()
    assert await user.found("parrot") == ["My parrot talks."]
    assert await user.found("pet bird") == []
    await user.index()
    assert await user.found("pet bird") == ["My parrot talks."]


async def test_a_new_message_is_found_after_the_clock_was_set_back(user, clock):
    await user.talked("My parrot talks.", indexed=False)
    assert await user.found("parrot")
    clock.advance(days=-0.1)
    await user.talked("Boil the rice.", indexed=False)
    assert "Boil the rice." in await user.found("rice")
