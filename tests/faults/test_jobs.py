"""Work that can never succeed must hold up no other."""

from aiohttp import web

from prompt_layers.records import Owner
from prompt_layers.store.keys import UserKeys, conversation_ref, uid_of
from tests.faults.conftest import ADMIN
from tests.faults.formats.make import embeddings
from tests.faults.traffic import status
from tests.support.product import wait_for
from tests.support.workers import Desk


def test_a_conversation_that_no_job_can_read_holds_up_nothing_else(product, server, upstream):
    user, logged = product.user(key=ADMIN), len(product.log)
    turns = UserKeys(uid_of(Owner("default", user.name))).turns(conversation_ref("", "damaged"))
    server.client.rpush(turns, "no turn about walruses")
    user.having(conversation="damaged").chat("Hello")
    assert status(user, "I prefer green tea. Which kettle holds its heat?") == "on"
    wait_for(lambda: "green tea" in str(user.memory("GET", "/facts")) and "set aside" in product.log[logged:])
    assert "walruses" not in product.log
    server.client.lpop(turns)
    user.memory("DELETE")


async def test_a_text_that_is_too_long_for_the_embeddings_server_is_indexed_by_its_start(
    make_context, caller, upstream
):
    def strict(received):
        return web.Response(status=413) if max(map(len, received.body["input"])) > 100 else embeddings(received)

    upstream.pages["/v1/embeddings"] = strict
    desk = Desk(await make_context(embedder="toy", embedder_url=upstream.url), caller)
    stored = [await desk.store("About sourdough. " * 20, "Go on."), await desk.store("About bees.")]
    await desk.work()
    assert [await desk.user.vector_count(each.ref) for each in stored] == [1, 1]
