"""One real proxy for the tests of chat, in front of one scripted upstream that plays every provider."""

import pytest

from tests.support.product import Product

MODELS = """
models = [
    {{ pattern = "small", window = 2000 }},
    {{ pattern = "other/*", upstream = "{origin}/other/v1", model = "*", key_variable = "OTHER_KEY" }},
    {{ pattern = "chat-only", bridge_responses = true }},
    {{ pattern = "anthropic/*", model = "anthropic/*" }},
    {{ pattern = "gemini/*", model = "gemini/*" }},
    {{ pattern = "azure/*", model = "azure/*" }},
    {{ pattern = "bedrock/*", model = "bedrock/*" }},
    {{ pattern = "ollama/*", model = "ollama/*" }},
    {{ pattern = "perplexity/*", model = "perplexity/*" }},
    {{ pattern = "local/*", upstream = "{origin}/ollama/v1", model = "*" }},
    {{ pattern = "bridged/*", model = "*", bridge_responses = true }},
]
"""


@pytest.fixture(scope="package")
def product(tmp_path_factory, scripted):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "memstrata.toml").write_text(MODELS.format(origin=scripted.origin))
    with Product(folder, upstream_url=scripted.url) as made:
        made.env = {name: value for name, value in made.env.items() if not name.startswith("AWS_")}
        for provider in ("ANTHROPIC", "GEMINI", "AZURE", "OLLAMA"):
            made.env |= {f"{provider}_API_BASE": scripted.origin, f"{provider}_API_KEY": f"key-of-{provider.lower()}"}
        made.env |= {"OTHER_KEY": "key-of-other", "AZURE_API_VERSION": "2024-10-21"}
        made.env |= {"PERPLEXITY_API_BASE": scripted.origin, "PERPLEXITYAI_API_KEY": "key-of-perplexity"}
        made.env |= {"AWS_BEDROCK_RUNTIME_ENDPOINT": scripted.origin, "AWS_REGION_NAME": "us-east-1"}
        made.env |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true"}
        yield made.start("--no-worker")
        assert "Traceback" not in made.log and '"level": "error"' not in made.log, made.log


@pytest.fixture
def user(product, upstream):
    """Of whom one fact is known."""
    made = product.user()
    made.memory("POST", "/facts", {"text": "My cat is called Juniper."})
    return made
