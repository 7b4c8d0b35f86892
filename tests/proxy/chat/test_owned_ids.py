"""With keys, a request may name only what its own user has at the upstream."""

import pytest

from proxy.server.embedded.lease import lease
from proxy.wire.messages.relay import MessagesRelay
from tests.support.product import Product
from tests.support.upstream import Say

ADMIN = "admin-key-for-the-tests"


@pytest.fixture(scope="module")
def proxies(tmp_path_factory, scripted):
    """Two on one store."""
    with lease(tmp_path_factory.mktemp("redis")) as store:
        settings = {
            "upstream_url": scripted.url,
            "redis_url": store.url,
            "api_key": ADMIN,
            "shared_ids": "a, vs_manual",
        }
        with (
            Product(tmp_path_factory.mktemp("first"), **settings) as first,
            Product(tmp_path_factory.mktemp("second"), **settings) as second,
        ):
            yield first.start("--no-worker"), second.start("--no-worker")


@pytest.fixture(scope="module")
def app_key(proxies):
    return proxies[0].run("keys", "create", "--app", "shop").stdout.strip()


@pytest.fixture
def anna(proxies, app_key, upstream):
    return proxies[0].user(key=app_key)


@pytest.fixture
def ben(proxies, app_key):
    return proxies[0].user(key=app_key)


def as_admin(user):
    return user.product.user(user.name, key=ADMIN, app="shop")


def respond(user, path="responses", **fields):
    return user.request("POST", f"/v1/{path}", {"model": "m", "input": "Hi"} | fields)


def holding(part):
    return [{"role": "user", "content": [part]}]


FILE = {"type": "input_file", "file_id": "id-1"}
NAMING = {
    "conversation": ("responses", {"conversation": "id-1"}),
    "conversation object": ("responses", {"conversation": {"id": "id-1"}}),
    "file": ("responses", {"input": holding(FILE)}),
    "tool output": ("responses", {"input": [{"type": "function_call_output", "call_id": "c", "output": [FILE]}]}),
    "prompt variable": ("responses", {"prompt": {"id": "pmpt_1", "variables": {"document": FILE}}}),
    "vector store": ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["vs_manual", "id-1"]}]}),
    "container": ("responses", {"tools": [{"type": "code_interpreter", "container": "id-1"}]}),
    "container's file": ("responses", {"tools": [{"type": "code_interpreter", "container": {"file_ids": ["id-1"]}}]}),
    "chat": ("chat/completions", {"messages": holding({"type": "file", "file": {"file_id": "id-1"}})}),
    "counting": ("responses/input_tokens", {"conversation": "id-1"}),
    "compacting": ("responses/compact", {"input": holding(FILE)}),
    "image edit": ("images/edits", {"images": [{"file_id": "id-1"}]}),
}


@pytest.mark.parametrize("name", NAMING)
def test_what_the_admin_made_for_one_user_is_refused_to_another(anna, ben, upstream, name):
    path, fields = NAMING[name]
    for page in ("files", "responses/input_tokens", "responses/compact", "images/edits"):
        upstream.pages[f"/v1/{page}"] = {"id": "id-1"}
    assert as_admin(anna).request("POST", "/v1/files", {}).json() == {"id": "id-1"}
    assert respond(ben, path, **fields).status_code == 404
    assert not any(b"id-1" in each.raw for each in upstream.received)
    assert respond(anna, path, **fields).is_success and b"id-1" in upstream.received[-1].raw
    assert respond(as_admin(ben), path, **fields).is_success


def test_an_erasure_takes_a_users_ids(anna, upstream):
    upstream.pages["/v1/conversations"] = {"id": "conv_1"}
    as_admin(anna).request("POST", "/v1/conversations", {})
    anna.memory("DELETE")
    assert respond(anna, conversation="conv_1").status_code == 404


@pytest.mark.parametrize("kind", [{"type": "item_reference"}, {}])
def test_only_its_user_may_refer_to_an_item_in_any_process(proxies, anna, ben, kind):
    [item] = respond(anna).json()["output"]
    history = [kind | {"id": item["id"]}, {"role": "user", "content": "Repeat that."}]
    assert respond(ben, input=history).status_code == 404
    assert respond(anna.having(scope="work"), input=history).status_code == 404
    assert respond(proxies[1].user(anna.name, key=anna.key), input=history).is_success


def test_anothers_items_go_upstream_without_their_ids(anna, ben, upstream):
    upstream.play(Say("Hello.", reasoning="A greeting."))
    [message] = [each for each in respond(anna).json()["output"] if each["type"] == "message"]
    encrypted = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    respond(anna, input=[encrypted, message])
    assert upstream.last.body["input"] == [encrypted, message]
    respond(ben, input=[{"type": "reasoning", "id": "rs_2", "summary": []}, message])
    del message["id"]
    assert upstream.last.body["input"] == [message]


def test_a_file_id_of_the_clients_own_tool_is_not_checked(anna):
    tool = {"type": "function", "name": "open", "parameters": {"type": "object", "default": {"file_id": "7"}}}
    assert respond(anna, tools=[tool]).is_success


def test_a_form_cannot_name_a_file_and_voice_consents_are_the_admins(anna, upstream):
    form = {"images[][file_id]": (None, "id-1")}
    assert anna.product.http.post("/v1/images/edits", files=form, headers=anna.headers).status_code == 403
    assert anna.request("GET", "/v1/audio/voice_consents").status_code == 403
    assert not upstream.received


@pytest.mark.parametrize(
    "naming", [{"container": "id-1"}, {"container": {"id": "id-1"}}, {"thread": {"previous_message_id": "id-1"}}]
)
def test_a_messages_request_cannot_name_what_is_anothers(anna, upstream, naming):
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]} | naming
    assert anna.request("POST", "/v1/messages", body).status_code == 404


def test_the_container_and_files_of_a_messages_reply_count_as_its_ids():
    result = {"type": "code_execution_tool_result", "content": {"content": [{"file_id": "file_1"}]}}
    relay = MessagesRelay({}, frozenset())
    relay.take_whole({"id": "msg_1", "container": {"id": "box_1"}, "content": [result]}, b"")
    assert relay.upstream_ids() == {"box_1", "file_1"}
