"""What an earlier release stored can still be used, and what a later one stored is left alone."""

from pathlib import Path

import pytest

from prompt_layers.caller import Caller
from prompt_layers.operations import insights
from prompt_layers.operations.account import keys, settings
from prompt_layers.operations.conversations.search import search
from prompt_layers.records import Owner
from prompt_layers.search.service import SearchService
from prompt_layers.store.connection import FORMAT
from prompt_layers.store.keys import STORE
from tests.faults.formats import dump
from tests.faults.formats.make import BAKING, DELETED, RUNNING, embeddings
from tests.faults.traffic import status, wait_for_memory
from tests.support.chat import Person
from tests.support.product import Product, wait_for
from tests.support.recall import Searcher
from tests.support.servers import redis_server

DUMPS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, FORMAT + 1))
def file(request):
    return DUMPS / f"{request.param}.jsonl"


@pytest.fixture
async def ann(file, make_context, clock, upstream, tmp_path):
    upstream.pages["/v1/embeddings"] = embeddings
    with redis_server(tmp_path / "old") as server:
        clock.now = dump.load(server.client, file)
        context = await make_context(redis_url=server.url, embedder="toy", embedder_url=upstream.url)
        yield Person(context, Caller(Owner("default", "ann")))


async def test_an_old_stores_facts_keep_their_source_status_and_scope(ann):
    found = {(each.text, each.source, each.status(ann.context.clock()), each.scope) for each in await ann.store.facts()}
    assert found - {("I keep bees.", "user", "retired", "")} == {
        ("I prefer green tea.", "inferred", "active", ""),
        ("My team ships on Tuesdays.", "user", "active", "work"),
        ("I live in Lyon.", "user", "superseded", ""),
        ("I live in Porto.", "user", "active", ""),
        ("I am staying at the Hotel Aurora.", "user", "expired", ""),
        ("Always answer in metric units.", "user", "active", ""),
        ("Has the gold plan.", "system", "active", ""),
        ("My cat is called Juniper.", "user", "active", ""),
    }
    memory = (await ann.having(scope="work").prompt()).memory
    assert all(each in memory for each in ("Tuesdays", "Porto", "gold plan", "<user_insights>", "kettle"))
    assert "Lyon" not in memory and "Tuesdays" not in (await ann.prompt()).memory


async def test_an_old_stores_conversations_are_whole_and_go_on(ann):
    before = await ann.transcripts()
    assert all(each in before for each in (RUNNING, *([question, "It depends."] for question in BAKING)))
    await ann.say(*RUNNING, "And in the sun?", conversation_id="running")
    assert [*RUNNING, "And in the sun?", "Noted."] in await ann.transcripts()
    assert len(await ann.transcripts()) == len(before) and "Какая роза" in await ann.export()


async def test_an_old_stores_insight_is_used_and_its_index_is_made_again(ann):
    (insight,) = (await insights.list_insights(ann.context, ann.caller)).items
    assert "sourdough" in insight.text.lower() and len(insight.sources) == len(BAKING)
    recall = SearchService(ann.context)
    recall.embedder.load()
    assert await search(recall, ann.caller, "sourdough")
    await Searcher(recall, ann.caller).index()
    hits = await search(recall, ann.caller, "bread", limit=3)
    await recall.close()
    assert len(hits) == 3 and all(hit.conversation_id.startswith("baking") for hit in hits)


async def test_what_was_deleted_from_an_old_store_stays_deleted(ann):
    history = (*DELETED, "Quillon the axolotl sleeps a lot.", "Does he?", "And newts?")
    await ann.say(*history, reply="Like Quillon, newts sleep. Mostly by day.")
    held = await ann.raw()
    assert "newts" in held and "walruses" not in held and "Quillon" not in held


async def test_a_store_that_was_opened_keeps_out_earlier_releases(ann):
    async with ann.context.store.session() as redis:
        assert await redis.hget(STORE, "format") == str(FORMAT).encode()


async def test_an_old_stores_key_and_settings_hold(ann, file):
    key = await keys.KeyChecker(ann.context).check(keys.hashed(file.with_suffix(".key").read_text().strip()))
    bo = Person(ann.context, Caller(Owner(key.app, key.user)))
    assert await bo.facts() == ["I take size 44 in shoes."] and ann.context.store.had_keys
    assert not (await settings.get_settings(bo.context, bo.caller)).infer


def test_the_worker_and_the_commands_refuse_a_newer_store_and_write_nothing(tmp_path):
    with redis_server(tmp_path) as server, Product(tmp_path, redis_url=server.url) as product:
        server.client.hset(STORE, mapping={"format": FORMAT + 1, "secret": "s"})
        commands = [["worker"], ["insights"], ["facts", "add", "I row."], ["keys", "create", "--app", "shop"]]
        running = [product.spawn(*each) for each in commands]
        assert [each.wait(120) for each in running] == [1] * len(commands)
        lines = product.log.splitlines()
        assert len(lines) == len(commands) and all(f"format {FORMAT + 1}" in each for each in lines)
        assert server.client.keys() == [STORE.encode()]


def test_a_running_proxy_leaves_a_store_alone_that_is_upgraded_under_it(product, server, user):
    server.client.hset(STORE, "format", FORMAT + 1)
    try:
        wait_for(lambda: status(user.having(mode="read")) == "degraded")
        assert user.request("GET", "/v1/memory/facts").json()["error"]["code"] == "newer_store_format"
        assert product.http.get("/health").json()["parts"]["store"] == "newer format"
    finally:
        server.client.hset(STORE, "format", FORMAT)
    wait_for_memory(user)
