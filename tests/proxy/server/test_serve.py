"""Each start costs seconds, so one test follows one `serve` through several events."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from prompt_layers.store import keys
from proxy.server.embedded.lease import lease
from tests.support.processes import alive, descendants
from tests.support.product import Product, files_holding, free_port, wait_for
from tests.support.upstream import Say, ScriptedUpstream

ADMIN = "admin-key-1b7f"
QUESTION = {"model": "test-model", "stream": True, "messages": [{"role": "user", "content": "Count for me"}]}


@pytest.fixture
def upstream():
    with ScriptedUpstream() as server:
        yield server


@pytest.fixture
def product(tmp_path, upstream):
    with Product(tmp_path, upstream_url=upstream.url) as made:
        # A connection that was kept would die with the proxy that a test kills.
        made.http.headers["Connection"] = "close"
        yield made


def children(product, role):
    return [pid for pid, line in descendants(product.process.pid).items() if line.endswith(f"memstrata {role}")]


def parts(product):
    return product.http.get("/health").json()["parts"]


def samples(user):
    families = text_string_to_metric_families(user.request("GET", "/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_dead_children_are_started_again_and_a_stop_lets_an_open_stream_finish(product, upstream):
    (product.folder / "proxy.py").write_text("raise SystemExit('the current folder shadowed a package')")
    user = product.start().user()
    wait_for(lambda: f"{product.url}/v1" in product.log and parts(product)["worker"] == "ok")
    assert user.chat("Remember that my axolotl is called Wanda.").is_success

    first = descendants(product.process.pid)
    [server] = [pid for pid, line in first.items() if "-server" in line and "keeper" not in line]
    killed = {*children(product, "proxy"), *children(product, "worker"), server}
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(*killed))
    wait_for(lambda: parts(product)["store"] == "ok" and children(product, "worker"))
    user.chat("Who is my pet?")
    assert "Wanda" in upstream.last.body["messages"][0]["content"]

    everyone = descendants(product.process.pid)
    upstream.play(Say("one two three four capybara", piece=3, pause=0.1))
    with product.http.stream("POST", "/v1/chat/completions", json=QUESTION, headers=user.headers) as reply:
        os.killpg(product.process.pid, signal.SIGINT)
        assert reply.read().rstrip().endswith(b"[DONE]")
    assert product.process.wait(60) == 0
    assert not alive(*everyone)
    assert files_holding(product.data_dir, "capybara"), "the store must stop after the last turn is stored"
    assert "axolotl" not in product.log and "Traceback" not in product.log
    warnings = [json.loads(line)["message"] for line in product.log.splitlines() if '"supervisor"' in line]
    assert sorted(each.split(";")[0] for each in warnings) == [
        "The proxy was killed by signal 9",
        "The worker was killed by signal 9",
    ]


def test_a_killed_supervisor_leaves_no_orphan_and_a_stalled_stream_does_not_hold_up_a_stop(product, upstream):
    product.configure(drain_seconds=1)
    user = product.start("--no-worker").user()
    user.chat("Remember that my axolotl is called Wanda.")
    orphans = descendants(product.process.pid)
    product.process.kill()
    wait_for(lambda: not alive(*orphans))

    product.start("--no-worker")
    assert product.http.get("/health").json()["status"] == "degraded" and parts(product)["worker"] == "none"
    upstream.play(Say("never finished", stall_after=2))
    with product.http.stream("POST", "/v1/chat/completions", json=QUESTION, headers=user.headers) as reply:
        assert product.stop() == 0
        try:
            received = reply.read()
        except httpx.RemoteProtocolError:
            received = b""
    assert b"[DONE]" not in received
    assert "Wanda" in upstream.last.body["messages"][0]["content"]


def test_several_processes_count_as_one_and_outlive_an_outside_redis(product, tmp_path):
    admin = product.user(key=ADMIN)
    product.configure(api_key=ADMIN, redis_url=f"unix://{tmp_path}/link")
    product.start("--processes", "2", "--no-worker")
    wait_for(lambda: "ready" in product.log)
    assert parts(product)["store"] == "down"
    assert admin.chat("Hello").headers["x-memory-status"] == "degraded"
    assert samples(admin)["memstrata_store_up",] == 0
    assert not any(ADMIN in line for line in descendants(product.process.pid).values())

    def ask(number):
        body = QUESTION | {"stream": False, "user": str(number)}
        options = {"headers": {"Authorization": f"Bearer {ADMIN}"}, "trust_env": False, "verify": False}
        return httpx.post(f"{product.url}/v1/chat/completions", json=body, **options).headers["x-memory-status"]

    with lease(tmp_path / "outside") as held:
        (tmp_path / "link").symlink_to(held.folder / "redis.sock")
        # Stopping each proxy in turn makes sure that the other takes the requests.
        statuses = []
        for pid in children(product, "proxy"):
            os.kill(pid, signal.SIGSTOP)
            wait_for(lambda: statuses.append(ask(0)) or statuses[-1] == "on")
            with ThreadPoolExecutor(3) as pool:
                statuses.extend(pool.map(ask, range(3)))
            os.kill(pid, signal.SIGCONT)
        seen = samples(admin)
        assert seen["memstrata_turns_total", "on"] == statuses.count("on") >= 8
        assert seen["memstrata_turns_total", "degraded"] == 1 + statuses.count("degraded")
        assert seen["memstrata_added_latency_seconds_count",] == 1 + len(statuses)
        assert seen["memstrata_layer_tokens_total", "session_metadata"] > 0
        wait_for(lambda: samples(admin).get(("memstrata_backlog_age_seconds",)))

        assert product.http.get("/metrics").status_code == 401
        product.configure(redis_url=held.url)
        app_key = product.run("keys", "create", "--app", "shop").stdout.strip()
        assert product.user(key=app_key).request("GET", "/metrics").status_code == 403

        server = redis.Redis.from_url(held.url).info("server")["process_id"]
        os.kill(server, signal.SIGSTOP)
        try:
            frozen = product.http.get("/health")
        finally:
            os.kill(server, signal.SIGCONT)
        assert (frozen.status_code, frozen.json()["parts"]["store"]) == (200, "down")
        assert str(tmp_path) not in frozen.text


def refusal(product, *flags):
    done = product.run("serve", *flags)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    return line


def test_a_taken_port_is_named(product):
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert f"Port {port} is already in use" in refusal(product, "--port", port)


def test_a_store_of_a_newer_format_is_refused(product):
    with lease(product.data_dir) as held:
        redis.Redis.from_url(held.url).hset(keys.STORE, mapping={"format": 99, "secret": "s"})
        assert "format 99" in refusal(product)
