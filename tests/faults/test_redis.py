"""An outside Redis fails in each of its ways under a running proxy and worker."""

import contextlib
import signal

import pytest
import redis

from prompt_layers.errors import StoreUnavailable
from prompt_layers.operations.account import keys
from tests.faults.conftest import ADMIN
from tests.faults.traffic import Traffic, status, wait_for_memory
from tests.support.chat import Person
from tests.support.chatting import transcripts
from tests.support.product import free_port, wait_for
from tests.support.servers import redis_server


@contextlib.contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def killed(server):
    server.kill()
    try:
        yield
    finally:
        server.start()


@contextlib.contextmanager
def loading(server):
    """As after a restart with much data: it takes connections, and refuses all commands but a few."""
    server.client.rpush("ballast", "x")
    for _ in range(50):
        server.client.eval("for _ = 1, 1000 do redis.call('LSET', 'ballast', 0, 'x') end", 0)
    server.kill()
    server.launch("--key-load-delay", "1000")

    def is_loading():
        with contextlib.suppress(redis.ConnectionError):
            return server.client.info("persistence")["loading"]

    try:
        wait_for(is_loading)
        yield
    finally:
        server.kill()
        server.start()


@contextlib.contextmanager
def full(server):
    server.client.config_set("maxmemory", 1)
    try:
        yield
    finally:
        server.client.config_set("maxmemory", 0)


@contextlib.contextmanager
def read_only(server):
    server.client.replicaof("127.0.0.1", free_port())
    try:
        yield
    finally:
        server.client.replicaof("NO", "ONE")


def worker_is_back(user):
    user.chat("I prefer green tea. Which kettle holds its heat?")
    wait_for(lambda: "green tea" in str(user.memory("GET", "/facts")), 120)


def test_chat_goes_on_through_outages_and_every_turn_is_stored_once(product, server, user):
    with Traffic([product], ADMIN) as traffic:
        for outage in (frozen, killed, loading):
            with outage(server):
                traffic.wait_until("degraded")
                assert product.http.get("/health").json()["parts"]["store"] == "down"
            traffic.wait_until("on")
    worker_is_back(user)


async def test_a_key_in_use_outlives_an_outage_and_an_unseen_one_waits(product, server, user, make_context):
    context = await make_context(redis_url=server.url)
    made = [await keys.create_key(context, user=user.name, app=None, scope=None) for _ in range(2)]
    known, unseen = (product.user(user.name, key=secret) for secret, _ in made)
    assert status(known) == "on"
    with killed(server):
        bare = known.chat("Hello").headers
        assert bare["x-memory-status"] == "degraded"
        wait_for(lambda: bare["x-memory-request"] in product.log)
        refused = unseen.chat("Hello")
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        assert known.request("GET", "/v1/memory/facts").json()["error"]["code"] == "store_unavailable"
        assert product.user(key="wrong").chat("Hello").status_code == 401
    wait_for_memory(known)
    assert status(unseen) == "on"


@pytest.mark.parametrize(("fault", "cause"), [(full, "maxmemory"), (read_only, "read only")])
def test_a_redis_that_takes_no_writes_still_gives_memory_and_says_what_was_not_saved(
    server, user, upstream, fault, cause
):
    user.chat("About bees")
    with fault(server):
        assert status(user, "About bees", "Noted.", "Remember that I juggle.") == "on"
        first, *_, latest = upstream.last.body["messages"]
        assert "Juniper" in first["content"] and "NOT saved" in latest["content"]
        refused = user.request("POST", "/v1/memory/facts", {"text": "I row."})
        assert refused.status_code == 503 and cause in refused.json()["error"]["message"]
        assert user.memory("POST", "/search", {"query": "bees"})["data"]
        assert "Juniper" in str(user.memory("GET", "/export"))
    history = ["About bees", "Noted.", "Remember that I juggle.", "Noted.", "And wasps?"]
    user.chat(*history)
    assert transcripts(user) == [[*history, "Noted."]]
    worker_is_back(user)


def test_everything_can_be_deleted_from_a_full_redis(server, user):
    user.chat("Remember that my axolotl is called Wanda.")
    user.chat("About walruses")
    doomed = user.chat("About bees").headers["x-memory-conversation"]
    cat = user.memory("GET", "/facts")["data"][0]["id"]
    with full(server):
        user.memory("DELETE", f"/facts/{cat}")
        user.memory("DELETE", f"/conversations/{doomed}")
        user.chat("Forget that my axolotl is called Wanda.")
        assert transcripts(user) == [["About walruses", "Noted."], ["[removed]", "Noted."]]
        assert not user.memory("GET", "/facts")["data"]
        user.memory("DELETE")
        assert not transcripts(user)


async def test_writes_follow_the_address_to_a_new_master(make_context, caller, tmp_path):
    """After a failover the old master stays up as a replica, and keeps the connections that it had."""
    address = tmp_path / "address"
    address.symlink_to(tmp_path / "old" / "socket")
    with (
        redis_server(tmp_path / "old", "--unixsocket", "socket") as old,
        redis_server(tmp_path / "new", "--unixsocket", "socket"),
    ):
        person = Person(await make_context(redis_url=f"unix://{address}"), caller)
        address.unlink()
        address.symlink_to(tmp_path / "new" / "socket")
        with read_only(old):
            with pytest.raises(StoreUnavailable, match="read only"):
                await person.add("I row.")
            await person.add("I row.")
        assert await person.facts() == ["I row."]
