"""The worker purges an outside Redis that is started as compose.yaml starts it."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from prompt_layers.operations.forgetting.erasing import erase
from prompt_layers.store import purge
from tests.support.chat import Person
from tests.support.product import Product, files_holding, wait_for
from tests.support.servers import redis_server

SERVICES = yaml.safe_load((Path(__file__).parents[3] / "compose.yaml").read_text())["services"]
REDIS_FLAGS = SERVICES["redis"]["command"][1:]
PURGE_JOURNAL = SERVICES["worker"]["environment"]["MEMSTRATA_PURGE_JOURNAL"]


def add_and_forget(product):
    assert product.run("facts", "add", "I live in Porto", "--user", "ann").returncode == 0
    assert product.run("facts", "forget", "Porto", "--user", "ann").returncode == 0


def test_only_a_worker_that_is_asked_to_rewrites_the_journal(tmp_path):
    with redis_server(tmp_path / "redis", *REDIS_FLAGS) as server, Product(tmp_path, redis_url=server.url) as product:
        add_and_forget(product)
        assert product.run("worker", "--burst").returncode == 0
        assert files_holding(tmp_path / "redis", "Porto") and server.client.info()["aof_rewrites"] == 0

        product.configure(purge_journal=PURGE_JOURNAL)
        product.spawn("worker")
        wait_for(lambda: not files_holding(tmp_path / "redis", "Porto"))


@pytest.fixture
async def make_deletion(make_context, caller):
    async def make(server):
        """A store from which a fact about Porto has been deleted."""
        context = await make_context(redis_url=server.url)
        await Person(context, caller).add("I live in Porto")
        await erase(context, caller)
        return context.store

    return make


async def test_a_rewrite_that_began_before_the_deletion_does_not_count(tmp_path, make_context, caller):
    with redis_server(tmp_path / "redis", *REDIS_FLAGS) as server:
        context = await make_context(redis_url=server.url)
        await Person(context, caller).add("I live in Porto")
        server.client.config_set("rdb-key-save-delay", 100_000)
        server.client.bgrewriteaof()
        server.client.config_set("rdb-key-save-delay", 0)
        await erase(context, caller)
        assert await purge.purge(context.store) is None
        await purge.purge(context.store)
        assert server.client.info()["aof_rewrites"] == 2
        wait_for(lambda: not files_holding(tmp_path / "redis", "Porto"))


async def test_a_rewrite_that_does_not_fit_is_a_failure_until_one_does(small_disk, make_deletion, tmp_path):
    with redis_server(small_disk.path / "redis", *REDIS_FLAGS) as server:
        store = await make_deletion(server)
        server.client.set("ballast", bytes(10**6))
        small_disk.fill(leaving=500_000)
        assert "disk" in await purge.purge(store)
        doctor = Product(tmp_path, redis_url=server.url).run("doctor", "store")
        assert doctor.returncode == 1 and "still in Redis's files" in doctor.stdout

        small_disk.free()
        assert await purge.purge(store) is None and await purge.last_failure(store) is None
        wait_for(lambda: not files_holding(small_disk.path, "Porto"))


async def test_a_redis_at_its_memory_limit_is_purged_once(server, make_deletion):
    store = await make_deletion(server)
    server.client.config_set("maxmemory", 1)
    assert await purge.purge(store) is None
    assert not await purge.is_due(store)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--appendonly", "no"), "no journal"), (("--rename-command", "BGREWRITEAOF", ""), "refuses BGREWRITEAOF")],
)
async def test_a_redis_that_cannot_be_purged_says_why(tmp_path, make_deletion, flags, cause):
    with redis_server(tmp_path / "redis", *flags) as server:
        store = await make_deletion(server)
        assert cause in await purge.purge(store)
        assert cause in await purge.last_failure(store)


def test_the_compose_redis_removes_what_a_crashed_rewrite_left(tmp_path):
    (tmp_path / "appendonlydir").mkdir()
    for name in ("temp-rewriteaof-7.aof", "appendonlydir/temp-appendonly.aof.incr", "appendonlydir/journal"):
        (tmp_path / name).write_text("Porto")
    entrypoint = tmp_path / "docker-entrypoint.sh"
    entrypoint.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    entrypoint.chmod(0o755)
    service = SERVICES["redis"]
    command = [word.replace("$$", "$") for word in service["entrypoint"] + service["command"]]
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    passed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert passed.splitlines() == service["command"]
    assert files_holding(tmp_path, "Porto") == [tmp_path / "appendonlydir/journal"]
