"""Searches run with the default embedder, and against a real Milvus Lite server where a test asks for one."""

import pytest

from prompt_layers.search.embedder import MultilingualEmbedder
from prompt_layers.search.service import SearchService
from tests.support.recall import Searcher


@pytest.fixture(scope="session")
def encoder():
    embedder = MultilingualEmbedder()
    embedder.load()
    return embedder


@pytest.fixture(scope="session")
def milvus_uri(tmp_path_factory):
    from milvus_lite.server_manager import ServerManager

    servers = ServerManager()
    yield servers.start_and_get_uri(str(tmp_path_factory.mktemp("milvus") / "milvus.db"))
    servers.release_all()


@pytest.fixture
async def make_recall(make_context, encoder):
    """Each call gives what another process would have: its own connections and its own cache."""
    made = []

    async def make(**config):
        recall = SearchService(await make_context(**{"embedder": "multilingual"} | config))
        if recall.embedder and recall.embedder.name == encoder.name:
            recall.embedder = encoder
        made.append(recall)
        return recall

    yield make
    for recall in made:
        await recall.close()


@pytest.fixture
async def user(make_recall, caller):
    return Searcher(await make_recall(), caller)
