"""Several proxies and workers on a three-node cluster, each of them broken in mid-work."""

import os
import signal
import time

import pytest

from tests.faults.conftest import ADMIN
from tests.faults.traffic import Traffic
from tests.support.chatting import transcripts
from tests.support.processes import descendants
from tests.support.product import Product, wait_for
from tests.support.servers import redis_cluster, redis_server
from tests.support.upstream import Say

pytestmark = pytest.mark.slow


class Fleet:
    def __init__(self, cluster, queues, first, second):
        self.cluster, self.queues, self.products = cluster, queues, [first, second]

    def children(self, role):
        found = [descendants(each.process.pid) for each in self.products]
        return [pid for each in found for pid, line in each.items() if line.endswith(f"memstrata {role}")]

    def wait_for_facts(self, users, text):
        """Within the two minutes that are promised."""
        wait_for(lambda: all(text in each.request("GET", "/v1/memory/facts").text for each in users), 120)
        assert all(
            str([fact["text"] for fact in each.memory("GET", "/facts")["data"]]).count(text) == 1 for each in users
        )


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, scripted):
    folder = tmp_path_factory.mktemp
    with redis_cluster(folder("cluster"), "--appendfsync", "no") as cluster, redis_server(folder("queues")) as queues:
        settings = {"queue_redis_url": queues.url, "upstream_url": scripted.url, "api_key": ADMIN}
        with (
            Product(folder("first"), redis_url=cluster.nodes[0].url, **settings) as first,
            Product(folder("second"), redis_url=cluster.nodes[1].url, **settings) as second,
        ):
            yield Fleet(cluster, queues, first.start("--processes", "2"), second.start())
            errors = [line for line in (first.log + second.log).splitlines() if '"level": "error"' in line]
            assert all("rq.worker" in line for line in errors), "only RQ may complain, of the job that it lost"


def test_what_one_proxy_stores_or_deletes_holds_at_the_other(fleet, upstream):
    first, second = fleet.products
    key = first.run("keys", "create", "--user", "ann").stdout.strip()
    here, there = first.user("ann", key=key), second.user("ann", key=key)
    here.chat("Remember that my axolotl is called Wanda.")
    here.chat("I prefer green tea. Which kettle holds its heat?")
    assert there.memory("POST", "/refresh") == {"status": "done"}
    there.chat("Hello")
    assert all(word in upstream.last.body["messages"][0]["content"] for word in ("Wanda", "green tea", "ettle"))
    assert there.memory("POST", "/search", {"query": "axolotl"})["data"]

    signed_in = first.http.post("/sign-in", data={"key": key}, headers={"Origin": first.url})
    assert signed_in.status_code == 303 and "Wanda" in first.http.get("/memory").text
    assert "ann" in second.run("users", "list").stdout

    here.memory("POST", "/forget", {"text": "my axolotl Wanda"})
    assert not there.memory("POST", "/search", {"query": "axolotl"})["data"]
    there.chat("Hello", "Noted.", "Who is my pet?")
    assert "Wanda" not in upstream.last.raw.decode()
    there.memory("DELETE")
    assert not transcripts(here)


def test_turns_are_stored_once_though_proxies_and_nodes_die_under_them(fleet, upstream):
    upstream.play(Say("One, two, three.", pause=0.005))
    with Traffic(fleet.products, ADMIN) as traffic:
        os.kill(fleet.children("proxy")[0], signal.SIGKILL)
        traffic.wait_until("on")
        for node in fleet.cluster.nodes:
            node.kill()
        traffic.wait_until("degraded")
        for node in fleet.cluster.nodes:
            node.start()
        traffic.wait_until("on")


def test_turns_are_stored_once_though_proxies_freeze_under_them(fleet, upstream):
    upstream.play(Say("One, two, three.", pause=0.02))
    with Traffic(fleet.products, ADMIN) as traffic:
        proxies = fleet.children("proxy")
        try:
            for pid in proxies:
                os.kill(pid, signal.SIGSTOP)
            time.sleep(2)  # longer than chat waits for Redis
        finally:
            for pid in proxies:
                os.kill(pid, signal.SIGCONT)
        traffic.wait_until("on")


def test_work_is_done_once_though_a_worker_freezes_and_the_queues_are_lost(fleet, upstream):
    users = [fleet.products[0].user(key=ADMIN) for _ in range(20)]
    for user in users:
        user.chat("I prefer green tea. Which kettle holds its heat?")
    wait_for(lambda: any(user.memory("GET", "/facts")["data"] for user in users[:3]))
    stuck = fleet.children("worker")[0]
    os.kill(stuck, signal.SIGSTOP)
    try:
        fleet.queues.client.flushall()
        fleet.queues.kill()
        fleet.queues.start()
        fleet.wait_for_facts(users, "green tea")
    finally:
        os.kill(stuck, signal.SIGCONT)
    assert users[0].memory("POST", "/refresh") == {"status": "done"}
    fleet.wait_for_facts(users, "green tea")
