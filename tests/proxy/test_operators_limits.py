"""The settings by which an operator bounds requests: a model's mode, requests a minute, and origins."""

import pytest

from tests.support.chatting import offered, transcripts
from tests.support.keyed import ADMIN, fact_texts
from tests.support.product import Product
from tests.support.upstream import Say

ORIGIN = "https://app.example.com"
PREFLIGHT = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
ALLOWED = "access-control-allow-origin"
LIMIT = 10
APIS = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]


@pytest.fixture(scope="module")
def product(tmp_path_factory, scripted):
    folder = tmp_path_factory.mktemp("limits")
    rows = '{ pattern = "cloud*", mode = "off" }, { pattern = "reader", mode = "read" }'
    (folder / "memstrata.toml").write_text(f"models = [{rows}]")
    settings = {"api_key": ADMIN, "requests_per_minute": LIMIT, "cors_origins": f"http://localhost:3000, {ORIGIN}/"}
    with Product(folder, upstream_url=scripted.url, **settings) as made:
        yield made.start("--no-worker")
        assert "Traceback" not in made.log, made.log


@pytest.fixture
def user(product, upstream):
    made = product.user(key=ADMIN, mode="on")
    made.memory("POST", "/facts", {"text": "My cat is called Juniper."})
    return made


def ask(user, path, model="test-model", text="Hello"):
    field = "input" if path.endswith("responses") else "messages"
    return user.request("POST", path, {"model": model, field: [{"role": "user", "content": text}]} | limit_for(path))


def limit_for(path):
    return {"max_tokens": 50} if path == "/v1/messages" else {}


@pytest.mark.parametrize("path", APIS)
@pytest.mark.parametrize("model", ["cloud-1", "openai/cloud-1", "Cloud-1"])
def test_a_model_that_is_off_gets_no_memory_whatever_the_header(user, upstream, path, model):
    assert ask(user, path, model).headers["x-memory-status"] == "off"
    assert "Juniper" not in str(upstream.last.body) and not offered(upstream.last.body)
    assert transcripts(user) == []


@pytest.mark.parametrize("path", APIS)
def test_a_model_that_may_read_changes_nothing_and_a_header_can_lower_it(user, upstream, path):
    upstream.play(Say(None, [("memory_user_edits", {"command": "add", "text": "I ski.", "quote": "I ski"})]), Say())
    assert ask(user, path, "reader", "Remember that I ski.").headers["x-memory-status"] == "read"
    assert "Juniper" in str(upstream.last.body) and "Nothing was changed" in str(upstream.last.body)
    assert (fact_texts(user), transcripts(user)) == (["My cat is called Juniper."], [])
    assert ask(user.having(mode="off"), path, "reader").headers["x-memory-status"] == "off"


def test_token_counts_previews_and_contexts_follow_the_models_mode(user):
    counts = [ask(user, "/v1/messages/count_tokens", model).json()["input_tokens"] for model in ("cloud", "other")]
    assert counts[0] < 20 < counts[1]
    for path in ("/debug/prompt", "/v1/memory/context"):
        assert "Juniper" in ask(user, path, "other").text and "Juniper" not in ask(user, path, "cloud").text


def test_a_user_past_the_limit_is_refused_in_each_apis_shape_and_others_are_not(product, user):
    statuses = [ask(user, APIS[0]).status_code for _ in range(2 * LIMIT)]
    assert statuses[: LIMIT - 1] == [200] * (LIMIT - 1) and 429 in statuses
    for path in (*APIS, "/v1/embeddings", "/v1/memory/context", "/mcp"):
        refusal = next(each for each in (ask(user, path) for _ in range(5)) if each.status_code == 429)
        assert refusal.json()["error"]["type"] == "rate_limit_error" and int(refusal.headers["retry-after"]) > 0
        assert ("type" in refusal.json()) == (path == "/v1/messages")
    assert ask(product.user(key=ADMIN), APIS[0]).status_code == 200


def test_a_user_who_is_named_in_the_body_is_limited_too(product, upstream):
    body = {"model": "test-model", "user": "named", "messages": [{"role": "user", "content": "Hello"}]}
    headers = {"Authorization": f"Bearer {ADMIN}"}
    assert 429 in [product.http.post(APIS[0], json=body, headers=headers).status_code for _ in range(2 * LIMIT)]


def test_a_listed_origin_may_call_the_api_with_a_key_but_without_cookies(product, user):
    preflight = product.http.options("/m/user/ann/v1/messages", headers=PREFLIGHT)
    assert preflight.headers[ALLOWED] == ORIGIN and "access-control-allow-credentials" not in preflight.headers
    answer = product.http.get("/v1/memory/facts", headers=user.headers | {"Origin": ORIGIN})
    assert answer.headers[ALLOWED] == ORIGIN and "X-Memory-Status" in answer.headers["access-control-expose-headers"]
    assert product.http.get("/v1/memory/facts", headers={"Origin": ORIGIN}).status_code == 401


def test_other_origins_and_the_web_page_are_not_opened(product, user):
    foreign = user.headers | {"Origin": "https://other.example.com"}
    assert ALLOWED not in product.http.get("/v1/memory/facts", headers=foreign).headers
    assert ALLOWED not in product.http.get("/memory", headers=user.headers | {"Origin": ORIGIN}).headers
    assert ALLOWED not in product.http.options("/sign-in", headers=PREFLIGHT).headers


def test_no_origin_is_allowed_in_open_mode(tmp_path):
    with Product(tmp_path, cors_origins=ORIGIN) as product:
        http = product.start("--no-worker").http
        assert ALLOWED not in http.options(APIS[0], headers=PREFLIGHT).headers
        refusal = http.get("/v1/memory/facts", headers={"Origin": ORIGIN})
        assert refusal.status_code == 403 and ALLOWED not in refusal.headers
