"""Two real proxies: one that needs keys and has two processes, and one in open mode."""

import pytest

from proxy.server.embedded.lease import lease
from tests.support.keyed import ADMIN, Keyed
from tests.support.product import Product


@pytest.fixture(scope="session")
def keyed(tmp_path_factory, scripted):
    folder = tmp_path_factory.mktemp("keyed")
    (folder / "tmp").mkdir()
    settings = {"api_key": ADMIN, "upstream_url": scripted.url, "context_tokens": 4000}
    with lease(tmp_path_factory.mktemp("store")) as held, Product(folder, redis_url=held.url, **settings) as product:
        product.env["TMPDIR"] = str(folder / "tmp")
        yield Keyed(product.start("--no-worker", "--processes", "2"), held.url)
        assert '"level": "error"' not in product.log, product.log


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    """It has an operator's own template, too."""
    folder = tmp_path_factory.mktemp("open")
    (folder / "templates/web").mkdir(parents=True)
    (folder / "templates/web/insights.html").write_text("<h1>Themes of {{ who.owner.user }}</h1>")
    with Product(folder, template_dir=folder / "templates") as product:
        yield product.start("--no-worker")


@pytest.fixture
def user(keyed):
    """A new one, reached with the admin key."""
    return keyed.product.user(key=ADMIN)
