import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from prompt_layers.errors import StoreUnavailable
from prompt_layers.store.dump import dump
from tests.support import exports
from tests.support.product import files_holding, wait_for
from tests.support.servers import redis_cluster, redis_server

FORMAT_1 = Path(__file__).with_name("backups") / "format-1.aof"
"""Made by a release of that format, less RQ's records of its workers. Beside it is that release's export."""


def held(shell):
    export = json.loads(shell.out("export", "--user", "ann"))
    return export["facts"], export["conversations"], shell.json("keys", "list"), shell.json("users", "list")


@pytest.fixture
def original(shell, tmp_path):
    """What the store held when it was backed up to `backup.aof`."""
    # More turns than Redis writes in one command.
    talk = [f"Message {number} on figs" for number in range(200)]
    shell.out("import", exports.write(tmp_path / "chats.json", [exports.chatgpt("figs", *talk)]), "--user", "ann")
    shell.out("facts", "add", "I live in Porto", "--user", "ann")
    shell.out("keys", "create", "--user", "ann")
    shell.out("backup", "backup.aof")
    return held(shell)


def test_a_backup_restores_into_a_new_folder_and_only_once(shell, original, tmp_path):
    assert (tmp_path / "backup.aof").stat().st_mode & 0o777 == 0o600
    os.environ["MEMSTRATA_DATA_DIR"] = str(tmp_path / "new")
    assert "no store" in shell.refusal("backup", "backup.aof")
    assert shell.out("restore", "backup.aof") == "Restored 1 user and 1 key.\n"
    assert held(shell) == original
    assert "already holds" in shell.refusal("restore", "backup.aof")


def test_a_backup_of_format_1_restores_whole(shell):
    def fields_of(old, new):
        if isinstance(old, dict):
            return {name: fields_of(value, new[name]) for name, value in old.items()}
        return [fields_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new

    assert shell.out("restore", FORMAT_1) == "Restored 1 user and 1 key.\n"
    then = json.loads(FORMAT_1.with_suffix(".json").read_text("utf-8"))
    now = json.loads(shell.out("export", "--user", "ann"))
    assert fields_of(then, now) == then | {"version": now["version"]}


async def test_a_backup_that_reads_the_keys_holds_writes_back_until_it_ends(server, make_context):
    server.client.set("memstrata:count", 1)
    store = (await make_context(redis_url=server.url)).store
    with ThreadPoolExecutor(1) as pool:
        writes = []

        class File(io.BytesIO):
            def write(self, data):
                if not writes:
                    writes.append(pool.submit(server.client.incr, "memstrata:count"))
                    wait_for(lambda: server.client.info("clients")["blocked_clients"])
                return super().write(data)

        await dump(store, File())
        assert writes[0].result(10) == 2


async def test_a_backup_that_reads_the_keys_fails_if_a_write_gets_through(server, make_context):
    class File(io.BytesIO):
        def write(self, data):
            server.client.client_unpause()
            server.client.incr("memstrata:count")

    store = (await make_context(redis_url=server.url)).store
    with pytest.raises(StoreUnavailable, match="changed"):
        await dump(store, File())


def test_a_store_moves_to_a_cluster(shell, original, tmp_path):
    with redis_cluster(tmp_path) as node:
        os.environ["MEMSTRATA_REDIS_URL"] = node.url
        shell.out("restore", "backup.aof")
        assert held(shell) == original


def test_a_store_moves_to_a_server_whose_journal_the_operator_purges(shell, original, tmp_path):
    with redis_server(tmp_path / "server", "--aof-use-rdb-preamble", "no") as server:
        os.environ["MEMSTRATA_REDIS_URL"] = server.url
        whole = (tmp_path / "backup.aof").read_bytes()
        for content in (whole[: whole.rindex(b"*2\r\n")], whole[:500] + whole[900:], b"", b'{"format": "memstrata"}'):
            (tmp_path / "bad.aof").write_bytes(content)
            assert "bad.aof is not a whole backup" in shell.refusal("restore", "bad.aof")
        (tmp_path / "bad.aof").write_bytes(whole.replace(b"format\r\n$1\r\n2", b"format\r\n$1\r\n9"))
        assert "format 9" in shell.refusal("restore", "bad.aof")
        assert server.client.keys() == [b"memstrata:store"]
        # Format 2 only adds to format 1, so this stands for a backup of the first release.
        (tmp_path / "backup.aof").write_bytes(whole.replace(b"format\r\n$1\r\n2", b"format\r\n$1\r\n1"))

        shell.out("restore", "backup.aof")
        assert held(shell) == original
        assert "redis-cli" in shell.refusal("backup", "other.aof")

        shell.out("facts", "forget", "Porto", "--user", "ann")
        assert files_holding(tmp_path / "server", "Porto")
        server.client.bgrewriteaof()
        wait_for(lambda: not files_holding(tmp_path / "server", "Porto"))
