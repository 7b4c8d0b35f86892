"""One real proxy for all the clients, in front of a scripted model."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.product import Product

HERE = Path(__file__).parent


@pytest.fixture
def upstream(scripted):
    """Models named `chat-only` go to a server without the Responses API, which the proxy must find out by itself."""
    scripted.reset()
    scripted.pages["/chat-only/v1/responses"] = None
    return scripted


@pytest.fixture(scope="package")
def product(tmp_path_factory, scripted):
    folder = tmp_path_factory.mktemp("clients")
    row = f'{{ pattern = "chat-only", upstream = "{scripted.origin}/chat-only/v1" }}'
    claude = '{ pattern = "claude-*", model = "anthropic/claude-*" }'
    (folder / "memstrata.toml").write_text(f"models = [{row}, {claude}]")
    with Product(folder, upstream_url=scripted.url) as made:
        made.env["ANTHROPIC_API_BASE"] = scripted.origin
        yield made.start("--no-worker")
        assert "Traceback" not in made.log, made.log


@pytest.fixture
def user(product, upstream):
    """Of whom one fact is known."""
    made = product.user()
    made.memory("POST", "/facts", {"text": "My cat is called Juniper."})
    return made


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, product):
    """Keeps a developer's keys, proxies and tracing from the clients. One that loses its base URL gets a 404 here."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "LANGCHAIN_", "LANGSMITH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{product.url}/nowhere")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{product.url}/nowhere")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="package")
def node():
    """`node(program, *arguments)` gives what it printed."""
    if not (shutil.which("node") and (HERE / "node_modules/openai").is_dir()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Needs Node.js, and the package that .ci/test installs with npm.")

    def run(program: str, *arguments: str) -> str:
        command = ["node", "--input-type=module", "-", *arguments]
        done = subprocess.run(command, cwd=HERE, input=program, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
