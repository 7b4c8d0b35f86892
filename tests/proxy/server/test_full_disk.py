"""The embedded store, and a Redis of the operator's, on a real disk that fills."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
import redis

from prompt_layers.errors import StoreUnavailable
from proxy.server.embedded import lease as leases
from proxy.server.embedded import purge
from proxy.server.embedded.lease import lease
from tests.support import exports
from tests.support.processes import alive, descendants
from tests.support.product import COMMAND, Product, files_holding, wait_for
from tests.support.servers import bundled_server, redis_server

TOO_LITTLE_TO_REWRITE = 800_000
"""More than the store needs on the small disk to take writes, and less than its ballast."""


@pytest.fixture
def data_dir(small_disk):
    return small_disk.path / "data"


@pytest.fixture
def shell(shell, data_dir):
    """On the small disk, with no server running between commands."""
    os.environ["MEMSTRATA_DATA_DIR"] = str(data_dir)
    return shell


def add_ballast(data_dir):
    with lease(data_dir) as held:
        redis.Redis.from_url(held.url).set("ballast", bytes(10**6))


def store_health(product):
    return product.http.get("/health").json()["parts"]["store"]


def takes_writes(client):
    with contextlib.suppress(redis.ResponseError, redis.ConnectionError):
        return client.set("probe", 1)


@pytest.mark.parametrize("program", [leases.find_server(), str(bundled_server())], ids=["usual", "bundled"])
def test_a_write_before_the_keeper_sees_the_full_disk_outlives_a_kill(small_disk, data_dir, program, monkeypatch):
    monkeypatch.setattr(leases, "find_server", lambda: program)
    with lease(data_dir) as held:
        client = redis.Redis.from_url(held.url, retry=None)
        wait_for(lambda: any(path.stat().st_blocks for path in data_dir.glob("store/*/*.incr.aof")))
        pid = client.info("server")["process_id"]
        [keeper] = [each for each in descendants(os.getpid()) if pid in descendants(each)]
        os.kill(keeper, signal.SIGSTOP)
        try:
            small_disk.fill()
            acknowledged = client.rpush("pages", bytes(20_000))
        finally:
            os.kill(keeper, signal.SIGCONT)
        wait_for(lambda: not takes_writes(client))
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not alive(pid))
        with lease(data_dir):
            assert client.llen("pages") == acknowledged
            assert not takes_writes(client)
            small_disk.free()
            wait_for(lambda: takes_writes(client))


def test_a_store_that_fills_its_own_disk_stops_before_an_append_fails(small_disk, data_dir):
    with lease(data_dir) as held:
        client = redis.Redis.from_url(held.url, retry=None)
        small_disk.fill(leaving=1_000_000)

        def refuses():
            try:
                client.rpush("pages", bytes(30_000))
            except redis.ResponseError:
                return True

        wait_for(refuses)
        assert client.info("persistence")["aof_last_write_status"] == "ok"
        acknowledged = client.llen("pages")
    with lease(data_dir) as held:
        assert redis.Redis.from_url(held.url).llen("pages") == acknowledged


def test_serve_names_a_full_disk_keeps_chatting_and_recovers(small_disk, data_dir, tmp_path, upstream):
    with Product(tmp_path, data_dir=data_dir, upstream_url=upstream.url, api_key="admin") as product:
        user = product.start().user(key="admin")
        user.memory("POST", "/facts", {"text": "My cat is called Juniper."})
        small_disk.fill()
        wait_for(lambda: store_health(product) == "disk full")
        health = product.http.get("/health")
        assert health.json()["status"] == "degraded" and "/" not in health.text
        assert "memstrata_store_disk_full 1" in user.request("GET", "/metrics").text
        wait_for(lambda: f"The disk of {data_dir}/store is full" in product.log)

        refused = user.request("POST", "/v1/memory/facts", {"text": "I row."})
        assert refused.status_code == 503 and "disk is full" in refused.text
        assert user.chat("Remember that I juggle.").status_code == 200
        first, *_, latest = upstream.last.body["messages"]
        assert "Juniper" in first["content"] and "NOT saved" in latest["content"]

        small_disk.free()
        wait_for(lambda: product.http.get("/health").json()["status"] == "ok")
        user.chat("I prefer green tea. Which kettle holds its heat?")
        wait_for(lambda: "green tea" in str(user.memory("GET", "/facts")))
        wait_for(lambda: "has room again" in product.log)


def test_serve_starts_on_a_full_disk_that_also_holds_its_output(small_disk, data_dir, tmp_path, shell):
    shell.out("facts", "add", "I live in Porto", "--user", "ann")
    with Product(tmp_path, data_dir=data_dir) as product, (small_disk.path / "serve.log").open("wb") as log:
        small_disk.fill()
        with subprocess.Popen([COMMAND, "serve", "--no-worker"], env=product.env, stdout=log, stderr=log) as serve:
            try:

                def health():
                    assert serve.poll() is None
                    with contextlib.suppress(httpx.TransportError):
                        return store_health(product)

                assert wait_for(health) == "disk full"
                small_disk.free()
                wait_for(lambda: health() == "ok")
                assert "Porto" in str(product.user("ann").memory("GET", "/facts"))
            finally:
                serve.terminate()


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_several_proxies_keep_their_metrics_off_the_disk(tmp_path):
    with Product(tmp_path) as product:
        product.env.pop("TMPDIR", None)
        serve = product.start("--no-worker", "--processes", "2").process
        mapped = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in descendants(serve.pid))
        product.stop()
    assert "/dev/shm/memstrata-" in mapped


def test_a_new_store_on_a_full_disk_names_it_and_starts_once_there_is_room(small_disk, data_dir):
    small_disk.fill()
    with pytest.raises(StoreUnavailable, match=r"disk of .* is full"), lease(data_dir):
        pass
    small_disk.free()
    with lease(data_dir) as held:
        assert takes_writes(redis.Redis.from_url(held.url))


def test_commands_read_and_back_up_a_store_whose_disk_is_full(small_disk, data_dir, shell, tmp_path):
    talk = [f"Message {number} on figs" for number in range(200)]
    shell.out("import", exports.write(tmp_path / "chats.json", [exports.chatgpt("figs", *talk)]), "--user", "ann")
    shell.out("facts", "add", "I live in Porto", "--user", "ann")
    shell.out("users", "link", "--user", "ann")
    with lease(data_dir):
        small_disk.fill()
    small_disk.fill()

    assert "disk is full" in shell.refusal("facts", "add", "I row", "--user", "ann")
    status, out, _ = shell("doctor", "store")
    assert status == 1 and f"The disk of {data_dir}/store is full" in out
    shell.out("export", "--user", "ann", "--output", "ann.json")
    assert json.loads((tmp_path / "ann.json").read_text())["facts"]

    shell.out("backup", "backup.aof")
    os.environ["MEMSTRATA_DATA_DIR"] = str(tmp_path / "restored")
    shell.out("restore", "backup.aof")
    assert contents(tmp_path / "restored") == contents(data_dir)


def contents(data_dir):
    readers = {
        b"string": redis.Redis.get,
        b"hash": redis.Redis.hgetall,
        b"set": redis.Redis.smembers,
        b"list": lambda client, key: client.lrange(key, 0, -1),
        b"zset": lambda client, key: client.zrange(key, 0, -1, withscores=True),
    }
    with lease(data_dir) as held:
        client = redis.Redis.from_url(held.url)
        return {key: (readers[client.type(key)](client, key), client.pexpiretime(key)) for key in client.scan_iter()}


@pytest.mark.parametrize("command", [("backup",), ("export", "--user", "ann", "--output")], ids=lambda words: words[0])
def test_a_file_that_does_not_fit_leaves_the_earlier_one_and_no_part(small_disk, shell, command):
    shell.out("facts", "add", "I live in Porto", "--user", "ann")
    target = small_disk.path / "last-night"
    target.write_text("earlier")
    small_disk.fill()
    status, out, err = shell(*command, target)
    assert (status, out) == (1, "") and f"{target} was not written: its disk is full" in err
    assert target.read_text() == "earlier"
    assert sorted(path.name for path in small_disk.path.iterdir()) == ["data", "filler", "last-night"]


def test_a_command_whose_deletion_cannot_be_purged_fails(small_disk, data_dir, shell, tmp_path):
    shell.out("facts", "add", "I live in Porto", "--user", "ann")
    add_ballast(data_dir)
    with lease(data_dir):
        small_disk.fill(leaving=TOO_LITTLE_TO_REWRITE)
        status, out, _ = shell("doctor", "store")
        assert status == 0 and "a purge needs about" in out

        assert "still in the store's files: the disk" in shell.refusal("facts", "forget", "Porto", "--user", "ann")
        status, out, _ = shell("doctor", "store")
        assert status == 1 and "still in the store's files" in out
        assert "Porto" not in shell.out("export", "--user", "ann")
        shell.out("backup", "backup.aof")
        assert b"Porto" not in (tmp_path / "backup.aof").read_bytes()
        shell.out("facts", "add", "I row", "--user", "ann")
    small_disk.free()
    shell.out("doctor", "store")
    assert not files_holding(data_dir, "Porto")


def test_serve_shows_a_purge_that_has_no_room_until_it_has_run(small_disk, data_dir, tmp_path):
    add_ballast(data_dir)
    with Product(tmp_path, data_dir=data_dir) as product:
        user = product.start("--no-worker").user()
        user.memory("POST", "/facts", {"text": "My axolotl is called Wanda."})
        small_disk.fill(leaving=TOO_LITTLE_TO_REWRITE)
        user.memory("DELETE")
        wait_for(lambda: store_health(product) == "purge failed: the disk has too little room to rewrite the journal")
        wait_for(lambda: "Deleted text is still in the files" in product.log)
        assert "memstrata_purge_failed 1" in user.request("GET", "/metrics").text
        small_disk.free()
        wait_for(lambda: store_health(product) == "ok")
        assert not files_holding(data_dir, "Wanda")


def test_a_journal_that_has_doubled_is_compacted_only_if_there_is_room(small_disk, data_dir, monkeypatch):
    monkeypatch.setattr(purge, "COMPACT_FROM_BYTES", 0)
    add_ballast(data_dir)
    with lease(data_dir) as held:
        client = redis.Redis.from_url(held.url)
        small_disk.fill(leaving=TOO_LITTLE_TO_REWRITE)
        purge.compact(held.folder)
        assert client.info("persistence")["aof_rewrites"] == 0
        small_disk.free()
        purge.compact(held.folder)
        purge.compact(held.folder)
        assert client.info("persistence")["aof_rewrites"] == 1


def test_the_full_disk_of_an_outside_redis_is_named(small_disk, tmp_path):
    with redis_server(small_disk.path / "redis") as server, Product(tmp_path, redis_url=server.url) as product:
        user = product.start("--no-worker").user()
        user.memory("POST", "/facts", {"text": "My cat is called Juniper."})
        small_disk.fill()
        server.client.set("ballast", bytes(10_000))
        assert store_health(product) == "disk full"
        refused = user.request("POST", "/v1/memory/facts", {"text": "I row."})
        assert refused.status_code == 503 and "disk is full" in refused.text
        doctor = product.run("doctor", "store")
        assert doctor.returncode == 1 and "only in memory" in doctor.stdout
        assert "Juniper" in product.run("export", "--user", user.name).stdout
        small_disk.free()
        wait_for(lambda: store_health(product) == "ok")


def test_an_outside_redis_that_lacks_its_replicas_is_not_taken_for_a_full_disk(shell, server):
    os.environ["MEMSTRATA_REDIS_URL"] = server.url
    shell.out("facts", "add", "I row", "--user", "ann")
    server.client.config_set("min-replicas-to-write", 1)
    assert "NOREPLICAS" in shell.refusal("facts", "add", "I live in Porto", "--user", "ann")
