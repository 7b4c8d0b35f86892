"""One real Redis for each test process, and a user of its own for each test."""

import uuid

import pytest
from hypothesis import settings

from prompt_layers.caller import Caller
from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.prompt.tokens import Tokens
from prompt_layers.records import Owner
from proxy.server.embedded.lease import lease
from tests.support.chat import Person
from tests.support.clock import Clock
from tests.support.disks import mounted_disk
from tests.support.servers import bundled_server, redis_cluster, redis_server
from tests.support.upstream import ScriptedUpstream

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    stores = ("embedded", "valkey", "cluster")
    parser.addoption("--store", choices=stores, default="embedded", help="What `redis_url` names.")
    parser.addoption("--fuzz", type=int, default=1, help="How many times the usual number of fuzzed requests.")


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory, pytestconfig):
    start = {
        "embedded": lease,
        "valkey": lambda folder: redis_server(folder, program=bundled_server()),
        "cluster": redis_cluster,
    }[pytestconfig.getoption("store")]
    with start(tmp_path_factory.mktemp("redis")) as held:
        yield held.url


@pytest.fixture
def server(tmp_path):
    """A Redis of the test's own."""
    with redis_server(tmp_path) as running:
        yield running


@pytest.fixture
def small_disk(tmp_path):
    with mounted_disk(tmp_path / "disk") as disk:
        yield disk


@pytest.fixture(scope="session")
def tokens():
    return Tokens()


@pytest.fixture(scope="session")
def scripted():
    with ScriptedUpstream() as server:
        yield server


@pytest.fixture
def upstream(scripted):
    scripted.reset()
    return scripted


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def make_context(redis_url, tmp_path, clock, tokens):
    """`await make_core(on_conflict="refuse")` gives a core with these settings, on the test's clock."""
    made = []

    async def make(**config):
        context = await MemoryContext.connect(
            Config(**{"redis_url": redis_url, "data_dir": tmp_path, "embedder": "none"} | config), clock
        )
        made.append(context)
        return MemoryContext(context.config, context.store, context.templates, clock, tokens)

    yield make
    for context in made:
        await context.close()


@pytest.fixture
async def context(make_context):
    return await make_context()


@pytest.fixture
def caller():
    return Caller(Owner("default", f"user-{uuid.uuid4().hex[:12]}"))


@pytest.fixture
def person(context, caller):
    return Person(context, caller)
