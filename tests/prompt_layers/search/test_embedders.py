import asyncio
import shutil
import socket

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig, EmbedderUnavailable
from prompt_layers.search import service
from prompt_layers.search.embedder import MINILM, OnnxEmbedder, make_embedder
from tests.support.recall import Searcher
from tests.support.upstream import ScriptedUpstream

TOPICS = ({"parrot", "bird"}, {"rice", "grain"})


def by_topic(received):
    """Like E5's, these vectors are all much alike; and they come in another order than their texts."""
    rows = [[3.0, *(float(any(w in text for w in topic)) for topic in TOPICS)] for text in received.body["input"]]
    others = [[float(not any(row[1:]) and at % 8 == each) for each in range(8)] for at, row in enumerate(rows)]
    return {"data": [{"index": at, "embedding": row + others[at]} for at, row in enumerate(rows)][::-1]}


@pytest.fixture(scope="module")
def minilm():
    """It is in the cache afterwards."""
    OnnxEmbedder().load()


@pytest.fixture
def server():
    with ScriptedUpstream() as upstream:
        upstream.pages["/v1/embeddings"] = by_topic
        yield upstream


def test_a_vector_does_not_depend_on_its_batch(encoder):
    alone, together = encoder.embed(["A short one."]), encoder.embed(["word " * 5_000, "A short one.", "", "\ud83d"])
    assert np.array_equal(alone[0], together[1])
    assert np.allclose(np.linalg.norm(together, axis=1), 1)


def test_a_cached_model_loads_without_the_network(minilm, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: attempts.append(arguments) or [])
    embedder = OnnxEmbedder()
    embedder.load()
    assert embedder.ready and not attempts


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"embedder": "minlm"}, "not multilingual"),
        ({"embedder_url": "http://127.0.0.1:1/v1"}, "name of that server's model"),
    ],
)
def test_a_wrong_setting_is_named(settings, hint):
    with pytest.raises(BadConfig, match=hint):
        make_embedder(Config(**settings))


async def test_keywords_serve_while_the_model_is_missing_and_it_is_taken_up_once_there(
    make_recall, caller, tmp_path, monkeypatch, minilm
):
    monkeypatch.setattr(service, "RETRY_SECONDS", (0.05,))
    user = Searcher(await make_recall(embedder=str(tmp_path / "model")), caller)
    await user.recall.start()
    with pytest.raises(EmbedderUnavailable, match=r"tokenizer\.json"):
        await user.talked("My parrot talks.")
    assert await user.found("parrots") == ["My parrot talks."]
    assert user.recall.state() == "keyword only: the embedder is unavailable"

    (tmp_path / "new").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(try_to_load_from_cache(MINILM, name), tmp_path / "new")
    (tmp_path / "new").rename(tmp_path / "model")
    async with asyncio.timeout(30):
        while user.recall.state() != "ok":
            await asyncio.sleep(0.05)
    await user.index()
    assert await user.found("pet bird") == ["My parrot talks."]


async def test_a_change_of_embedder_loses_no_keyword_and_is_mended_by_indexing(user, make_recall, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    await user.talked("My parrot talks.")
    await user.talked("Boil the rice.")
    moved = Searcher(await make_recall(embedder="topics", embedder_url=server.url), user.caller)
    moved.recall.embedder.load()
    assert (await moved.found("parrot"), await moved.found("bird")) == (["My parrot talks."], [])
    await moved.index()
    assert await moved.found("bird") == ["My parrot talks."]
    assert {each.embedder for each in await moved.store.all_conversations()} == {"server:topics/2"}
    assert "not-for-this-server" not in repr(server.received)

    server.pages["/v1/embeddings"] = None
    assert await moved.found("parrot") == ["My parrot talks."]
    assert moved.recall.state() == "keyword only: the embedder is unavailable"


@pytest.mark.parametrize("answer", [{}, {"data": []}, {"data": [{"embedding": "?"}]}, ["nonsense"]])
def test_a_server_that_answers_nonsense_is_unavailable(server, answer):
    server.pages["/v1/embeddings"] = answer
    with pytest.raises(EmbedderUnavailable):
        make_embedder(Config(embedder="topics", embedder_url=server.url)).load()
