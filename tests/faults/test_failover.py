"""A cluster's master vanishes without a word, as in a power cut, and its replica takes over."""

import asyncio
import contextlib
import signal

import pytest

from prompt_layers.errors import StoreUnavailable
from tests.support.chat import Person
from tests.support.product import free_port, wait_for
from tests.support.servers import redis_cluster, redis_server

FLAGS = ("--cluster-node-timeout", "1000", "--repl-diskless-sync-delay", "0")


def master_of(cluster, key):
    slot = cluster.client.execute_command("CLUSTER", "KEYSLOT", key)
    return next(node for at, node in enumerate(cluster.nodes, 1) if slot < at * 16384 // 3)


@contextlib.contextmanager
def replica_of(master, cluster, folder):
    with redis_server(folder, *FLAGS, "--cluster-enabled", "yes", "--cluster-port", str(free_port())) as replica:
        ask, name = replica.client.execute_command, master.client.execute_command("CLUSTER", "MYID")
        for node in cluster.nodes:
            ask("CLUSTER", "MEET", "127.0.0.1", node.port, node.client.config_get("cluster-port")["cluster-port"])
        wait_for(lambda: name in ask("CLUSTER", "NODES"))
        ask("CLUSTER", "REPLICATE", name)
        wait_for(lambda: replica.client.info("replication").get("master_link_status") == "up")
        wait_for(lambda: all(b"slave" in node.client.execute_command("CLUSTER", "NODES") for node in cluster.nodes))
        yield replica


@pytest.mark.slow
async def test_memory_comes_back_from_the_replica(make_context, caller, tmp_path):
    with redis_cluster(tmp_path, *FLAGS) as cluster:
        person = Person(await make_context(redis_url=cluster.url), caller)
        await person.add("My cat is called Juniper.")
        master = master_of(cluster, person.store.keys.account)
        with replica_of(master, cluster, tmp_path / "replica") as replica:
            master.process.send_signal(signal.SIGSTOP)
            wait_for(lambda: replica.client.info("replication")["role"] == "master")
            async with asyncio.timeout(60):
                while True:
                    with contextlib.suppress(StoreUnavailable):
                        assert "Juniper" in (await person.prompt()).memory
                        break
                    await asyncio.sleep(0.1)
