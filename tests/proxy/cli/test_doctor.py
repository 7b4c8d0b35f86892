import json
import os

import pytest
import redis

from proxy.cli import checks
from tests.support import exports
from tests.support.product import free_port
from tests.support.upstream import ScriptedUpstream


@pytest.fixture
def upstream(shell, monkeypatch):
    monkeypatch.setattr(checks, "WORKER_START_SECONDS", 0)
    with ScriptedUpstream() as server:
        os.environ["MEMSTRATA_UPSTREAM_URL"] = server.url
        yield server


def examine(shell, *parts):
    """The exit status, and all that was not ok by part and state."""
    status, out, _ = shell("doctor", *parts, "--json")
    faults = {}
    for each in json.loads(out)["data"]:
        if each["state"] != "ok":
            name = each["part"], each["state"]
            faults[name] = f"{faults.get(name, '')} {each['text']} {each['remedy']}"
    return status, faults


def test_a_sound_installation_that_is_not_running_lacks_only_its_worker(shell, upstream):
    upstream.pages["/props"] = {"default_generation_settings": {"n_ctx": 2048}}
    status, faults = examine(shell)
    assert (status, list(faults)) == (0, [("worker", "warning")])
    assert "test-model: 2,048 tokens" in shell.out("doctor", "window")


def test_one_failed_part_does_not_hide_the_others(shell, upstream, tmp_path):
    os.environ.update(
        MEMSTRATA_REDIS_URL=f"redis://127.0.0.1:{free_port()}",
        MEMSTRATA_UPSTREAM_URL=f"http://127.0.0.1:{free_port()}/v1",
        MEMSTRATA_EMBEDDER=str(tmp_path),
        MEMSTRATA_APIKEY="hunter2",
    )
    status, faults = examine(shell)
    assert status == 1 and "hunter2" not in str(faults)
    assert "MEMSTRATA_API_KEY" in faults["settings", "warning"]
    assert "MEMSTRATA_REDIS_URL" in faults["store", "failed"]
    assert "MEMSTRATA_EMBEDDER" in faults["embedder", "failed"]
    assert "Check that it runs" in faults["upstream", "failed"]


def test_ollamas_silent_cut_and_unnamed_users_are_pointed_out(shell, upstream, tmp_path):
    upstream.pages["/api/ps"] = {"models": []}
    shell.out("import", exports.write(tmp_path / "chats.json", [exports.chatgpt("figs", "Q", "A")]), "-u", "default")
    _, faults = examine(shell, "window", "users")
    assert "OLLAMA_CONTEXT_LENGTH" in faults["window", "warning"]
    assert "X-Memory-User" in faults["users", "warning"]


def test_an_outside_redis_that_could_lose_memory_or_has_no_worker_is_pointed_out(shell, upstream, store_url):
    os.environ["MEMSTRATA_REDIS_URL"] = store_url
    os.environ["MEMSTRATA_QUEUE_REDIS_URL"] = f"redis://127.0.0.1:{free_port()}"
    server = redis.Redis.from_url(store_url)
    server.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru", "appendonly", "no")
    status, faults = examine(shell, "store", "worker")
    assert "noeviction" in faults["store", "failed"] and "appendonly" in faults["store", "warning"]
    assert "MEMSTRATA_QUEUE_REDIS_URL" in faults["store", "failed"]
    assert status == 1 and "memstrata worker" in faults["worker", "failed"]

    server.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)
    assert "maxmemory" in examine(shell, "store")[1]["store", "failed"]
