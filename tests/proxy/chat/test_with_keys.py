"""A second proxy, which asks for keys, has little patience, and loses its Redis."""

import os
import signal
import threading
from contextlib import contextmanager
from functools import partial

import pytest
import redis

from proxy.server.embedded.lease import lease
from tests.support.chatting import events, reply_text
from tests.support.product import Product, wait_for
from tests.support.upstream import Say

ADMIN = "admin-key-for-the-tests"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with lease(tmp_path_factory.mktemp("redis")) as held:
        yield held.url


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, scripted, store):
    settings = {"upstream_url": scripted.url, "redis_url": store, "api_key": ADMIN, "idle_timeout": 2}
    with Product(tmp_path_factory.mktemp("keys"), system_prompt="Be fair.", **settings) as made:
        yield made.start("--no-worker")


@pytest.fixture(scope="module")
def app_key(guarded):
    return guarded.run("keys", "create", "--app", "shop").stdout.strip()


@pytest.fixture
def freezer(store):
    """Gives a function that freezes Redis until the block ends."""
    with redis.Redis.from_url(store) as client:
        pid = client.info()["process_id"]

    @contextmanager
    def block():
        try:
            yield partial(os.kill, pid, signal.SIGSTOP)
        finally:
            os.kill(pid, signal.SIGCONT)

    return block


def recovered(user):
    wait_for(lambda: user.having(mode="read").chat("Hi").headers.get("x-memory-status") == "read")


@pytest.mark.parametrize("path", ["chat/completions", "responses", "embeddings", "responses/resp_1/cancel", "files"])
def test_without_a_key_even_a_bad_body_gets_401(guarded, upstream, path):
    assert guarded.http.post(f"/v1/{path}", content=b"{").status_code == 401 and not upstream.received


def test_an_app_that_names_no_user_chats_without_memory_and_its_key_stays_here(guarded, upstream, app_key):
    headers, body = {"Authorization": f"Bearer {app_key}"}, {"model": "m", "input": "Hi"}
    first = guarded.http.post("/v1/responses", json=body, headers=headers)
    assert (first.headers["x-memory-status"], upstream.last.body["instructions"]) == ("off", "Be fair.")
    assert "authorization" not in upstream.last.headers
    body["previous_response_id"] = first.json()["id"]
    assert guarded.http.post("/v1/responses", json=body, headers=headers).is_success
    assert guarded.user(key=app_key).request("POST", "/v1/responses", body).status_code == 404


def test_only_the_admin_reaches_what_the_upstreams_account_holds(guarded, upstream, app_key):
    upstream.pages["/v1/files"] = {"data": []}
    assert guarded.user(key=app_key).request("GET", "/v1/files").status_code == 403
    assert guarded.user(key=ADMIN).request("GET", "/v1/files").json() == {"data": []}


def test_a_stalled_stream_ends_with_an_error(guarded, upstream):
    upstream.play(Say(stall_after=2))
    assert events(guarded.user(key=ADMIN).chat("Hi", stream=True))[-1]["error"]["code"] == "upstream_timeout"
    assert upstream.abandoned.wait(30)


def test_a_reply_completes_though_redis_fails_meanwhile_and_chat_goes_on_bare(guarded, upstream, freezer):
    user = guarded.user(key=ADMIN)
    with freezer() as freeze:
        upstream.script = lambda body: freeze() or Say()
        first = user.chat("Hi", stream=True)
        assert (first.headers["x-memory-status"], reply_text(first)) == ("on", "Noted.") and "[DONE]" in first.text
        assert user.chat("Hi").headers["x-memory-status"] == "degraded"
        assert upstream.last.body["messages"] == [
            {"role": "system", "content": "Be fair."},
            {"role": "user", "content": "Hi"},
        ]
        upstream.play(Say())
    recovered(user)
    metrics = user.request("GET", "/metrics").text
    assert 'turns_total{status="degraded"} 0.0' not in metrics and "unrecorded_turns_total 1.0" in metrics


def test_a_memory_tool_gives_up_on_a_frozen_redis_as_soon_as_chat_does(guarded, upstream, freezer):
    user, replies = guarded.user(key=ADMIN), [Say(), Say(None, calls=[("recent_chats", {})])]
    with freezer() as freeze:
        # Redis thaws long before a patient read would give up, and would then answer it.
        invalidate_layers = threading.Timer(5, os.kill, (freeze.args[0], signal.SIGCONT))
        upstream.script = lambda body: freeze() or replies.pop()
        invalidate_layers.start()
        assert reply_text(user.chat("What did we talk about?")) == "Noted."
        invalidate_layers.cancel()
        assert "cannot be reached" in upstream.last.body["messages"][-1]["content"]
        upstream.play(Say())
    recovered(user)


def test_an_outage_does_not_bring_back_a_forgotten_chain(guarded, upstream, freezer):
    user, body = guarded.user(key=ADMIN), {"model": "bridged", "input": "The codename is Zephyrine"}
    upstream.pages["/v1/responses"] = None
    first = user.request("POST", "/v1/responses", body).json()["id"]
    user.memory("POST", "/forget", {"text": "Zephyrine"})
    with freezer() as freeze:
        freeze()
        later = user.request("POST", "/v1/responses", body | {"input": "Go on", "previous_response_id": first})
    assert later.status_code == 503 and b"Go on" not in upstream.last.raw
    recovered(user)


def test_a_chain_outlives_an_outage_but_an_id_that_cannot_be_checked_is_refused(guarded, upstream, app_key, freezer):
    user = guarded.user(key=app_key)

    def follow(who, previous):
        return who.request("POST", "/v1/responses", {"model": "m", "input": "Hi", "previous_response_id": previous})

    before = follow(user, None).json()["id"]
    with freezer() as freeze:
        freeze()
        during = follow(user, before)
        assert during.headers["x-memory-status"] == "degraded"
        assert follow(guarded.user(key=app_key), before).status_code == 503
    recovered(user)
    assert follow(user, during.json()["id"]).headers["x-memory-status"] == "on"
