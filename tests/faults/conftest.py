"""One real proxy, with keys, on a Redis that the tests may break. Each test leaves both in working order."""

import pytest

from tests.support.product import Product, wait_for
from tests.support.servers import redis_server

ADMIN = "admin-key-40c1"
MODELS = 'models = [{ pattern = "small", window = 2000 }, { pattern = "chat-only", bridge_responses = true }]'


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    # With `everysec`, Redis holds writes back while the disk is busy, and a kill would lose those.
    with redis_server(tmp_path_factory.mktemp("store"), "--appendfsync", "no") as running:
        yield running


@pytest.fixture(scope="package")
def product(tmp_path_factory, scripted, server):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "memstrata.toml").write_text(MODELS)
    with Product(folder, upstream_url=scripted.url, redis_url=server.url, api_key=ADMIN) as made:
        made.start()
        wait_for(lambda: made.http.get("/health").json()["status"] == "ok")
        yield made


@pytest.fixture
def user(product, upstream):
    """Of whom one fact is known. The test fails if the product logs an error that it had not foreseen."""
    made, logged = product.user(key=ADMIN), len(product.log)
    made.memory("POST", "/facts", {"text": "My cat is called Juniper."})
    yield made
    assert not [line for line in product.log[logged:].splitlines() if '"level": "error"' in line or "Traceback" in line]
