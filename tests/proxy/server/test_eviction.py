import os
import signal

import pytest

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from proxy.server.eviction import refuse_eviction
from tests.support.processes import descendants
from tests.support.product import Product, free_port, wait_for
from tests.support.servers import redis_cluster, redis_server

EVICTING = ("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")


def let_evict(server):
    server.client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-random", "volatile-lru", "volatile-ttl"])
async def test_a_policy_that_evicts_is_refused_once_there_is_a_limit(server, policy):
    server.client.config_set("maxmemory-policy", policy)
    await refuse_eviction(Config(redis_url=server.url))
    server.client.config_set("maxmemory", "1gb")
    with pytest.raises(BadConfig, match=f"{policy}.*noeviction"):
        await refuse_eviction(Config(redis_url=server.url))


async def test_a_limit_without_eviction_and_an_evicting_queue_are_accepted(server, tmp_path):
    server.client.config_set("maxmemory", "1gb")
    with redis_server(tmp_path / "queue", *EVICTING) as queue:
        await refuse_eviction(Config(redis_url=server.url, queue_redis_url=queue.url))


async def test_a_redis_that_is_down_is_accepted():
    await refuse_eviction(Config(redis_url=f"redis://127.0.0.1:{free_port()}"))


async def test_each_node_of_a_cluster_is_checked(tmp_path):
    with redis_cluster(tmp_path) as cluster:
        for node in cluster.nodes:
            let_evict(node)
            with pytest.raises(BadConfig, match=f":{node.port} may evict"):
                await refuse_eviction(Config(redis_url=cluster.url))
            node.client.config_set("maxmemory", 0)
        await refuse_eviction(Config(redis_url=cluster.url))


@pytest.mark.parametrize(
    "denial", [("--rename-command", "INFO", ""), ("--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info")]
)
async def test_a_redis_that_denies_info_is_accepted_and_works(tmp_path, make_context, denial):
    with redis_server(tmp_path, *EVICTING, *denial) as server:
        await refuse_eviction(Config(redis_url=server.url))
        context = await make_context(redis_url=server.url)
        assert await context.store.uids() == []


def test_a_redis_user_without_info_gets_memory_and_workers(tmp_path, scripted):
    limited = ("--user", "limited", "on", ">made-up", "~*", "&*", "+@all", "-@dangerous")
    with redis_server(tmp_path, *limited) as server:
        url = server.url.replace("redis://", "redis://limited:made-up@")
        assert url != server.url
        with Product(tmp_path, redis_url=url, upstream_url=scripted.url) as product:
            user = product.start().user()
            user.chat("Remember that I keep bees.")
            user.chat("I live in Porto.")
            wait_for(lambda: len(user.memory("GET", "/facts")["data"]) == 2)
            assert user.chat("Hi").headers["x-memory-status"] == "on"
    assert b"I keep bees" in scripted.last.raw and b"Porto" in scripted.last.raw


def test_serve_refuses_to_start_with_one_line(server, tmp_path):
    let_evict(server)
    with Product(tmp_path, redis_url=server.url) as product:
        done = product.run("serve")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "noeviction" in line


def test_a_redis_that_starts_to_evict_later_is_logged_and_a_dead_proxy_is_still_replaced(server, tmp_path):
    with Product(tmp_path, redis_url=server.url) as product:
        [proxy] = descendants(product.start("--no-worker").process.pid)
        let_evict(server)
        os.kill(proxy, signal.SIGKILL)
        wait_for(lambda: "may evict" in product.log)
        assert product.user().memory("GET", "/facts")["data"] == []
