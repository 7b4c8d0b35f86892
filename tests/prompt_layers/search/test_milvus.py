"""What is particular to Milvus. test_search.py holds what it shares with the default index."""

import asyncio

import pytest

from prompt_layers.errors import BadConfig, Stale
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.search import entries, milvus_client
from prompt_layers.search.milvus_client import IndexUnavailable, MilvusServer
from tests.support.product import free_port
from tests.support.recall import Searcher


@pytest.fixture
async def user(make_recall, caller, milvus_uri):
    return Searcher(await make_recall(milvus_uri=milvus_uri), caller)


@pytest.fixture
async def cut_off(make_recall, caller, monkeypatch):
    """The same user, in a process whose Milvus does not answer."""
    monkeypatch.setattr(milvus_client, "_CONNECT_SECONDS", 0.1)
    return Searcher(await make_recall(milvus_uri=f"http://127.0.0.1:{free_port()}"), caller)


async def rows_of(user):
    server, where = MilvusServer(user.context.config), f'owner == "{user.store.keys.uid}"'
    return [row for name in await server.collections("") for row in await server.rows(name, where, ["turn", "terms"])]


async def test_vectors_leave_redis_and_text_stays_out_of_milvus(user):
    conversation = await user.talked("My parrot is called Zephyrine.", "A fine name.")
    rows = await rows_of(user)
    assert len(rows) == 2 and "parrot" not in repr(rows)
    assert [entries.unpack(each).vectors for each in await user.store.vectors(conversation.ref)] == [b""]


async def test_a_deletion_has_reached_milvus_when_it_returns(user):
    await user.recall.start()
    await user.talked("My parrot is called Zephyrine.", "A fine name.", "How do I boil rice?", "In water.")
    await deleting.forget(user.context, user.caller, "Zephyrine")
    assert [row["turn"] for row in await rows_of(user)] == [1, 1]
    await erasing.erase(user.context, user.caller)
    assert await rows_of(user) == []


async def test_an_erasure_while_milvus_is_down_is_made_up_for(user, cut_off):
    await user.talked("My parrot is called Zephyrine.")
    await cut_off.recall.start()
    await erasing.erase(cut_off.context, cut_off.caller)
    assert await rows_of(user) and await user.found("parrot") == []
    await user.recall.start()
    async with asyncio.timeout(30):
        while await rows_of(user):
            await asyncio.sleep(0.05)


async def test_a_deletion_during_indexing_leaves_no_row(user, monkeypatch):
    conversation = await user.talked("My parrot is called Zephyrine.", indexed=False)
    upsert = MilvusServer.upsert

    async def late(*arguments):
        await deleting.delete_conversation(user.context, user.caller, conversation.id)
        await user.recall.purge(user.caller.owner)
        await upsert(*arguments)

    monkeypatch.setattr(MilvusServer, "upsert", late)
    with pytest.raises(Stale):
        await user.index(conversation.ref)
    assert await rows_of(user) == []


async def test_without_milvus_search_goes_on_by_keyword_and_says_so(user, cut_off):
    await user.talked("My parrot is called Zephyrine.")
    assert await cut_off.found("parrots") == ["My parrot is called Zephyrine."]
    assert cut_off.recall.state() == "keyword only: Milvus is unavailable"
    with pytest.raises(IndexUnavailable):
        await cut_off.talked("And a cat.")


async def test_a_history_that_is_not_in_milvus_yet_is_searched_all_the_same(user):
    await user.talked(*(f"line {at}" for at in range(1_100)), "A walrus.", indexed=False)
    assert await user.found("walrus", limit=1) == ["A walrus."]


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"milvus_uri": "./milvus.db"}, "milvus-lite server"),
        ({"milvus_uri": "http://127.0.0.1:1", "embedder": "none"}, "needs an embedder"),
    ],
)
async def test_settings_that_cannot_work_are_refused(make_recall, settings, hint):
    with pytest.raises(BadConfig, match=hint):
        await make_recall(**settings)
