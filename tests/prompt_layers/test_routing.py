import pytest

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig, Invalid
from prompt_layers.routing import ANTHROPIC_URL, OPENAI_URL, Route, UnknownModel, anthropic_route, route_for

LOCAL = "http://127.0.0.1:9/v1"
KEYS = {"OPENAI_API_KEY": "for-openai", "ANTHROPIC_API_KEY": "for-anthropic", "OPENAI_BASE_URL": LOCAL}


@pytest.mark.parametrize("name", ["gpt-x", "openai/gpt-x"])
def test_openai_is_called_directly_whatever_its_base_url_variable_says(name):
    assert route_for(Config(), name, KEYS) == Route("gpt-x", OPENAI_URL, key="for-openai", takes_bearer=True)


def test_an_upstream_url_takes_every_name_and_no_providers_key():
    route = route_for(Config(upstream_url=LOCAL), "anthropic/claude", KEYS)
    assert route == Route("anthropic/claude", LOCAL, takes_bearer=True)


def test_a_known_host_gets_its_own_usual_key():
    config = Config(upstream_url="https://api.groq.com/openai/v1")
    assert route_for(config, "m", KEYS | {"GROQ_API_KEY": "for-groq"}).key == "for-groq"


def test_the_admin_key_is_not_taken_for_openais():
    assert route_for(Config(api_key="for-openai"), "gpt-x", KEYS).key is None


def test_a_users_key_in_a_clients_shell_is_not_taken_for_openais():
    assert route_for(Config(), "gpt-x", {"OPENAI_API_KEY": "msk-made-by-keys-create"}).key is None


def test_the_upstream_key_never_goes_to_a_provider_that_a_client_names():
    route = route_for(Config(upstream_key="general"), "anthropic/claude", KEYS)
    assert route == Route("anthropic/claude", provider="anthropic", key="for-anthropic")


def test_a_provider_without_a_key_of_its_own_is_not_lent_openais():
    assert route_for(Config(), "hosted_vllm/m", KEYS | {"HOSTED_VLLM_API_BASE": LOCAL}).key == "none"


@pytest.mark.parametrize("name", ["groq/m", "ollama/m", "bedrock/m", "vertex_ai/m", "memstrata/m"])
def test_only_configured_providers_are_reachable(name):
    with pytest.raises(UnknownModel, match="not configured"):
        route_for(Config(), name, KEYS | {"MEMSTRATA_API_KEY": "admin", "AWS_ACCESS_KEY_ID": "for-backups"})


@pytest.mark.parametrize("name", [f"anthropic/{LOCAL}", "anthropic/../x", "anthropic/m?x=1", "anthropic/", "/m"])
def test_a_name_cannot_be_an_address(name):
    with pytest.raises(Invalid):
        route_for(Config(), name, KEYS)


def test_the_first_matching_row_decides():
    rows = [
        {"pattern": "local/*", "upstream": LOCAL, "model": "*", "key_variable": "LOCAL_KEY", "window": 8000},
        {"pattern": "smart", "model": "gemini/pro"},
        {"pattern": "*", "window": 100_000},
    ]
    config, environ = Config(models=rows), KEYS | {"LOCAL_KEY": "for-local"}
    assert route_for(config, "local/qwen:7b", environ) == Route("qwen:7b", LOCAL, key="for-local", window=8000)
    assert route_for(config, "smart", environ) == Route("gemini/pro", provider="gemini")
    assert route_for(config, "gpt-x", environ).window == 100_000
    with pytest.raises(UnknownModel):
        route_for(config, "groq/m", environ)
    with pytest.raises(BadConfig, match="LOCAL_KEY"):
        route_for(config, "local/qwen", KEYS)


def test_a_rows_key_does_not_follow_a_provider_written_in_place_of_its_star():
    config = Config(models=[{"pattern": "*", "key_variable": "OPENAI_API_KEY"}])
    with pytest.raises(UnknownModel):
        route_for(config, "anthropic/claude", KEYS)


def test_a_base_urls_query_stays_at_the_end():
    route = Route("m", "http://127.0.0.1:9/openai/deployments/d?api-version=1")
    assert (
        route.endpoint("/chat/completions") == "http://127.0.0.1:9/openai/deployments/d/chat/completions?api-version=1"
    )


ROWS = [
    {"pattern": "smart", "model": "anthropic/claude-x", "key_variable": "TEAM_KEY"},
    {"pattern": "claude-team", "key_variable": "TEAM_KEY"},
    {"pattern": "gpt-team", "key_variable": "TEAM_KEY"},
    {"pattern": "fast", "model": "gpt-x"},
    {"pattern": "claude-local", "upstream": LOCAL},
    {"pattern": "claude-small", "window": 9},
]


@pytest.mark.parametrize(
    ("name", "sent", "url", "key"),
    [
        ("claude-x", "claude-x", ANTHROPIC_URL, "for-anthropic"),
        ("anthropic/claude-x", "claude-x", ANTHROPIC_URL, "for-anthropic"),
        ("claude-small", "claude-small", ANTHROPIC_URL, "for-anthropic"),
        ("smart", "claude-x", ANTHROPIC_URL, "for-team"),
        ("claude-team", "claude-team", ANTHROPIC_URL, "for-team"),
        ("gpt-team", "gpt-team", OPENAI_URL, "for-team"),
        ("fast", "gpt-x", OPENAI_URL, "for-openai"),
        ("openai/gpt-x", "gpt-x", OPENAI_URL, "for-openai"),
        ("claude-local", "claude-local", LOCAL, None),
    ],
)
def test_anthropics_clients_reach_anthropic_unless_a_setting_says_otherwise(name, sent, url, key):
    route = anthropic_route(Config(models=ROWS), name, KEYS | {"TEAM_KEY": "for-team", "ANTHROPIC_BASE_URL": LOCAL})
    assert (route.model, route.url, route.key, route.anthropic) == (sent, url, key, url == ANTHROPIC_URL)


@pytest.mark.parametrize("url", [LOCAL, ANTHROPIC_URL])
def test_an_upstream_url_takes_anthropics_clients_too(url):
    route = anthropic_route(Config(upstream_url=url), "claude-x", KEYS)
    assert (route.url, route.anthropic) == (url, url == ANTHROPIC_URL)


def test_the_admin_key_is_not_taken_for_anthropics():
    assert anthropic_route(Config(api_key="for-anthropic"), "claude-x", KEYS).key is None
