import re

import pytest

from tests.support.keyed import ADMIN, fact_texts, store


@pytest.fixture(scope="module")
def keys(keyed):
    return {
        "admin": ADMIN,
        "app": keyed.key(app="default"),
        "user": keyed.key(user="matrix"),
        "scoped": keyed.key(user="matrix", scope="work"),
    }


@pytest.mark.parametrize("key", [None, "wrong", "msk-wrong"])
def test_every_route_asks_for_the_key_before_it_reads_the_request(keyed, user, key):
    paths = user.request("GET", "/openapi.json").json()["paths"]
    routes = [(method, re.sub(r"{\w+}", "x", path)) for path in paths if path != "/health" for method in paths[path]]
    pages = [
        "/",
        "/memory",
        "/insights",
        "/insight",
        "/conversations",
        "/conversation",
        "/settings",
        "/export",
        "/admin",
    ]
    routes += [("GET", path) for path in (*pages, "/openapi.json")]
    routes += [
        ("POST", path)
        for path in ("/mcp", "/inspector", "/memory", "/guesses", "/paste", "/delete", "/settings", "/import", "/link")
    ]
    headers = {"Origin": keyed.product.url} | ({"Authorization": f"Bearer {key}"} if key else {})
    for method, path in routes:
        response = keyed.product.http.request(method, f"{path}?limit=no", content=b"{", headers=headers)
        assert response.status_code == 401, (method, path)


RECORD = {"user": "other", "key": "plan", "text": "The plan is Gold.", "as_of": "2024-01-01"}


@pytest.mark.parametrize(
    ("method", "path", "body", "allowed"),
    [
        ("GET", "/v1/memory/facts", None, "admin app user scoped"),
        ("POST", "/v1/memory/facts", {"text": "I ski."}, "admin app user scoped"),
        ("POST", "/v1/memory/search", {"query": "ski"}, "admin app user scoped"),
        ("GET", "/debug/requests", None, "admin app user scoped"),
        ("GET", "/v1/memory/settings", None, "admin app user"),
        ("PATCH", "/v1/memory/settings", {"infer": True}, "admin app user"),
        ("GET", "/v1/memory/export", None, "admin app user"),
        ("GET", "/export", None, "admin app user"),
        ("DELETE", "/v1/memory", None, "admin app user"),
        ("POST", "/v1/memory/facts", {"text": "The tier is Gold.", "source": "system"}, "admin app"),
        ("POST", "/v1/memory/sync", [RECORD], "admin app"),
        ("POST", "/v1/memory/links", None, "admin app"),
        ("GET", "/v1/memory/users", None, "admin app"),
        ("GET", "/admin", None, "admin"),
    ],
)
def test_each_kind_of_key_reaches_its_routes_alone(keyed, keys, method, path, body, allowed):
    got = {kind: keyed.product.user("matrix", key=key).request(method, path, body) for kind, key in keys.items()}
    assert {kind: each.status_code for kind, each in got.items()} == {k: 200 if k in allowed else 403 for k in keys}


@pytest.mark.parametrize(
    ("kind", "header"), [("user", "X-Memory-User"), ("scoped", "X-Memory-Scope"), ("app", "X-Memory-App")]
)
def test_a_key_cannot_name_what_it_is_not_bound_to(keyed, keys, kind, header):
    headers = {"Authorization": f"Bearer {keys[kind]}", "X-Memory-User": "matrix", header: "other"}
    for method, path in (("GET", "/v1/memory/facts"), ("GET", "/memory"), ("POST", "/mcp")):
        assert keyed.product.http.request(method, path, headers=headers).status_code == 403


def test_an_apps_key_must_name_a_user_in_the_header_or_the_body(keyed, keys, user):
    http, headers = keyed.product.http, {"Authorization": f"Bearer {keys['app']}"}
    assert http.post("/v1/memory/facts", json={"text": "I ski."}, headers=headers).status_code == 400
    http.post("/v1/memory/facts", json={"text": "I row.", "user": user.name}, headers=headers)
    assert fact_texts(user) == ["I row."]


def test_another_users_apps_or_scopes_records_are_not_found(keyed, user):
    scoped = user.having(scope="work")
    paths = [f"facts/{scoped.memory('POST', '/facts', {'text': 'I ski.'})['id']}"]
    paths.append(f"conversations/{store(scoped, 'Hello')['id']}")
    for stranger in (user, scoped.having(app="shop"), keyed.product.user(key=ADMIN, scope="work")):
        answers = {stranger.request(verb, f"/v1/memory/{p}").status_code for p in paths for verb in ("GET", "DELETE")}
        assert answers == {404}


def test_open_mode_refuses_another_port_of_this_machine(keyed, opened):
    user = opened.user()
    headers = user.headers | {"Origin": keyed.product.url}
    for path in ("/v1/memory/facts", "/mcp", "/memory"):
        assert opened.http.post(path, content=b'{"text": "I ski."}', headers=headers).status_code == 403
    opened.http.post("/v1/memory/facts", content=b'{"text": "I row."}', headers=headers | {"Origin": opened.url})
    assert fact_texts(user) == ["I row."]
