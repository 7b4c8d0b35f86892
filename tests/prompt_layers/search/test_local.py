import random

import pytest

from prompt_layers.operations.forgetting import deleting
from prompt_layers.records import Owner
from prompt_layers.search import local
from prompt_layers.search.service import SearchService
from tests.support.recall import Searcher

WORDS = ["amber", "birch", "cedar", "dune", "ember", "fjord", "grove", "heath"]


@pytest.fixture
def built(monkeypatch):
    """The number of turns in each build."""
    sizes, build = [], local.build

    def counted(turn_ranges, reader):
        sizes.append(sum(len(each.turns) for each in turn_ranges))
        return build(turn_ranges, reader)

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
        await user.talked("word " * 10_000, "word " * 19_000, "word " * 19_000)
    for at in (0, 1, 0, 2, 0):
        assert await users[at].found("word")
    assert len(built) == 3
    assert await users[1].found("word")
    assert len(built) == 4


async def test_a_short_message_takes_at_most_390_bytes_of_vector(user):
    conversation = await user.talked("word " * 60)
    assert [len(each) for each in await user.store.vectors(conversation.ref)] == [390]
