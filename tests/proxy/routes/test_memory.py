import json
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.keyed import fact_texts, store
from tests.support.upstream import Say


def send(user, method, path, content):
    return user.product.http.request(method, path, content=content, headers=user.headers)


def test_a_fact_has_the_contracts_shape_and_is_not_cached(user):
    response = user.request("POST", "/v1/memory/facts", {"text": "My cat is Juniper.", "expires_at": "2999-01-02"})
    fact = response.json()
    assert response.headers["cache-control"] == "no-store"
    assert fact == user.memory("GET", f"/facts/{fact['id']}")
    assert (fact["scope"], fact["source"], fact["status"], fact["superseded_by"]) == (None, "user", "active", None)
    assert fact["expires_at"] == "2999-01-02T00:00:00Z" and fact["created_at"].endswith("Z")
    assert fact["origins"][0]["key"] == "admin"


@pytest.mark.parametrize("time", ["2031-05-06T07:00:00", "2031-05-06T09:00:00+02:00", "2031-05-06 07:00Z"])
def test_times_are_answered_in_utc_and_taken_as_utc_unless_they_say(user, time):
    assert store(user, "Hello", created_at=time)["created_at"] == "2031-05-06T07:00:00Z"


def test_an_edit_changes_only_what_it_names(user):
    fact = user.memory("POST", "/facts", {"text": "My supplier is Brandt.", "expires_at": "2999-01-01"})
    path = f"/facts/{fact['id']}"
    assert user.memory("PATCH", path, {"text": "My supplier is Okafor."})["expires_at"] == fact["expires_at"]
    edited = user.memory("PATCH", path, {"expires_at": None})
    assert (edited["text"], edited["expires_at"]) == ("My supplier is Okafor.", None)
    assert {each["status"] for each in user.memory("GET", "/facts?status=all")["data"]} == {"active", "superseded"}


def test_a_confirmed_guess_becomes_the_users_own_word(user):
    guess = user.memory("POST", "/facts", {"text": "I play the oboe.", "source": "inferred"})
    assert user.memory("POST", f"/facts/{guess['id']}/confirm")["source"] == "user"


def test_a_contradiction_is_409_unless_it_asks_to_replace(user):
    user.memory("POST", "/facts", {"text": "I live in Lyon."})
    refused = user.request("POST", "/v1/memory/facts", {"text": "I live in Porto."})
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "fact_conflict")
    user.memory("POST", "/facts", {"text": "I live in Porto.", "replace": True})
    assert fact_texts(user) == ["I live in Porto."]


def test_pages_follow_one_another(user):
    for day in (1, 2, 3):
        store(user, f"Day {day}", id=f"c{day}", created_at=f"2024-01-0{day}")
    first, second = (user.memory("GET", f"/conversations?limit=2{after}") for after in ("", "&after=c2"))
    assert [each["id"] for each in first["data"] + second["data"]] == ["c3", "c2", "c1"]
    assert (first["object"], first["has_more"], second["has_more"]) == ("list", True, False)


def test_a_conversation_keeps_only_what_user_and_assistant_wrote_under_any_id(user):
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": parts, "id": 7},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "A heron."},
    ]
    body = {"id": "team/2024 ?#é", "messages": messages}
    assert [user.memory("POST", "/conversations", body)["status"] for _ in "12"] == ["created", "unchanged"]
    for path in (f"/conversations/{quote(body['id'], safe=safe)}" for safe in ("/", "")):
        held = user.memory("GET", path)["messages"]
        assert [each["content"] for each in held] == ["Look", "A heron."] and held[0]["id"] == "7"
    assert user.memory("DELETE", path)["deleted"]["conversations"] == 1


def test_a_search_until_a_date_includes_that_day(user):
    store(user, "A heron at noon", created_at="2024-03-05T12:00:00Z")
    store(user, "A heron next morning", created_at="2024-03-06T08:00:00Z")
    hits = user.memory("POST", "/search", {"query": "heron", "until": "2024-03-05"})["data"]
    assert [(hit["type"], hit["role"], hit["text"]) for hit in hits] == [("message", "user", "A heron at noon")]


@pytest.mark.parametrize("way", ["fact", "conversation", "insight", "topic", "everything"])
def test_a_dry_run_reports_what_the_deletion_then_does(keyed, user, way):
    fact = user.memory("POST", "/facts", {"text": "My parrot is called Zanzibar."})
    conversation = store(user, "Zanzibar bit me again.", "Ouch.")
    insight = keyed.add_insight(user, "Often talks about birds.", conversation)
    assert user.memory("GET", f"/insights/{insight}/messages")["data"][0]["content"] == "Zanzibar bit me again."
    method, path, body = {
        "fact": ("DELETE", f"/facts/{fact['id']}", {}),
        "conversation": ("DELETE", f"/conversations/{conversation['id']}", {}),
        "insight": ("DELETE", f"/insights/{insight}", {}),
        "topic": ("POST", "/forget", {"text": "Zanzibar"}),
        "everything": ("DELETE", "", {}),
    }[way]
    before = user.memory("GET", "/export")
    foreseen = user.memory(method, f"{path}?dry_run=true", body)
    assert user.memory(method, path, body | {"dry_run": True}) == foreseen
    assert user.memory("GET", "/export") == before
    assert user.memory(method, path, body) == foreseen | {"dry_run": False}
    assert any(foreseen["deleted"].values()) and user.memory("GET", "/export") != before


def test_a_slip_in_a_deletion_deletes_nothing(user):
    user.memory("POST", "/facts", {"text": "My parrot is called Zanzibar."})
    assert user.request("POST", "/v1/memory/forget", {"text": "Zanzibar", "dryrun": True}).status_code == 400
    assert user.request("DELETE", "/v1/memory?user=someone").status_code == 400
    assert user.request("DELETE", "/v1/memory/").status_code == 404
    assert fact_texts(user) == ["My parrot is called Zanzibar."]


@pytest.mark.parametrize("wrap", [lambda records: records, lambda records: {"facts": records}], ids=["bare", "wrapped"])
def test_a_sync_writes_system_facts(user, wrap):
    record = {"user": user.name, "key": "plan", "text": "The plan is Gold.", "as_of": "2024-02-01"}
    assert user.memory("POST", "/sync", wrap([record])) == {"written": 1, "deleted": 0, "ignored": 0}
    assert user.memory("POST", "/sync", wrap([record | {"text": None, "as_of": "2024-01-01"}]))["ignored"] == 1
    assert user.request("POST", "/v1/memory/sync", wrap([record] * 1001)).status_code == 413
    assert [fact["source"] for fact in user.memory("GET", "/facts")["data"]] == ["system"]


def test_a_request_is_on_record_with_its_layers_and_tool_calls(user, upstream):
    user.memory("POST", "/facts", {"text": "My cat is Juniper."})
    upstream.play(Say(calls=[("recent_chats", {})]), Say("None."))
    request_id = user.chat("What did we discuss?").headers["x-memory-request"]
    assert [each["id"] for each in user.request("GET", "/debug/requests").json()["data"]] == [request_id]
    record = user.request("GET", f"/debug/requests/{request_id}").json()
    assert "Juniper" in {layer["name"]: layer["text"] for layer in record["layers"]}["user_memory"]
    assert [call["name"] for call in record["tool_calls"]] == ["recent_chats"] and record["timings"]["total"] > 0
    assert user.having(scope="other").request("GET", f"/debug/requests/{request_id}").status_code == 404


def test_the_debug_prompt_repeats_half_an_emoji_and_a_huge_number(user):
    body = {"model": "m", "seed": 10**30, "messages": [{"role": "user", "content": "Hi \ud83d"}]}
    shown = json.loads(send(user, "POST", "/debug/prompt", json.dumps(body)).text)["request"]
    assert (shown["seed"], shown["messages"][-1]["content"]) == (10**30, "Hi \ud83d")


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"", 400, "required"),
        (b"{", 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
        (b'{"text": NaN}', 400, "NaN"),
        (b'{"text": 5}', 400, "text"),
        (b'{"text": "I ski.", "expires_at": "soon"}', 400, "ISO 8601"),
        (b'{"text": "I ski.", "expires_at": 1e999}', 400, "range"),
        (b"[" * 100_000, 400, "nested"),
        (b" " * (50 * 2**20 + 1), 413, "50 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_told_its_cause(user, content, status, cause):
    response = send(user, "POST", "/v1/memory/facts", content)
    assert response.status_code == status and cause in response.json()["error"]["message"]


ODD = st.sampled_from(
    [
        *("", " ", "\0", "a\0b", "\ud83d", "I ski \udc00", "x" * 600, "user", "I live in Oslo.", "/", "<b>"),
        *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59.999999-23:00", "9999-12-31", "2024-02-30", "2999-01-01"),
        *(None, True, 0, -1, 2**63, 10**400, 1e308, [], {}, [[None]], [{"type": [], "text": {}}], {"\ud800": 1}),
    ]
)
MESSAGE = {"id": "m", "role": "user", "content": "Hello", "created_at": "2024-01-01"}
RECORD = {"user": "odd", "key": "k", "text": "The plan is Gold.", "as_of": "2024-01-01"}
BODIES = [
    ("POST", "/v1/memory/facts", {"text": "I ski.", "key": "k", "expires_at": None, "source": "user", "user": "u"}),
    ("PATCH", "/v1/memory/facts/{id}", {"text": "I row.", "expires_at": None}),
    ("POST", "/v1/memory/conversations", {"id": None, "title": "T", "created_at": None, "messages": [MESSAGE]}),
    ("POST", "/v1/memory/sync", {"facts": [RECORD]}),
    ("POST", "/v1/memory/search", {"query": "hello", "limit": 3, "since": None, "until": None}),
    ("POST", "/v1/memory/forget", {"text": "Quito", "dry_run": True}),
    ("PATCH", "/v1/memory/settings", {"infer": True, "\ud800": True}),
    ("POST", "/v1/memory/links", {"hours": 1}),
    ("POST", "/debug/prompt", {"model": "m", "messages": [MESSAGE]}),
]


@pytest.mark.parametrize(("method", "path", "good"), BODIES, ids=[path for _, path, _ in BODIES])
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_no_odd_value_breaks_a_route_or_what_reads_its_records(keyed, user, method, path, good, data):
    def spoilt(fields):
        name = data.draw(st.sampled_from(list(fields)))
        inner = isinstance(fields[name], list) and data.draw(st.integers(0, 3))
        return fields | {name: [spoilt(fields[name][0])] if inner else data.draw(ODD)}

    if "{id}" in path:
        path = path.format(id=user.memory("POST", "/facts", {"text": "I own a kayak."})["id"])
    response = send(user, method, path, json.dumps(spoilt(good)))
    assert response.status_code < 500, response.text
    if response.is_success and ("/facts" in path or "/conversations" in path):
        for page in ("/v1/memory/export", "/memory" if "/facts" in path else "/conversations"):
            assert user.request("GET", page).status_code == 200


def test_the_openapi_document_types_answers_and_errors(user):
    document = user.request("GET", "/openapi.json").json()
    routes = [each for path, methods in document["paths"].items() if "memory" in path for each in methods.values()]
    assert len(routes) > 20 and "ValidationError" not in json.dumps(document)
    for route in routes:
        schemas = {status: each["content"]["application/json"]["schema"] for status, each in route["responses"].items()}
        assert "$ref" in schemas["200"] or route["operationId"] == "export"
        assert schemas["400"] == schemas["401"] == {"$ref": "#/components/schemas/Error"}
    fact = user.memory("POST", "/facts", {"text": "I ski."})
    assert set(document["components"]["schemas"]["Fact"]["required"]) == set(fact)


def test_a_dry_run_counts_a_users_links_and_revokes_none(user):
    user.memory("POST", "/links")
    assert user.memory("DELETE", "/links?dry_run=true") == {"revoked": 1}
    assert user.memory("DELETE", "/links") == {"revoked": 1}
